import { randomBytes, randomInt } from 'node:crypto';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { hubCrds } from '../../src/api/crds.ts';
import { NO_STATE } from '../../src/api/state.ts';
import { KubeconfigFile } from '../../src/kube/credentials.ts';
import { recordingWriter } from '../../src/lib/writer.ts';
import { pathOf, startSandbox } from '../../src/sandbox/sandbox.ts';
import { Hub } from '../../src/state/hub/hub.ts';
import { HubStore } from '../../src/state/hub/store.ts';
import { soon } from '../e2e/fleet.ts';
import { runtimeOf, START } from '../support/clock.ts';
import { proxyTo } from '../support/proxy.ts';
import { digestsIn, recorderOf, recordOf, versionOf } from './fixtures.ts';

const [a, b] = [versionOf('a'), versionOf('b')];
let sandbox;
let server;
beforeAll(async () => {
  sandbox = await startSandbox(['hub']);
  server = sandbox.servers.hub;
});
afterAll(() => sandbox?.stop());

async function start(namespace, parts = {}) {
  const proxy = await proxyTo(server);
  const runtime = runtimeOf(parts);
  const hub = new Hub({ credentials: new KubeconfigFile(proxy.kubeconfig).credentials(), namespace }, runtime);
  onTestFinished(() => {
    hub.stop();
    proxy.close();
  });
  await hub.install(hubCrds().filter(({ spec }) => spec.names.kind === 'Cluster'));
  await server.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  proxy.requests.length = 0;
  const store = new HubStore(hub);
  const writes = () =>
    proxy.requests
      .splice(0)
      .filter(({ method }) => method !== 'GET')
      .map(({ method, url }) => `${method} ${url.pathname.split('/').at(-1)}`);
  const named = (kind, name, rest = {}) => ({ apiVersion: 'v1', kind, metadata: { namespace, name }, ...rest });
  return { proxy, runtime, store, writes, named, record: recorderOf(runtime, store) };
}

const isForSecrets = ({ url }) => url.pathname.includes('/secrets');

test('with no rollout, it asks for no Secret and writes no other ConfigMap', async () => {
  const { proxy, record, writes } = await start('none');
  await record({});
  expect(proxy.requests.filter(isForSecrets)).toEqual([]);
  expect(writes()).toEqual(['PATCH berth-state']);
});

test('it writes versions, records and revision in that order, and a new leader reads them', async () => {
  const { record, writes, named } = await start('order');
  const other = named('Secret', 'theirs');
  await server.apply({ ...other, metadata: { ...other.metadata, labels: { 'berth.dev/version': 'v1' } } });
  const large = versionOf(
    'large',
    { blob: randomBytes(900_000).toString('base64') },
    { encrypted: [{ plain: ['was-encrypted'] }] },
  );
  await record({ a });
  expect(writes()).toEqual(['PATCH berth-version-a-1', 'PATCH berth-rollouts', 'PATCH berth-state']);
  const stored = await record({ a, large });
  expect(writes()).toEqual(['PATCH berth-version-large-1', 'PATCH berth-version-large-2', 'PATCH berth-rollouts']);
  expect(stored.versions.get('large')).toBe(large);
  expect((await record({ a, large })).versions).toBe(stored.versions);
  expect(writes()).toEqual([]);

  const next = await start('order');
  const [once, again] = [await next.store.read(), await next.store.read()];
  expect([once.state.rollouts, Object.fromEntries(once.versions)]).toEqual([stored.state.rollouts, { a, large }]);
  expect([again.state.rollouts === once.state.rollouts, again.versions === once.versions]).toEqual([true, true]);
  expect(next.runtime.redactor.text('password-of-a, was-encrypted')).toBe('[redacted], [redacted]');

  await server.remove(pathOf(named('Secret', 'berth-version-large-2')));
  await soon(async () => digestsIn(await next.store.read())).toEqual(['a']);
  await next.record({ a }, { named: ['a', 'large'] });
  expect(next.writes()).toEqual([]);
  expect((await next.record({})).state.rollouts).toBeUndefined();
  const { items } = await server.get(pathOf(named('Secret')));
  expect(items.map(({ metadata }) => metadata.name)).toEqual(['theirs']);
});

test('a damaged version is absent, and is written again', async () => {
  const { record, store, named } = await start('damage');
  await record({ a, b });
  await server.apply(named('Secret', 'berth-version-a-1', { data: { content: 'AAAA' } }));
  await soon(async () => digestsIn(await store.read())).toEqual(['b']);
  await record({ a, b });
  expect((await (await start('damage')).store.read()).versions.get('a')).toEqual(a);
});

test.each([
  ['newer', { format: '3', objects: 'packed otherwise' }, 'berth-rollouts on the hub has format 3'],
  ['unreadable', { format: '2', objects: 'AAAA' }, 'berth-rollouts on the hub cannot be read'],
])('records that are %s stop every write', async (name, data, message) => {
  const { named } = await start(name);
  await server.apply(named('ConfigMap', 'berth-rollouts', { data }));
  const next = await start(name);
  await expect(next.record({ a })).rejects.toThrow(message);
  expect(next.writes()).toEqual([]);
});

test('without the right to Secrets it says which are needed, and takes no version for lost', async () => {
  const first = await start('rights');
  await first.record({ a });
  first.proxy.fail(isForSecrets, 403);
  await expect(first.record({ a, b })).rejects.toThrow(/nothing is delivered.*berth-version-b-1.*need the rights/);
  const next = await start('rights');
  next.proxy.fail(isForSecrets, 403);
  await expect(next.store.read()).rejects.toThrow(/Cannot list secrets.*need the rights .* on Secrets in rights/);
});

test('a dry run reads versions and writes nothing', async () => {
  await (await start('dry')).record({ a });
  const { record, writes } = await start('dry', { writer: recordingWriter(() => {}) });
  const stored = await record({ b });
  expect([digestsIn(stored), stored.state.rollouts, writes()]).toEqual([['a'], [recordOf(['a'])], []]);
});

test('the records of 1,000 rollouts fit, each with a timer on 100 clusters', async () => {
  const { store } = await start('many');
  const clusters = Array.from({ length: 100 }, (_, index) => `aws-eu-west-${index}`);
  const id = () => randomBytes(8).toString('hex');
  const rollouts = Array.from({ length: 1000 }, (_, index) => {
    const [stable, target] = [id(), id()];
    return recordOf([], {
      namespace: `team-${index}`,
      revision: randomBytes(20).toString('hex'),
      stable,
      target,
      front: target,
      versions: { [stable]: id(), [target]: id() },
      clusters: { [target]: clusters },
      timers: Object.fromEntries(clusters.map((name) => [name, { goodSince: START + randomInt(600_000) }])),
    });
  });
  await store.read();
  await store.saveState({ ...NO_STATE, rollouts });
  expect((await (await start('many')).store.read()).state.rollouts).toEqual(rollouts);
});
