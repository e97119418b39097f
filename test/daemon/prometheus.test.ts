// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Berth's placeholders
import { once } from 'node:events';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { queryFor } from '../../src/api/promql.ts';
import { askPrometheus, prometheusAt } from '../../src/daemon/prometheus.ts';
import { systemClock } from '../../src/lib/clock.ts';
import { Redactor } from '../../src/lib/redact.ts';
import { labelText } from '../api/label-text.ts';
import { runs } from '../source/support.ts';
import { manualClock } from '../support/clock.ts';
import { PROMETHEUS_PASSWORD, startPrometheus } from '../support/prometheus.ts';
import { useProxies } from '../support/proxy-variables.ts';

/** Gives the outcome, or why there is none. */
function client(url, { token, clock = systemClock, signal = new AbortController().signal } = {}) {
  const ask = askPrometheus(prometheusAt(url, token, new Redactor()), clock);
  return (query = 'up') => ask(query, signal).catch((error) => error.message);
}

describe('a real Prometheus', () => {
  let prometheus;
  beforeAll(async () => {
    prometheus = await startPrometheus();
    return prometheus.stop;
  });

  test.each([
    ['vector(0.001) < 0.01', 'data'],
    ['vector(0.5) < 0.01', 'empty'],
    ['vector(1) + 1 # a & b = c', 'data'],
    ['no_such_metric', 'empty'],
    ['vector(1)[5m:1m]', 'data'],
    ['no_such_metric[5m]', 'empty'],
    ['0', 'data'],
    ['"text"', 'Prometheus gave a string, not series'],
    ['up{', expect.stringMatching(/^Prometheus refused the query: .*parse error/)],
  ])('answers %s', async (query, outcome) => {
    expect(await client(prometheus.url)(query)).toEqual(outcome);
  });

  test.each(['/', '/api/v1', '/api/v1/query', '?dedup=true'])('is found with %s after its address', async (end) => {
    expect(await client(prometheus.url + end)('vector(1)')).toBe('data');
  });

  test('does not answer without its password or its path', async () => {
    expect(await client(prometheus.url.replace('only', 'other'))()).toBe(
      'Prometheus gave HTTP 401; check its password or token',
    );
    expect(await client(prometheus.url.replace('/metrics-of/fleet', ''))()).toBe('Prometheus gave HTTP 404');
  });

  test("reads any label's text as that very text", async () => {
    const property = async (value, quote) => {
      const cluster = { name: 'ash', labels: { team: value } };
      const literal = `${quote}\${cluster.labels.team}${quote}`;
      const ask = async (query) => (await prometheus.query(queryFor(query, cluster))).data;
      expect(await ask(literal)).toMatchObject({ resultType: 'string', result: [expect.anything(), value] });
      // absent() gives back the labels that its selector has.
      const [{ metric }] = (await ask(`absent(none{team=${literal}, also!~${literal}, last="z"})`)).result;
      expect(metric).toEqual({ ...(value && { team: value }), last: 'z' });
    };
    await fc.assert(fc.asyncProperty(labelText, fc.constantFrom('"', "'"), property), runs(200));
  });

  test("takes a label's text in a pattern to match that text and no other", async () => {
    const matches = async (pattern, value) => {
      const cluster = { name: value, labels: { team: pattern } };
      // No series is stored, so the pattern is handed to label_replace, which reads it as a selector would.
      const literal = queryFor('=~"${cluster.labels.team}"', cluster).slice(2);
      const series = queryFor('absent(none{team="${cluster.name}"})', cluster);
      const { data } = await prometheus.query(`label_replace(${series}, "hit", "yes", "team", ${literal})`);
      return data.result[0].metric.hit === 'yes';
    };
    const property = async (one, other) => {
      expect([await matches(one, one), await matches(one, other)]).toEqual([true, one === other]);
    };
    await fc.assert(fc.asyncProperty(labelText, labelText, property), { ...runs(150), examples: [['a.*', 'abc']] });
  });
});

