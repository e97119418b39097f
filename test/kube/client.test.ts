import fs from 'node:fs';
import path from 'node:path';
import { afterAll, test as base, beforeAll, describe, expect, vi } from 'vitest';
import { Client, ONLY_IF_ABSENT } from '../../src/kube/client.ts';
import { KubeconfigFile } from '../../src/kube/credentials.ts';
import { Informer } from '../../src/kube/informer.ts';
import { CONFIG_MAPS } from '../../src/kube/paths.ts';
import { pathOf, startSandbox } from '../../src/sandbox/sandbox.ts';
import { ServerCollection } from '../../src/state/server-collection.ts';
import { soon } from '../e2e/fleet.ts';
import { objectsIn } from '../e2e/objects.ts';
import { runtimeOf } from '../support/clock.ts';
import { scratchFolder } from '../support/files.ts';
import { proxyTo } from '../support/proxy.ts';

let sandbox;
let server;
let count = 0;
beforeAll(async () => {
  sandbox = await startSandbox(['only']);
  server = sandbox.servers.only;
});
afterAll(() => sandbox?.stop());

const clientOf = (kubeconfig) => new Client(new KubeconfigFile(kubeconfig).credentials());
const test = base.extend({
  rig: async ({ task: _ }, use) => {
    const namespace = `case-${++count}`;
    await server.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
    const proxy = await proxyTo(server);
    const client = clientOf(proxy.kubeconfig);
    const informers = [];
    const informer = (options) => {
      const keep = ({ metadata }) => metadata.name;
      informers.push(new Informer(client, CONFIG_MAPS, runtimeOf(), { namespace, periodMs: 1000, keep, ...options }));
      return informers.at(-1);
    };
    await use({ ...objectsIn(namespace), namespace, proxy, client, informer });
    for (const each of informers) each.stop();
    client.close();
    proxy.close();
  },
});

describe('requests', () => {
  test('a 429 holds back every request for as long as Retry-After says', async ({ rig }) => {
    const { proxy, client, configMap } = rig;
    proxy.failOnce(() => true, 429, { headers: { 'retry-after': '1' } });
    const first = client.apply(CONFIG_MAPS, configMap('first'));
    await soon(proxy.faultsLeft).toBe(0);
    await new Promise((resolve) => setTimeout(resolve, 200));
    await Promise.all([first, client.apply(CONFIG_MAPS, configMap('second'))]);
    const [refused, ...later] = proxy.requests;
    expect(later).toHaveLength(2);
    for (const { at } of later) expect(at - refused.at).toBeGreaterThan(990);
  });

  test('every character of a value arrives', async ({ rig: { client, configMap } }) => {
    const data = { text: 'del \u007f nel \u0085 line \u2028 bom \ufeff ship \u{1f6a2} tab \t no', constructor: 'x' };
    await client.apply(CONFIG_MAPS, configMap('odd', data));
    expect((await server.get(pathOf(configMap('odd')))).data).toEqual(data);
  });

  test('a create never changes what exists, and a removal never takes what has its name since', async ({ rig }) => {
    const { client, configMap } = rig;
    const first = await client.apply(CONFIG_MAPS, configMap('one'), ONLY_IF_ABSENT);
    await expect(client.apply(CONFIG_MAPS, configMap('one', { a: '2' }), ONLY_IF_ABSENT)).rejects.toMatchObject({
      status: 409,
    });
    await server.remove(pathOf(first));
    await server.apply(configMap('one', { a: 'theirs' }));
    const { name, namespace, uid } = first.metadata;
    await expect(client.remove(CONFIG_MAPS, { name, namespace, uid })).rejects.toMatchObject({ status: 409 });
    expect((await server.get(pathOf(first))).data).toEqual({ a: 'theirs' });
  });

  test('a write to the hub from a stale view fails, whether or not the watch has caught up', async ({ rig }) => {
    const { proxy, client, configMap, namespace } = rig;
    const kind = new ServerCollection(client, CONFIG_MAPS, runtimeOf({ intervalMs: 60_000 }), { namespace });
    await kind.informer.tried;
    const basis = await kind.put(configMap('one'), undefined);
    await server.merge(pathOf(basis), { data: { a: 'edited' } });
    await soon(() => kind.informer.get(basis.metadata).data.a).toBe('edited');
    await expect(kind.put(configMap('one', { a: '2' }), basis)).rejects.toMatchObject({ status: 409 });

    const caughtUp = kind.informer.get(basis.metadata);
    proxy.silenceWatches();
    await server.merge(pathOf(basis), { data: { a: 'edited again' } });
    await expect(kind.put(configMap('one', { a: '2' }), caughtUp)).rejects.toMatchObject({ status: 409 });
    expect((await server.get(pathOf(basis))).data.a).toBe('edited again');
    kind.informer.stop();
  });

  test("a kubeconfig's tokenFile is read again once its token is refused", async ({ rig: { configMap } }) => {
    const config = JSON.parse(fs.readFileSync(server.kubeconfig, 'utf8'));
    config.users[0].user = { tokenFile: 'token' };
    const folder = scratchFolder({ kubeconfig: config, token: 'expired' });
    const client = clientOf(path.join(folder, 'kubeconfig'));
    await expect(client.apply(CONFIG_MAPS, configMap('one'))).rejects.toMatchObject({ status: 401 });
    fs.writeFileSync(path.join(folder, 'token'), `${server.token}\n`);
    expect((await client.apply(CONFIG_MAPS, configMap('one'))).data).toEqual({ a: '1' });
    client.close();
  });

  test('a broken kubeconfig is not quoted', async () => {
    const folder = scratchFolder({ kubeconfig: 'users: [ token: hunter2hunter2' });
    const failure = await new KubeconfigFile(path.join(folder, 'kubeconfig')).credentials()(false).catch(String);
    expect(failure).toMatch(/is not a valid kubeconfig\.$/);
    expect(failure).not.toContain('hunter2');
  });
});

