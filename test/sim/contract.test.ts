import { once } from 'node:events';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { MANAGED_LABEL } from '../../src/api/marks.ts';
import { isOwnApply, ownershipOf } from '../../src/api/ownership.ts';
import { Client, ONLY_IF_ABSENT } from '../../src/kube/client.ts';
import { Discovery, listApis } from '../../src/kube/discovery.ts';
import { AUTOSCALERS, CONFIG_MAPS, collectionPath, objectPath } from '../../src/kube/paths.ts';
import { covers } from '../../src/members/fields.ts';
import { release } from '../../src/members/handover.ts';
import { Vacancies } from '../../src/members/vacancies.ts';
import { resourceOf } from '../../src/sandbox/client.ts';
import { startSandbox } from '../../src/sandbox/sandbox.ts';
import { crd, objectsIn } from '../e2e/objects.ts';
import { manualClock } from '../support/clock.ts';
import { ApiServer } from './api-server.ts';

async function inMemory() {
  const api = new ApiServer('only', Date.now);
  const server = http.createServer(async (request, response) => {
    const { method, url: path, headers } = request;
    const { status, body, watch } = api.handle({ method, path, headers, body: await text(request) });
    response.writeHead(status, { 'content-type': 'application/json' });
    if (!watch) return response.end(JSON.stringify(body));
    response.on(
      'close',
      watch((event) => response.write(`${JSON.stringify(event)}\n`)),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const client = new Client(async () => ({
    server: new URL(`http://127.0.0.1:${server.address().port}`),
    options: {},
  }));
  return { client, stop: () => [client.close(), server.close()] };
}

async function real() {
  const sandbox = await startSandbox(['only']);
  return { client: sandbox.servers.only.connection, stop: () => sandbox.stop() };
}

describe.each([
  ['the in-memory server', inMemory],
  ['kube-apiserver', real],
])('%s', (_name, start) => {
  let server;
  let client;
  let count = 0;
  beforeAll(async () => {
    server = await start();
    ({ client } = server);
  });
  afterAll(() => server?.stop());

  const fresh = () => objectsIn(`case-${++count}`);
  const apply = (object, ...rest) => client.apply(resourceOf(object), object, ...rest);
  const find = (object) => client.find(resourceOf(object), object.metadata);
  const edit = (object, patch) =>
    client.send({
      method: 'PATCH',
      path: `${objectPath(resourceOf(object), object.metadata)}?fieldManager=other`,
      headers: { 'content-type': 'application/merge-patch+json' },
      body: JSON.stringify(patch),
    });
  const owns = ({ metadata }, value) => covers(metadata.managedFields.find(isOwnApply).fieldsV1, value);
  const refused = (call, status) => expect(call).rejects.toMatchObject({ status });

  test('an apply makes its namespace, and neither the same again nor a dry run changes anything', async () => {
    const { configMap } = fresh();
    const made = await apply(configMap('a'), ONLY_IF_ABSENT);
    expect(ownershipOf(made.metadata)).toBe('ours');
    expect(await apply(configMap('a'))).toEqual(made);
    expect((await apply(configMap('a', { a: '2' }), undefined, true)).data).toEqual({ a: '2' });
    expect(await find(made)).toEqual(made);
  });

  test("a field that an apply drops goes, another's stays, and an edit takes a field from its owner", async () => {
    const { configMap } = fresh();
    const made = await apply(configMap('a', { a: '1', b: '1', c: '1' }));
    const edited = await edit(made, { data: { a: '2', c: null, theirs: '1' } });
    expect(['a', 'b', 'c', 'theirs'].filter((key) => owns(edited, { data: { [key]: '1' } }))).toEqual(['b']);
    const again = await apply(configMap('a', { a: '1' }));
    expect([again.data, owns(again, { data: { a: '1' } })]).toEqual([{ a: '1', theirs: '1' }, true]);
  });

  test('one list tells which names others have taken, until it is out of date', async () => {
    const { configMap } = fresh();
    await apply(configMap('theirs'));
    await apply(configMap('released', {}, { labels: { [MANAGED_LABEL]: 'false' } }));
    await apply(configMap('watched', {}, { labels: { [MANAGED_LABEL]: 'true' } }));
    const clock = manualClock();
    const vacancies = new Vacancies(client, clock);
    const areFree = (...names) =>
      Promise.all(names.map((name) => vacancies.isFree(CONFIG_MAPS, configMap(name).metadata)));
    // A single object is cheaper to read.
    expect(await areFree('new')).toEqual([false]);
    expect(await areFree('new', 'theirs', 'released', 'watched')).toEqual([true, false, false, true]);
    await apply(configMap('new'));
    expect(await areFree('new')).toEqual([true]);
    await clock.advance(11_000);
    expect(await areFree('other', 'new', 'other')).toEqual([false, false, true]);
  });

  test('a count that is left out falls to 1, unless another has written it', async () => {
    const { deployment } = fresh();
    const made = await apply(deployment('web', 3));
    expect((await apply(deployment('web'))).spec.replicas).toBe(1);
    await edit(made, { spec: { replicas: 5 } });
    expect((await apply(deployment('web'))).spec.replicas).toBe(5);
  });

  test("a Deployment's generation follows its spec and annotations, and an apply leaves its status", async () => {
    const { deployment } = fresh();
    const made = await apply(deployment('web', 3));
    const after = [
      await client.merge(resourceOf(made), made.metadata, { status: { replicas: 3 }, spec: { replicas: 9 } }, 'status'),
      await edit(made, { metadata: { labels: { a: 'b' } } }),
      await edit(made, { metadata: { annotations: { a: 'b' } } }),
      await apply(deployment('web', 4)),
    ];
    expect(
      after.map(({ metadata, spec, status }) => `${metadata.generation} ${spec.replicas} ${status.replicas}`),
    ).toEqual(['1 3 3', '1 3 3', '2 3 3', '3 4 3']);
  });

  test('preconditions refuse what was decided from a stale object, but an apply still makes a missing one', async () => {
    const wanted = fresh().configMap('a');
    const { metadata: stale } = await apply(wanted);
    const { metadata } = await edit(wanted, { data: { b: '1' } });
    await refused(apply(wanted, ONLY_IF_ABSENT), 409);
    await refused(apply(wanted, stale.resourceVersion), 409);
    await refused(client.create(CONFIG_MAPS, wanted), 409);
    await refused(edit(wanted, { metadata: { resourceVersion: stale.resourceVersion } }), 409);
    await refused(client.remove(CONFIG_MAPS, stale), 409);
    await client.remove(CONFIG_MAPS, metadata);
    await refused(edit(wanted, {}), 404);
    expect((await apply(wanted, stale.resourceVersion)).metadata.uid).not.toBe(stale.uid);
    await refused(client.remove(CONFIG_MAPS, { ...stale, resourceVersion: undefined }), 409);
    await refused(edit(wanted, { metadata: { uid: stale.uid } }), 422);
  });

  test("a Job's template cannot change, and its time to live can", async () => {
    const { object } = fresh();
    const pod = (image) => ({ restartPolicy: 'Never', containers: [{ name: 'main', image }] });
    const job = (image) => object('batch/v1', 'Job', 'migrate', { spec: { template: { spec: pod(image) } } });
    await apply(job('one'));
    await refused(apply(job('two')), 422);
    expect((await edit(job('one'), { spec: { ttlSecondsAfterFinished: 9 } })).spec.ttlSecondsAfterFinished).toBe(9);
  });

  test('a finalizer keeps a deleted object, and a released one keeps its data', async () => {
    const made = await apply(fresh().configMap('a'));
    await release(client, CONFIG_MAPS, made);
    const kept = await edit(made, { metadata: { finalizers: ['example.com/keep'] } });
    expect([ownershipOf(kept.metadata), kept.data]).toEqual(['released', made.data]);
    await client.remove(CONFIG_MAPS, kept.metadata);
    expect((await find(made)).metadata.deletionTimestamp).toBeDefined();
    await edit(made, { metadata: { finalizers: null } });
    expect(await find(made)).toBeUndefined();
  });

  test('lists are sorted, paged and selected, and a watch goes on from one', async () => {
    const { configMap } = fresh();
    const marked = (name) => configMap(name, { a: '1' }, { labels: { mark: 'yes' } });
    for (const object of [marked('c'), marked('a'), marked('b'), configMap('plain')]) await apply(object);
    const { namespace } = marked('a').metadata;
    const pages = [];
    for await (const page of client.pages(CONFIG_MAPS, { namespace, labelSelector: 'mark=yes', pageSize: 2 }))
      pages.push(page);
    expect(pages.map(({ items }) => items.map(({ metadata }) => metadata.name))).toEqual([['a', 'b'], ['c']]);
    expect((await client.findByList(CONFIG_MAPS, { namespace, name: 'plain' })).metadata.name).toBe('plain');

    await edit(marked('a'), { data: { a: '2' } });
    await edit(marked('b'), { metadata: { labels: null } });
    const since = pages[0].metadata.resourceVersion;
    const path = `${collectionPath(CONFIG_MAPS, namespace)}?watch=true&labelSelector=mark&resourceVersion=${since}`;
    const stream = await client.stream({ method: 'GET', path });
    await edit(marked('plain'), { data: { a: '2' } });
    await client.remove(CONFIG_MAPS, marked('c').metadata);
    await apply(marked('plain'));
    let lines = '';
    for await (const chunk of stream) {
      lines += chunk;
      if (lines.split('\n').length > 4) break;
    }
    const events = lines
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(events.map(({ type, object }) => `${type} ${object.metadata.name}`)).toEqual([
      'MODIFIED a',
      'DELETED b',
      'DELETED c',
      'ADDED plain',
    ]);
    const versions = [since, ...events.map(({ object }) => object.metadata.resourceVersion)].map(Number);
    expect(versions).toEqual([...new Set(versions)].sort((a, b) => a - b));
  });

  test('discovery finds built-in kinds in each version, and a custom kind once it has a CRD', async () => {
    const discovery = new Discovery(client);
    const widget = { apiVersion: 'example.com/v1', kind: 'Widget' };
    expect(await discovery.find(widget)).toBeUndefined();
    const kinds = async () => (await listApis(client)).flatMap(({ resources }) => resources.map(({ kind }) => kind));
    const before = await kinds();
    expect([before.includes('Widget'), await kinds()]).toEqual([false, before]);
    await apply(crd('example.com', 'Widget'));
    await expect.poll(kinds, { timeout: 30_000 }).toContain('Widget');
    await expect
      .poll(() => discovery.find(widget), { timeout: 30_000 })
      .toEqual({ ...widget, plural: 'widgets', namespaced: true });
    const apps = (await listApis(client)).find(({ groupVersion }) => groupVersion === 'apps/v1');
    expect(apps.resources).toContainEqual({ name: 'deployments', kind: 'Deployment' });
    const { metadata } = await apply(fresh().autoscaler('web', 7));
    expect((await client.find(AUTOSCALERS, metadata)).spec.maxReplicas).toBe(7);
  });
});

test('kube-apiserver does not send a list of APIs again while it is the same', async () => {
  const { client, stop } = await real();
  onTestFinished(stop);
  const coreOf = async () => (await listApis(client)).find(({ groupVersion }) => groupVersion === 'v1');
  expect(await coreOf()).toBe(await coreOf());
});
