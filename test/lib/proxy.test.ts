import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { proxyFor, proxyRedactor } from '../../src/lib/proxy.ts';
import { useProxies } from '../support/proxy-variables.ts';

beforeEach(() => useProxies({}));
afterEach(() => vi.unstubAllEnvs());

const PROXY = 'http://proxy.example:3128';

test.each([
  [{ HTTPS_PROXY: PROXY }, 'https://git.example', PROXY],
  [{ https_proxy: 'proxy.example:3128' }, 'https://git.example', PROXY],
  [{ HTTPS_PROXY: PROXY, https_proxy: 'http://other.example' }, 'https://git.example', PROXY],
  [{ HTTPS_PROXY: '', https_proxy: `${PROXY}/` }, 'https://git.example', PROXY],
  [{ http_proxy: PROXY }, 'http://git.example', PROXY],
  [{ HTTP_PROXY: PROXY }, 'https://git.example', undefined],
  [{ HTTPS_PROXY: PROXY }, 'http://git.example', undefined],
  [{ HTTP_PROXY: PROXY }, 'http://localhost:3000', undefined],
  [{ HTTP_PROXY: PROXY }, 'http://127.0.0.2', undefined],
  [{ HTTP_PROXY: PROXY }, 'http://[::1]:3000', undefined],
  [{ HTTP_PROXY: PROXY, NO_PROXY: 'a.example, *' }, 'http://git.example', undefined],
  [{ HTTP_PROXY: PROXY, no_proxy: '.svc,10.0.0.0/8' }, 'http://10.1.2.3', undefined],
  [{ HTTP_PROXY: PROXY, NO_PROXY: '10.0.0.0/8,192.0.2.0/99,fd00::/8' }, 'http://192.0.2.1', PROXY],
  [{ HTTP_PROXY: PROXY, NO_PROXY: 'fd00::/8' }, 'http://[fd00::1]', undefined],
  [{ HTTP_PROXY: PROXY, NO_PROXY: '2001:db8::1' }, 'http://[2001:db8::1]', undefined],
])('with %j, the proxy for %s is %s', (variables, url, origin) => {
  useProxies(variables);
  expect(proxyFor(new URL(url))?.origin).toBe(origin);
});

test.each([
  ['DOM%5Cme:p%40ss%2Fword', 'DOM\\me:p@ss/word', 'p@ss/word'],
  ['me:100%sure', 'me:100%sure', '100%sure'],
  ['only-a-token', 'only-a-token:', 'only-a-token'],
])('the credentials %s are sent decoded, and redacted in each form', (written, pair, secret) => {
  useProxies({ HTTPS_PROXY: `http://${written}@proxy.example` });
  expect(proxyFor(new URL('https://git.example')).authorization).toBe(`Basic ${btoa(pair)}`);
  expect(proxyRedactor().text(`${secret} ${btoa(pair)}`)).toBe('[redacted] [redacted]');
});

test.each(['http://me:hunter2/x@proxy.example', 'http://me:12#hunter2@proxy.example', 'socks5://me:hunter2@proxy'])(
  'the proxy %s is refused without being quoted',
  (address) => {
    useProxies({ HTTPS_PROXY: address });
    expect(() => proxyFor(new URL('https://git.example'))).toThrow(/^HTTPS_PROXY has to be [^@]*$/);
  },
);