describe('watches', () => {
  test('a list comes in pages, and none of it counts until the last has', async ({ rig }) => {
    const { proxy, informer, configMap } = rig;
    for (let batch = 0; batch < 26; batch++) {
      await Promise.all(Array.from({ length: 20 }, (_, index) => server.apply(configMap(`map-${batch}-${index}`))));
    }
    proxy.failOnce(({ url }) => url.searchParams.has('continue'), 500);
    const maps = informer();
    await maps.tried;
    expect([maps.filled, maps.values()]).toEqual([false, []]);
    await soon(() => maps.filled).toBe(true);
    expect(maps.values()).toHaveLength(520);
    expect(proxy.lists('configmaps')).toHaveLength(4);
  });

  test('a 410 brings one new list, and a list that fails drops nothing', async ({ rig }) => {
    const { proxy, informer, configMap } = rig;
    await server.apply(configMap('stays'));
    const onChange = vi.fn();
    const maps = informer({ onChange });
    await maps.tried;
    proxy.failOnce(({ isWatch }) => isWatch, 200, { body: { type: 'ERROR', object: { code: 410 } } });
    proxy.failOnce(({ isWatch }) => !isWatch, 503);
    await soon(() => proxy.lists('configmaps')).toHaveLength(3);
    await server.apply(configMap('later'));
    await soon(() => maps.values()).toEqual(['stays', 'later']);
    expect(onChange.mock.calls).toEqual([
      ['stays', undefined],
      ['later', undefined],
    ]);
    expect(proxy.lists('configmaps')).toHaveLength(3);
  });

  test('a watch that ends in time goes on with no list', async ({ rig: { proxy, informer } }) => {
    informer();
    await soon(() => proxy.requests.filter(({ isWatch }) => isWatch).length).toBeGreaterThan(1);
    expect(proxy.lists('configmaps')).toHaveLength(1);
  });
});
