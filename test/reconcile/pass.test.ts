import { describe, expect, test, vi } from 'vitest';
import { timestamp } from '../../src/api/object.ts';
import { NO_STATE } from '../../src/api/state.ts';
import { ApiError } from '../../src/kube/errors.ts';
import { BranchStore } from '../../src/state/branch.ts';
import { cluster, objectsIn, on, weighted } from '../e2e/objects.ts';
import { START } from '../support/clock.ts';
import { rig } from './rig.ts';

const { deployment, configMap, policy } = objectsIn('shop');
const CLUSTERS = [cluster('ash'), cluster('birch')];
const KINDS = [deployment('x'), configMap('x')];
const fleet = (placement, ...objects) => [...CLUSTERS, policy('all', KINDS, placement), ...objects];
const imageOf = (manifest) => manifest.spec?.template.spec.containers[0].image;
const edit = (bindings, name, annotations) => {
  const stored = bindings.get({ namespace: 'shop', name });
  return bindings.put({
    ...stored,
    metadata: { ...stored.metadata, annotations: { ...stored.metadata.annotations, ...annotations } },
  });
};

describe('the pass', () => {
  test('records, delivers, writes statuses, and then is finished and writes nothing more', async () => {
    const { push, wake, memory, runtime, writes } = rig();
    await push(fleet(weighted(), deployment('web', 4)));
    const stored = await memory.read();
    expect(writes).toEqual(['apply web on ash', 'apply web on birch']);
    expect(stored.bindings[0].status.aggregatedStatus).toMatchObject([{ health: 'Healthy' }, { health: 'Healthy' }]);
    expect(stored.bindings[0].metadata.annotations['berth.dev/format']).toBe('2');
    expect([stored.state.revision, runtime.activity.busy]).toEqual(['r1', false]);
    await wake(60_000);
    expect([(await memory.read()).bindings[0] === stored.bindings[0], writes.length]).toEqual([true, 2]);
  });

  test('delivers nothing that the store refused, and everything else', async () => {
    const { push, clock, memory, where, reconciler } = rig();
    const put = memory.bindings.put.bind(memory.bindings);
    let refusing = true;
    memory.bindings.put = (binding) =>
      refusing && binding.metadata.name === 'web-deployment' ? Promise.reject(new ApiError(403, 'no')) : put(binding);
    await push(fleet(on('ash'), deployment('web', 1), configMap('fine')));
    expect([where('web'), where('fine')]).toEqual([{}, { ash: true }]);
    expect(reconciler.problems()).toMatchObject([
      { message: expect.stringContaining('refused ResourceBinding shop/web') },
    ]);
    refusing = false;
    await clock.advance(10_000);
    expect([where('web'), reconciler.problems()]).toEqual([{ ash: 1 }, []]);
  });

  test('on a branch, delivers nothing until the record is pushed', async () => {
    const record = vi.fn().mockRejectedValue(new Error('The branch is protected.'));
    const wrap = (memory) => new BranchStore({ record }, { bindings: [], state: NO_STATE }, memory);
    const { push, clock, writes, failures } = rig({ mode: 'git', wrap });
    await push(fleet(on('ash'), deployment('web', 1)));
    expect([writes, failures[0].message]).toEqual([[], 'The branch is protected.']);
    record.mockResolvedValue();
    await clock.advance(15_000);
    expect(writes).toEqual(['apply web on ash']);
    expect(record.mock.lastCall[0].bindings[0].spec.clusters).toEqual([{ name: 'ash', replicas: 1 }]);
  });
});

describe('health belongs to a version', () => {
  test.each(['Progressing', 'Failed'])(
    'a working copy stays while the new image is %s on the other cluster',
    async (health) => {
      const { push, where } = rig({ healthOf: (_, manifest) => (imageOf(manifest) === 'broken' ? health : 'Healthy') });
      await push(fleet(on('ash', 'birch'), deployment('web', 2)));
      const { changes } = await push(fleet(on('ash'), deployment('web', 2, { image: 'broken' })));
      expect([where('web'), changes.bindings[0].waitingFor]).toEqual([{ ash: 2, birch: 2 }, 'ash to turn healthy']);
      await push(fleet(on('ash'), deployment('web', 2, { image: 'mended' })));
      expect(where('web')).toEqual({ ash: 2 });
    },
  );
});

