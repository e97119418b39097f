import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { PageTimeline } from '../../src/daemon/timeline.ts';
import { systemClock } from '../../src/lib/clock.ts';
import { parseStatus } from '../../src/report/status-format.ts';
import { plainText } from '../../src/report/terminal.ts';
import { CLUSTERS, deployment, many, policy, REVISION, reportOf } from '../report/fixtures.ts';
import { snapshotOf } from '../report/page-data.ts';
import { smallFleet } from '../report/page-fleets.ts';
import { servePage } from '../report/page-server.ts';

const fleetOf = (count, options = {}) =>
  reportOf([...CLUSTERS, policy(), ...many(count, (name) => deployment(name))], options);

/** Gives a function that reads the messages of the stream's next snapshot. */
async function watch(url) {
  const { body } = await fetch(`${url}api/events`);
  const input = Readable.fromWeb(body);
  const lines = createInterface({ input })
    .on('error', () => {})
    [Symbol.asyncIterator]();
  return async () => {
    const updates = [];
    while (updates.at(-1)?.more ?? updates.length === 0) {
      const { value } = await lines.next();
      if (value.startsWith('data: {')) updates.push(JSON.parse(value.slice('data: '.length)));
    }
    return updates;
  };
}

test('nothing is made while nobody watches, and watchers get only what has changed', async () => {
  const server = await servePage(fleetOf(1));
  server.show(fleetOf(600));
  await fetch(`${server.url}healthz`);
  expect(server.looks()).toBe(0);

  const next = await watch(server.url);
  expect((await next()).map(({ reset, rows }) => reset ?? rows.length)).toEqual([true, 500, 100]);
  server.show(fleetOf(599, { copy: (name) => (name === 'app-7' ? { health: 'Unhealthy' } : {}) }));
  let updates = await next();
  // A heartbeat may come first.
  while (!updates[0].removed) updates = await next();
  expect(updates).toMatchObject([{ removed: ['shop/app-599/Deployment/apps'] }, { rows: [{ name: 'app-7' }] }]);
  expect(Object.keys(updates[0].parts)).toEqual(['findings', 'summary', 'attention', 'timeline']);
  expect(updates[0].parts.timeline.map(({ tone, text }) => [tone, plainText(text)])).toEqual([
    ['bad', 'Deployment shop/app-7 is unhealthy: ash, birch, cedar: not healthy'],
    ['quiet', 'Remove Deployment shop/app-599: was on ash 2, birch 2, cedar 2'],
  ]);
});

test('a large commit takes few lines of the timeline', async () => {
  const timeline = new PageTimeline({ clock: systemClock });
  expect(await timeline.see(fleetOf(1))).toEqual([]);
  const texts = (await timeline.see(fleetOf(251, { revision: 'f'.repeat(40) }))).map(({ text }) => plainText(text));
  expect(texts.slice(19)).toEqual([
    expect.stringMatching(/^Place Deployment shop\/app-\d+: ash 2/),
    '230 more like these, which the status branch records.',
    'Commit ffffffff is in force',
  ]);
});

test('a row is made again only when its binding, its hold or the columns change', () => {
  const report = fleetOf(1);
  const rowIn = (changes) => [...snapshotOf({ ...report, ...changes }).rows.values()][0];
  expect(rowIn({})).toBe(rowIn({}));
  const removals = [{ cluster: 'karmada', resource: report.plan.bindings[0].resource, held: true }];
  expect(rowIn({ changes: { bindings: [], removals } }).state.label).toBe('Held');
  expect(rowIn({}).cells).toBe('0:healthy:2 2:healthy:2 1:healthy:2');
  expect(rowIn({ plan: { ...report.plan, clusters: report.plan.clusters.slice(1) } }).cells).toBe(
    '1:healthy:2 0:healthy:2',
  );
});

test.each([
  [{ head: REVISION }, ['Everything is delivered and healthy']],
  [{ head: 'f'.repeat(40) }, ['Commit ffffffff is not in force yet']],
  [{ error: 'refused', statusPushFailing: true }, ['Git is out of reach']],
  [{ statusPushFailing: true }, ['The status cannot be pushed']],
])('with Git at %j the page says %j', (git, labels) => {
  expect(snapshotOf(fleetOf(1), { git }).parts.findings.map(({ label }) => label)).toEqual(labels);
});

test('no route gives a Secret value', async () => {
  const { url } = await servePage(smallFleet());
  const texts = await Promise.all(
    ['', 'api/status', '?explain=shop/db/Secret/', 'api/explain?object=shop/db/Secret/'].map(async (route) =>
      (await fetch(url + route)).text(),
    ),
  );
  expect(texts[0]).toContain('shop/db');
  expect(parseStatus(texts[1]).revision).toBe(REVISION);
  expect(texts[2]).toContain('<code>/stringData/extra</code>');
  expect(JSON.parse(texts[3])).toContainEqual({ type: 'heading', text: 'Overrides' });
  expect(texts.join() + JSON.stringify(await (await watch(url))())).not.toMatch(/hunter22|swordfish|aHVudGVyMjI/);
});

test('with no report, each route says why', async () => {
  const { url, show } = await servePage(fleetOf(1));
  show('Berth is starting.');
  for (const route of ['', 'api/status', '?explain=x', 'api/explain?object=x']) {
    const response = await fetch(url + route);
    expect([response.status, await response.text()]).toEqual([503, 'Berth is starting.\n']);
  }
  expect((await fetch(url)).headers.get('refresh')).toBe('3');
  expect(await (await watch(url))()).toEqual([{ absent: 'Berth is starting.' }]);
  expect((await fetch(`${url}api/events`, { method: 'HEAD' })).status).toBe(200);
});
