import dns from 'node:dns';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { connectForge } from '../../src/forge/forge.ts';
import { pathWithTools } from '../../src/sandbox/tools.ts';
import { HelmDownloads } from '../../src/source/charts/download.ts';
import { chartFiles, packaged } from '../charts/support.ts';
import { startDaemon } from '../e2e/daemon.ts';
import { standIn, TOKEN } from '../forge/stand-in.ts';
import { FLEET } from '../preview/support.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { useProxies } from '../support/proxy-variables.ts';
import { behindProxy, HAS_TINYPROXY, PROXY_PASSWORD, startTinyproxy } from '../support/tinyproxy.ts';
import { overTls, selfSigned } from '../support/tls.ts';
import { failureOf, openStore, serve } from './support.ts';

const WRONG = 'not-the-password';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

describe.runIf(HAS_TINYPROXY)('a real proxy', () => {
  let proxy;
  beforeAll(async () => {
    proxy = await startTinyproxy();
  });
  afterAll(() => proxy?.stop());
  const carried = (url) => proxy.requests().filter((line) => line.includes(new URL(url).host));

  test('carries a fetch and a push over HTTP', async () => {
    const repo = scratchRepository({ a: '1' });
    const url = behindProxy((await serve(repo, { token: TOKEN })).url);
    useProxies({ http_proxy: proxy.urlWith() });
    const store = await openStore(url, { token: async () => TOKEN });
    expect(await store.fetch('main')).toBe(repo.git('rev-parse', 'HEAD'));
    await store.publish('berth/status', new Map([['README.md', 'hi']]), { message: 'Report', owns: () => true });
    expect(repo.remote('show', 'berth/status:README.md')).toBe('hi');
    expect(carried(url)).toEqual(
      expect.arrayContaining([`POST ${url}/git-upload-pack`, `POST ${url}/git-receive-pack`]),
    );
  });

  test("tunnels berth run's fetch, pushes and commit status, and its password reaches no server or log", async () => {
    const repo = scratchRepository(FLEET);
    fs.symlinkSync('.', path.join(path.dirname(repo.bare), 'acme'));
    const leaked = new Set();
    const intercept = ({ headers }) => void leaked.add(headers['proxy-authorization']);
    const [git, forge] = [await serve(repo, { token: TOKEN, intercept }), await standIn('github', { intercept })];
    const certificate = selfSigned();
    const repoUrl = behindProxy((await overTls(git.url, certificate)).url).replace('/fleet', '/acme/fleet');
    const forgeUrl = behindProxy((await overTls(forge.url, certificate)).url);
    useProxies({ HTTPS_PROXY: proxy.urlWith() });
    const env = { NODE_EXTRA_CA_CERTS: certificate.authority, BERTH_GIT_TOKEN: TOKEN, BERTH_FORGE_TOKEN: TOKEN };
    const flags = ['--repo', repoUrl, '--forge', 'github', '--forge-url', forgeUrl, '--once'];
    const { status, stderr } = await startDaemon(flags, { env }).exited;
    expect(status, stderr).toBe(0);
    expect(repo.remote('branch', '--format=%(refname:short)')).toBe('berth/deploy\nberth/status\nmain');
    expect(forge.statuses.at(-1)).toMatchObject({ context: 'berth/delivery' });
    for (const url of [repoUrl, forgeUrl]) expect(carried(url)).toContain(`CONNECT ${new URL(url).host}`);
    expect([[...leaked], stderr.includes(PROXY_PASSWORD)]).toEqual([[undefined], false]);
  });

  test('carries a chart download', async () => {
    vi.stubEnv('PATH', await pathWithTools(['helm']));
    vi.stubEnv('HELM_REPOSITORY_CONFIG', path.join(scratchFolder(), 'none.yaml'));
    const archive = packaged('web', chartFiles('web', '1.0.0'));
    const index = { apiVersion: 'v1', entries: { web: [{ name: 'web', version: '1.0.0', urls: ['web.tgz'] }] } };
    const intercept = ({ url }, response) => response.end(url.endsWith('.tgz') ? archive : JSON.stringify(index));
    const { url, authority } = await overTls((await serve({ bare: 'charts' }, { intercept })).url);
    vi.stubEnv('SSL_CERT_FILE', authority);
    const pull = (password) => {
      useProxies({ https_proxy: proxy.urlWith(password) });
      const downloads = new HelmDownloads();
      return downloads.pull({ repo: behindProxy(url), chart: 'web' }).finally(() => downloads.close());
    };
    expect(await pull()).toEqual(archive);
    expect(carried(behindProxy(url))).not.toEqual([]);
    expect(await failureOf(pull(WRONG))).not.toMatch(/did not fail|not-the-password/);
  });

  test.each(['http', 'https'])('that refuses %s is named, without the password', async (scheme) => {
    const { url } = await serve(scratchRepository());
    const store = await openStore(behindProxy(url).replace('http', scheme));
    useProxies({ [`${scheme}_proxy`]: proxy.origin });
    expect(await failureOf(store.fetch('main'))).toContain(
      `the proxy ${proxy.origin} answered HTTP 407. Check the user`,
    );
    useProxies({ [`${scheme}_proxy`]: proxy.urlWith(WRONG) });
    const failure = await failureOf(store.fetch('main'));
    expect(failure).toMatch(/answered HTTP 40[17]/);
    expect(failure).not.toContain(WRONG);
  });

  test.each(['git.test', 'other.example, .test'])('is passed by with NO_PROXY=%s', async (NO_PROXY) => {
    const lookup = dns.lookup;
    vi.spyOn(dns, 'lookup').mockImplementation((_, ...rest) => lookup('127.0.0.1', ...rest));
    const leaked = new Set();
    const intercept = ({ headers }) => void leaked.add(headers['proxy-authorization']);
    const url = behindProxy((await serve(scratchRepository({ a: '1' }), { intercept })).url);
    useProxies({ HTTP_PROXY: proxy.urlWith(), NO_PROXY });
    expect(await (await openStore(url)).fetch('main')).toBeDefined();
    expect([carried(url), [...leaked]]).toEqual([[], [undefined]]);
  });
});

test('a proxy that never answers is given up on', async () => {
  const sockets = [];
  const silent = net.createServer((socket) => sockets.push(socket));
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    silent.close();
    for (const socket of sockets) socket.destroy();
  });
  useProxies({ HTTPS_PROXY: `127.0.0.1:${silent.address().port}` });
  const store = await openStore('https://git.test/fleet.git', { silenceMs: 500 });
  await expect(store.fetch('main')).rejects.toThrow(/was silent/);
});

test("a proxy's error page that quotes its credentials is not passed on as it is", async () => {
  const intercept = ({ headers }, reply) => reply(400, `You sent ${headers['proxy-authorization']}`);
  const echo = await standIn('github', { intercept });
  useProxies({ HTTP_PROXY: echo.url.replace('//', `//berth:${PROXY_PASSWORD}@`) });
  const forge = connectForge({ ...echo.address, api: 'http://git.test' }, { token: async () => TOKEN });
  await expect(forge.pullRequest(1)).rejects.toThrow('You sent Basic [redacted]');
});
