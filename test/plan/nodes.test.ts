import { describe, expect, test } from 'vitest';
import { Redactor } from '../../src/lib/redact.ts';
import { decideOn } from '../../src/preview/settled.ts';
import { simulate } from '../../src/preview/simulation.ts';
import { fleetOf } from '../../src/report/fleet.ts';
import { statusOf } from '../scheduler/summary.ts';
import { read } from '../source/support.ts';
import { asking, node, nodes, podOn, withCeiling } from './nodes-support.ts';
import { AGGREGATED, cluster, DYNAMIC, deployment, EQUAL, Hub, karmada, object, on, policy } from './support.ts';

const GPU = 'example.com/gpu';
const GPU_TAINT = { key: 'gpu', value: 'only', effect: 'NoSchedule' };
const sized = (name, replicas, cpu, pod) => deployment(name, replicas, { pod: asking({ cpu }, pod) });

function fleet(members, { workloads = [], ...options } = {}) {
  const hub = new Hub(options);
  hub.clusters = Object.entries(members).map(([name, objects]) =>
    cluster(name, { status: statusOf(objects, ...workloads) }),
  );
  return hub;
}

const explained = (result, name) => result.explain().clusters.find((one) => one.name === name);

describe('fit by node', () => {
  test('a pod goes to the cluster whose nodes hold it, though another has more in total', () => {
    const hub = fleet({ ash: { nodes: nodes(10, 4) }, birch: { nodes: nodes(2, 8) } });
    const result = hub.plan([sized('web', 2, 6), policy(DYNAMIC)]);
    expect(result.where()).toBe('birch 2');
    expect(explained(result, 'ash')).toMatchObject({
      room: 0,
      limitedBy: 'resources',
      why: 'has no node for one more replica (10 nodes too small in cpu)',
    });
    expect(fleetOf(result.plan).clusters.map((one) => one.nodes)).toEqual([10, 2]);
  });

  test('a binding that does not fit names each rule that left no node', () => {
    const members = [
      node('a', 8, { taints: [GPU_TAINT], allocatable: { [GPU]: '4' } }),
      node('b', 8, { unschedulable: true }),
      node('c', 8),
      node('d', 8),
    ];
    const web = deployment('web', 1, { pod: asking({ [GPU]: 1 }) });
    const result = fleet({ ash: { nodes: members } }).plan([web, policy(DYNAMIC)]);
    expect(result.binding().message).toBe(
      'Too little room: it needs 1 replica, and its clusters can hold 0. ash has no node for one more replica ' +
        '(2 nodes with no example.com/gpu, 1 node with the taint gpu=only:NoSchedule, 1 node cordoned).',
    );
    expect(explained(result, 'ash').limitedBy).toBe('resources, taint, cordon');
  });

  test('two workloads do not count the same node, in one plan or in the next', () => {
    const hub = fleet({ ash: { nodes: nodes(3, 4) } });
    const objects = [sized('a', 2, 3), sized('b', 1, 3), policy(DYNAMIC)];
    expect(hub.plan([...objects, sized('c', 1, 3)]).where('c')).toBe('Unschedulable');
    expect(hub.plan([...objects, sized('c', 1, 2)]).where('c')).toBe('Unschedulable');
    expect(hub.plan([...objects, sized('c', 3, 1)]).where('c')).toBe('ash 3');
  });

  test('a node that one workload gives back before its pods were seen goes to the next', () => {
    const hub = fleet({ ash: { nodes: nodes(2, 4) } });
    hub.plan([sized('b', 2, 3), policy(DYNAMIC)]);
    expect(hub.plan([sized('a', 1, 3), sized('b', 1, 3), policy(DYNAMIC)]).where('a')).toBe('ash 1');
  });

  test('workloads of one plan share host ports, anti-affinity and quotas', () => {
    const port = { containers: [{ name: 'app', image: 'a', ports: [{ containerPort: 80, hostPort: 80 }] }] };
    const ported = (name, replicas) => deployment(name, replicas, { pod: port });
    expect(
      fleet({ ash: { nodes: nodes(3, 4) } })
        .plan([ported('a', 2), ported('b', 2), policy(DYNAMIC)])
        .where('b'),
    ).toBe('Unschedulable');

    const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: {} };
    const alone = { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } };
    for (const [a, b] of [
      [alone, {}],
      [{}, alone],
    ]) {
      const hub = fleet({ ash: { nodes: nodes(2, 4) } });
      expect(hub.plan([sized('a', 2, 1, a), sized('b', 1, 1, b), policy(DYNAMIC)]).where('b')).toBe('Unschedulable');
    }

    const quotas = [object('v1', 'ResourceQuota', 'team', { spec: { hard: { 'requests.cpu': '3' } } })];
    const hub = fleet({ ash: { nodes: nodes(3, 4), quotas } });
    expect(hub.plan([sized('a', 2, 1), sized('b', 2, 1), policy(DYNAMIC)]).where('b')).toBe('Unschedulable');
    expect(hub.plan([sized('web', 1, 4), policy(DYNAMIC)]).binding().message).toContain(
      'ash has the ResourceQuota team, which has too little requests.cpu left.',
    );
  });

  test.each([DYNAMIC, AGGREGATED])(
    'a workload whose own pods fill the nodes stays, even on a rebalance',
    (placement) => {
      const hub = fleet({ ash: { nodes: nodes(2, 4) } });
      const objects = [sized('web', 2, 3), policy(placement)];
      hub.plan(objects);
      hub.report('ash', statusOf({ nodes: nodes(2, 4), pods: [podOn('n0', 3), podOn('n1', 3)] }));
      expect(hub.plan(objects, { rebalance: new Set(['shop/web/Deployment/apps']) }).where()).toBe('ash 2');
      hub.clusters.push(cluster('birch', { status: statusOf({ nodes: nodes(9, 8) }) }));
      const result = hub.plan(objects);
      expect([result.where(), result.warnings]).toEqual(['ash 2', []]);
    },
  );

  test("an override's requests, selector and tolerations count on its own cluster", () => {
    const gpus = { nodes: nodes(2, 4, { taints: [GPU_TAINT], labels: { pool: 'gpu' } }) };
    const override = (path, value) =>
      karmada('OverridePolicy', 'local', {
        overrideRules: [
          {
            targetCluster: { clusterNames: ['ash'] },
            overriders: { plaintext: [{ path: `/spec/template/spec/${path}`, operator: 'add', value }] },
          },
        ],
      });
    const objects = [sized('web', 30, 1), policy(DYNAMIC)];
    const rooms = (hub, ...more) =>
      hub
        .plan([...objects, ...more])
        .explain()
        .clusters.map(({ room }) => room);
    // One planner, so that a result cached before the override changed would show.
    const tainted = fleet({ ash: gpus, birch: gpus }, { restarts: false });
    expect(rooms(tainted)).toEqual([0, 0]);
    expect(rooms(tainted, override('tolerations', [{ operator: 'Exists' }]))).toEqual([8, 0]);
    const plain = fleet({ ash: { nodes: nodes(2, 4) }, birch: { nodes: nodes(2, 4) } }, { restarts: false });
    expect(rooms(plain, override('containers/0/resources/requests/cpu', '3'))).toEqual([2, 8]);
    expect(rooms(plain, override('nodeSelector', { pool: 'gpu' }))).toEqual([0, 8]);
  });

  test.each([{}, EQUAL])('Duplicated and static weights place as they are told, and warn', (placement) => {
    const hub = fleet({ ash: { nodes: nodes(10, 4) }, birch: { nodes: nodes(10, 8) } });
    const result = hub.plan([sized('web', 2, 6), policy(placement)]);
    expect(result.binding().clusters.map(({ name }) => name)).toEqual(['ash', 'birch']);
    expect(result.warnings).toEqual([
      'Deployment shop/web: its pods will not start on ash, which has no node that could run it (10 nodes too small in cpu).',
    ]);
  });

  test('static weights warn of added replicas that fit in total but on no node', () => {
    const result = fleet({ ash: { nodes: nodes(3, 4) } }).plan([sized('web', 4, 3), policy(EQUAL)]);
    expect(result.warnings).toEqual([expect.stringContaining('added there (1 of Deployment shop/web)')]);
  });

  test('a status with no shapes, or with a bad one, gives the sum', () => {
    const { nodeShapes, ...sums } = statusOf({ nodes: nodes(3, 4) });
    const broken = { ...nodeShapes, pools: [{ ...nodeShapes.pools[0], allocatable: { cpu: 'lots' } }] };
    for (const status of [sums, { ...sums, nodeShapes: broken }]) {
      const hub = new Hub();
      hub.clusters = [cluster('ash', { status })];
      const result = hub.plan([sized('web', 2, 6), policy(DYNAMIC)]);
      expect([result.where(), result.warnings.length]).toEqual(['ash 2', Number('nodeShapes' in status)]);
    }
  });

  test("under Karmada, a workload's node claim is named as not counted", () => {
    const hub = new Hub();
    hub.clusters = [cluster('ash', { cpu: 10 })];
    const resource = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name: 'web' };
    const replicaRequirements = { nodeClaim: { nodeSelector: { pool: 'gpu' } } };
    const spec = { resource, replicas: 1, replicaRequirements, placement: DYNAMIC, schedulerName: 'berth' };
    hub.bindings = [karmada('ResourceBinding', 'web-deployment', spec)];
    expect(hub.plan([], { schedulerName: 'berth' }).warnings).toEqual([
      expect.stringMatching(/^Under Karmada, Berth sees no nodes.*\(Deployment shop\/web\)/),
    ]);
  });
});