describe('a stand-in that answers as a sound Prometheus does not', () => {
  const servers = [];
  const close = (server) => server.close().closeAllConnections();
  afterAll(() => servers.forEach(close));

  async function serve(handler, port = 0) {
    const server = http.createServer(handler).listen(port, '127.0.0.1');
    servers.push(server);
    await once(server, 'listening');
    return { server, url: `http://127.0.0.1:${server.address().port}` };
  }
  const result = (more) => JSON.stringify({ status: 'success', data: { resultType: 'vector', result: [{}] }, ...more });
  const NO_RESULT = 'Prometheus gave something other than a query result; check --prometheus-url';

  test.each([
    [200, result({ warnings: ['store b is down'] }), 'Prometheus may have left data out: store b is down'],
    [200, result({ isPartial: true }), 'Prometheus may have left data out'],
    [200, result({ warnings: ['PromQL info: metric might not be a counter'], infos: ['a hint'] }), 'data'],
    [200, '<html>Sign in</html>', NO_RESULT],
    [200, '{"status":"success"}', NO_RESULT],
    [200, 'null', NO_RESULT],
    [200, result().slice(0, -1), NO_RESULT],
    [502, result(), 'Prometheus gave HTTP 502'],
    [503, '{"status":"error","error":"query\\ntimed out"}', 'Prometheus refused the query: query timed out'],
    [302, result(), 'Prometheus redirects; give --prometheus-url its final address'],
  ])('HTTP %i with %s', async (status, body, outcome) => {
    const paths = [];
    const { url } = await serve((request, response) => {
      paths.push(request.url);
      response.writeHead(status, { location: '/login' }).end(body);
    });
    expect([await client(url)(), paths]).toEqual([outcome, ['/api/v1/query']]);
  });

  test('a port that browsers refuse is asked, and never through the proxy', async () => {
    const answer = (_, response) => response.end(result());
    // Another program may hold the first.
    const { url } = await serve(answer, 6679).catch(() => serve(answer, 6697));
    const proxy = await serve((_, response) => response.writeHead(502).end());
    useProxies({ HTTP_PROXY: proxy.url });
    expect(await client(url)().finally(vi.unstubAllEnvs)).toBe('data');
  });

  test('a huge body is not read to its end', async () => {
    const { url } = await serve((_, response) => response.write(' '.repeat(5 * 2 ** 20)));
    expect(await client(url)()).toBe('Prometheus gave more than 4 MiB; aggregate the query');
  });

  test.each([
    ['before', () => {}],
    ['after', (response) => response.write('{')],
  ])('silence %s the headers ends at the deadline', async (_, begin) => {
    const clock = manualClock();
    const { server, url } = await serve((_, response) => begin(response));
    const outcome = client(url, { clock })();
    await once(server, 'request');
    await clock.advance(10_000);
    expect(await outcome).toBe('Prometheus gave no answer in 10 s');
  });

  test('a stop ends a question at once, and a closed port is named', async () => {
    const stopping = new AbortController();
    const { server, url } = await serve(() => stopping.abort());
    expect(await client(url, { clock: manualClock(), signal: stopping.signal })()).toContain('no answer');
    close(server);
    expect(await client(url)()).toMatch(/^Prometheus cannot be reached: /);
  });

  test('the token is read for each question, and no message has it or a password', async () => {
    const sent = [];
    const { url } = await serve(async (request, response) => {
      sent.push([request.headers.authorization, await text(request)]);
      const error = `${request.headers.authorization} and pw1 are wrong${'!'.repeat(500)}`;
      response.writeHead(400).end(JSON.stringify({ status: 'error', error }));
    });
    const tokens = ['first-token', 'second-token', 'two\nlines'];
    const ask = client(url, { token: async () => tokens.shift() });
    expect(await ask('a')).toMatch(/^Prometheus refused the query: Bearer \[redacted\] and .{100,200}…$/);
    await ask('b');
    expect(await ask('c')).toBe('the token for Prometheus is empty or has a stray character');
    expect(sent).toEqual([
      ['Bearer first-token', 'query=a'],
      ['Bearer second-token', 'query=b'],
    ]);
    expect(await client(url.replace('//', '//me:pw1@'))()).toContain('Basic [redacted] and [redacted] are wrong');
  });
});

test('the password of an address is hidden from then on, however it is written', () => {
  const redactor = new Redactor();
  const written = encodeURIComponent(PROMETHEUS_PASSWORD);
  const { endpoint } = prometheusAt(`https://me:${written}@example.com/a/`, undefined, redactor);
  expect(endpoint).toBe('https://example.com/a/api/v1/query');
  expect(redactor.text(`${written} ${PROMETHEUS_PASSWORD}`)).toBe('[redacted] [redacted]');
  expect(prometheusAt('http://me:100%@example.com', undefined, redactor).login.password).toBe('100%');
});

test.each([
  'prometheus:9090',
  'me:hunter2@example.com',
  'http://me:12/hunter2@example.com',
  'http://me:hunter2#@a',
  'http://',
])('the address %s is refused, and not quoted', (address) => {
  expect(() => prometheusAt(address, undefined, new Redactor())).toThrow(/^--prometheus-url has to be(?!.*hunter2)/);
});