describe('timers', () => {
  test('a pause ends by itself', async () => {
    const pauses = [{ cluster: 'birch', by: 'on-call', since: timestamp(START), until: timestamp(START + 60_000) }];
    const { push, clock, where } = rig({ stored: { pauses } });
    await push(fleet({}, configMap('settings')));
    await clock.advance(58_000);
    expect(where('settings')).toEqual({ ash: true });
    await clock.advance(2000);
    expect(where('settings')).toEqual({ ash: true, birch: true });
  });

  test('a toleration ends by itself', async () => {
    const { push, clock, where } = rig();
    const clusterTolerations = [{ key: 'drain', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 300 }];
    const rest = [cluster('ash'), policy('all', KINDS, { ...weighted(), clusterTolerations }), deployment('web', 4)];
    await push([...rest, cluster('birch')]);
    await push([...rest, cluster('birch', { taints: [{ key: 'drain', effect: 'NoExecute' }] })]);
    await clock.advance(298_000);
    expect(where('web')).toEqual({ ash: 2, birch: 2 });
    await clock.advance(3000);
    expect(where('web')).toEqual({ ash: 4 });
  });

  test.each([
    [{ gracePeriodSeconds: 100 }, { birch: 2 }],
    [{ purgeMode: 'Never' }, { ash: 2, birch: 2 }],
  ])('an unhealthy copy fails over after its toleration, and with %j leaves %j', async (purge, finally_) => {
    const { push, clock, where } = rig({ healthOf: () => 'Progressing' });
    const failover = { application: { decisionConditions: { tolerationSeconds: 60 }, ...purge } };
    const clusterAffinities = ['ash', 'birch'].map((name) => ({ affinityName: name, clusterNames: [name] }));
    await push([...CLUSTERS, policy('all', KINDS, { clusterAffinities }, { failover }), deployment('web', 2)]);
    await clock.advance(57_000);
    expect(where('web')).toEqual({ ash: 2 });
    await clock.advance(95_000);
    expect(where('web')).toEqual({ ash: 2, birch: 2 });
    await clock.advance(10_000);
    expect(where('web')).toEqual(finally_);
  });
});

describe('a record that cannot be read', () => {
  test.each([
    [{ 'berth.dev/memory': '{"failedOver":' }, 'berth.dev/memory that cannot be read'],
    [{ 'berth.dev/moving': '[]' }, 'berth.dev/moving that cannot be read'],
    [{ 'berth.dev/format': '3' }, 'has format 3, and this Berth reads up to 2'],
    [{ 'berth.dev/format': 'two' }, 'format number that cannot be read'],
  ])('%j stops the writes to its object, and to no other', async (annotations, text) => {
    const { push, wake, memory, where } = rig();
    const objects = [deployment('web', 1), deployment('api', 1)];
    await push(fleet(on('ash'), ...objects));
    const damaged = await edit(memory.bindings, 'web-deployment', annotations);
    for (const next of [fleet(on('birch'), ...objects), fleet(on('birch'), objects[1])]) {
      const { problems } = await push(next);
      expect(problems).toContainEqual({ severity: 'error', message: expect.stringContaining(text) });
      expect([where('web'), where('api')]).toEqual([{ ash: 1 }, { birch: 1 }]);
      expect(memory.bindings.get(damaged.metadata)).toBe(damaged);
    }
    await edit(memory.bindings, 'web-deployment', { [Object.keys(annotations)[0]]: undefined });
    await wake();
    expect(where('web')).toEqual({});
  });

  test('on a Cluster leaves that Cluster as it is', async () => {
    const damaged = { ...cluster('ash'), metadata: { name: 'ash', annotations: { 'berth.dev/declared': '{' } } };
    const { push, memory } = rig({ stored: { clusters: [damaged] } });
    const { problems } = await push([cluster('ash', { region: 'eu' })]);
    expect(problems).toMatchObject([{ severity: 'error', message: expect.stringContaining('berth.dev/declared') }]);
    expect(memory.clusters.values()).toEqual([damaged]);
  });
});

describe('gates', () => {
  test('a pause of the fleet records and delivers nothing', async () => {
    const { push, wake, memory, writes } = rig({ stored: { pauses: [{ by: 'on-call', since: '' }] } });
    await push(fleet({}, configMap('settings')));
    expect([writes, memory.bindings.values()]).toEqual([[], []]);
    memory.stored = { ...memory.stored, pauses: [] };
    await wake();
    expect(writes).toHaveLength(2);
  });

  test('a suspended cluster gets no update and no removal', async () => {
    const { push, writes } = rig();
    await push(fleet({}, configMap('changed'), configMap('dropped')));
    const suspension = { dispatchingOnClusters: { clusterNames: ['birch'] } };
    await push([...CLUSTERS, policy('all', KINDS, {}, { suspension }), configMap('changed', { a: '2' })]);
    expect(writes.slice(4)).toEqual(['apply changed on ash', 'remove dropped on ash']);
  });

  test('a new address for a Secret waits for approval', async () => {
    const { push, memory } = rig();
    const at = (apiEndpoint) => [cluster('ash', { apiEndpoint, secretRef: { namespace: 'shop', name: 'ash' } })];
    await push(at('https://one.example.com'));
    const { holds } = await push(at('https://two.example.com'));
    expect(memory.clusters.values()[0].spec.apiEndpoint).toBe('https://one.example.com');
    await push(at('https://two.example.com'), { approvals: [holds[0].id] });
    expect(memory.clusters.values()[0].spec.apiEndpoint).toBe('https://two.example.com');
  });
});