test.each([
  ['a surge pod beside a full share', 5, 'ash 5, birch 5'],
  ['a pod of a count that an autoscaler has lowered', 2, 'ash 5, birch 5'],
  ['a pod of the share', 4, 'ash 4, birch 6'],
])('%s that stays Pending leaves the shares right', (_, bound, where) => {
  const hub = fleet({ ash: { nodes: nodes(2, 10) }, birch: { nodes: nodes(2, 10) } });
  const objects = [deployment('web', 10), policy(DYNAMIC)];
  hub.plan(objects);
  const unschedulable = [{ cluster: 'ash', workload: 'Deployment shop/web', since: [0], bound, runsSomewhere: true }];
  const replan = () => hub.plan(objects, { unschedulable, movePendingAfterMs: 1 }).where();
  expect([replan(), replan()]).toEqual([where, where]);
});

describe('a ceiling', () => {
  const full = { nodes: nodes(2, 4), pods: [podOn('n0', 4), podOn('n1', 4)] };
  const roomUnder = (ceiling, web, hub = fleet({ ash: full })) =>
    explained(hub.plan([withCeiling('ash', ceiling), web, policy(DYNAMIC)]), 'ash');
  const resources = { cpu: 20 };

  test('gives a full cluster the room that it can add', () => {
    expect(roomUnder({ resources }, sized('web', 1, 2)).room).toBe(6);
    expect(roomUnder({ resources: { cpu: 8 } }, sized('web', 1, 2))).toMatchObject({ room: 0, limitedBy: 'ceiling' });
  });

  test('adds nodes like those that it has, unless it declares others', () => {
    expect(roomUnder({ resources }, sized('web', 1, 6)).room).toBe(0);
    expect(roomUnder({ resources, nodes: [{ allocatable: { cpu: 16 } }] }, sized('web', 1, 6)).room).toBe(2);
  });

  test('can start a pool from zero, for pods that tolerate it', () => {
    const pool = { allocatable: { [GPU]: 2 }, labels: { pool: 'gpu' }, taints: [GPU_TAINT] };
    const ceiling = { resources: { ...resources, [GPU]: 4 }, nodes: [pool] };
    const trainer = (pod) =>
      deployment('web', 1, { pod: asking({ [GPU]: 1 }, { nodeSelector: { pool: 'gpu' }, ...pod }) });
    expect(roomUnder(ceiling, trainer()).room).toBe(0);
    expect(roomUnder(ceiling, trainer({ tolerations: [{ key: 'gpu', operator: 'Exists' }] })).room).toBe(4);
  });

  test.each([
    ['cpu: 400', 'Unrecognized key: "cpu"'],
    ['resources: {cpu: lots}', 'resources.cpu: Write a quantity'],
    ['resources: {}', 'resources: Name a resource'],
    ['resources: {cpu: 1', 'has to be YAML such as'],
  ])('of %j is an error in its file', async (text, cause) => {
    const metadata = { name: 'ash', annotations: { 'berth.dev/ceiling': text } };
    const { problems } = await read({ 'ash.yaml': JSON.stringify({ ...cluster('ash'), metadata }) });
    expect(problems).toMatchObject([{ severity: 'error', file: 'ash.yaml', message: expect.stringContaining(cause) }]);
  });

  test('is shared by workloads, and is all the capacity of a cluster that was never measured', () => {
    for (const [hub, cpu] of [
      [fleet({ ash: full }), 20],
      [new Hub(), 12],
    ]) {
      const objects = [withCeiling('ash', { resources: { cpu } }), sized('a', 4, 2), sized('b', 3, 2), policy(DYNAMIC)];
      for (const result of [hub.plan(objects), hub.plan(objects)]) {
        expect([result.where('a'), result.where('b')]).toEqual(['ash 4', 'Unschedulable']);
      }
    }
  });
});

describe('simulate', () => {
  const outageOf = (placement, survivor) => {
    const hub = fleet({ ash: { nodes: nodes(2, 8) }, birch: { nodes: survivor } });
    const objects = [
      cluster('ash'),
      cluster('birch'),
      sized('web', 2, 6),
      policy({ ...on('ash', 'birch'), ...placement }),
    ];
    const snapshot = hub.snapshot(objects);
    return simulate(snapshot, decideOn(snapshot), [{ field: 'cluster', value: 'ash' }], new Redactor()).changes[0];
  };
  const oneLarge = [node('large', 8), ...nodes(8, 4)];

  test('a workload does not survive on nodes that are too small for it', () => {
    expect(outageOf(DYNAMIC, oneLarge)).toMatchObject({
      survives: false,
      message: expect.stringContaining('Too little room'),
    });
    expect(outageOf(EQUAL, oneLarge)).toMatchObject({
      survives: false,
      message: 'birch would have no node or quota for 1 replica.',
    });
  });

  test.each([DYNAMIC, EQUAL])('and does on nodes that hold it', (placement) => {
    expect(outageOf(placement, nodes(2, 8))).toMatchObject({ survives: true, after: [{ name: 'birch', replicas: 2 }] });
  });
});
