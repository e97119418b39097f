import { expect, test } from 'vitest';
import { asking, nodes, podOn } from '../plan/nodes-support.ts';
import {
  AGGREGATED,
  cluster,
  DYNAMIC,
  deployment,
  EQUAL,
  karmada,
  on,
  policy,
  selecting,
  spread,
} from '../plan/support.ts';
import { statusOf } from '../scheduler/summary.ts';
import { rig } from './rig.ts';

const MINUTE = 60_000;
const ROOMY = statusOf({ nodes: nodes(2, 10) });
const FULL = statusOf({ nodes: nodes(2, 10), pods: [podOn('n0', 10), podOn('n1', 10)] });

/**
 * The real pass, over a stand-in for the members' schedulers: a cluster binds pods up to its entry in `seats`, and
 * leaves the rest unschedulable, whatever its status says.
 */
function fleet({ statuses = { ash: ROOMY, birch: ROOMY }, movePendingAfterMs = 5 * MINUTE } = {}) {
  const seats = {};
  const since = new Map();
  const boundOn = (name, replicas) => Math.min(replicas, seats[name] ?? Infinity);
  const unschedulable = () => {
    const counts = Object.entries(world.where('web'));
    const runsSomewhere = counts.some(([name, replicas]) => boundOn(name, replicas) > 0);
    return counts.flatMap(([name, replicas]) => {
      const bound = boundOn(name, replicas);
      const times = Array.from({ length: replicas - bound }, (_, at) => since.get(name)?.[at] ?? world.clock.now());
      since.set(name, times);
      return times.length > 0
        ? { cluster: name, workload: 'Deployment shop/web', since: times, bound, runsSomewhere }
        : [];
    });
  };
  const options = {
    movePendingAfterMs,
    observe: () => ({ unschedulable: unschedulable() }),
    healthOf: (name, { spec }) =>
      boundOn(name, spec.replicas) === spec.replicas && !world.slow ? 'Healthy' : 'Progressing',
  };
  const clusters = Object.entries(statuses).map(([name, status]) => cluster(name, { status }));
  let world = rig({ ...options, stored: { clusters } });
  let objects = [];
  return {
    seats,
    get world() {
      return world;
    },
    where: () => world.where('web'),
    warnings: () => world.reconciler.last.decision.problems.map(({ message }) => message),
    push(...more) {
      objects = [...Object.keys(statuses).map((name) => cluster(name)), ...more];
      return world.push(objects, { rebalance: { schedule: '0 3 * * *', maxWorkloads: 5 } });
    },
    report: (name, status) => world.memory.clusters.setStatus(world.memory.clusters.get({ name }), status),
    /** Nothing asks for a pass meanwhile but the decision's own timer. */
    wait: (minutes) => world.clock.advance(minutes * MINUTE),
    async restart() {
      const { memory, running, clock, commits, reconciler } = world;
      await reconciler.stop();
      world = rig({ ...options, stored: await memory.read(), running, clock, commits });
      await world.push(objects);
    },
  };
}

test('only the Pending replicas move, when their time is up, and the old ones go once the new are healthy', async () => {
  const f = fleet();
  f.seats.ash = 3;
  await f.push(deployment('web', 10), policy(DYNAMIC));
  await f.wait(4.9);
  expect(f.where()).toEqual({ ash: 5, birch: 5 });
  f.world.slow = true;
  await f.wait(30);
  expect(f.where()).toEqual({ ash: 5, birch: 7 });
  const [binding] = f.world.memory.bindings.values();
  expect(binding.metadata.annotations['berth.dev/cause']).toBe('2 replicas stayed Pending on ash');
  f.world.slow = false;
  await f.world.wake();
  expect(f.where()).toEqual({ ash: 3, birch: 7 });
});

test('a restart neither resets the wait nor forgets the move, and only a WorkloadRebalancer brings replicas back', async () => {
  const f = fleet();
  f.seats.ash = 3;
  await f.push(deployment('web', 10), policy(DYNAMIC));
  await f.wait(3);
  await f.restart();
  await f.wait(2.1);
  expect(f.where()).toEqual({ ash: 3, birch: 7 });
  await f.restart();
  f.seats.ash = Infinity;
  const web = deployment('web', 14);
  await f.push(web, policy(DYNAMIC));
  f.world.reconciler.rebalancer.start();
  await f.wait(60);
  expect(f.where()).toEqual({ ash: 3, birch: 11 });
  expect(f.warnings()).toEqual([expect.stringContaining('had replicas Pending on ash')]);
  const workloads = [{ ...selecting(web), namespace: 'shop' }];
  await f.push(web, policy(DYNAMIC), karmada('WorkloadRebalancer', 'again', { workloads }));
  expect(f.where().ash).toBeGreaterThan(3);
  expect(f.warnings()).toEqual([]);
});

test('a cluster that was left takes growth that no other has room for', async () => {
  const f = fleet();
  f.seats.ash = 3;
  await f.push(deployment('web', 10), policy(DYNAMIC));
  await f.wait(6);
  await f.report('birch', FULL);
  await f.push(deployment('web', 12), policy(DYNAMIC));
  expect(f.where()).toEqual({ ash: 5, birch: 7 });
});

test('as many move as have room, and the rest are reported', async () => {
  const f = fleet({ statuses: { ash: ROOMY, birch: statusOf({ nodes: nodes(1, 2) }) } });
  f.seats.ash = 3;
  await f.push(deployment('web', 8), policy(AGGREGATED));
  await f.wait(6);
  expect(f.where()).toEqual({ ash: 6, birch: 2 });
  expect(f.warnings()).toContain(
    'Deployment shop/web: has 3 replicas Pending on ash, and no other cluster that its policy allows has room.',
  );
});

test.each([
  ['it is turned off', { movePendingAfterMs: 0 }, DYNAMIC, {}],
  ['weights are static', {}, EQUAL, {}],
  ['it is Duplicated', {}, {}, {}],
  ['the policy allows no other cluster', {}, { ...DYNAMIC, ...on('ash') }, {}],
  ['running replicas would have to go too', {}, { ...DYNAMIC, ...spread(['cluster', 1, 1]) }, {}],
  ['it has volumes', {}, DYNAMIC, { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] }],
])('nothing moves where %s', async (_, options, placement, pod) => {
  const f = fleet(options);
  await f.push(deployment('web', 10, { pod }), policy(placement));
  const before = f.where();
  f.seats[Object.keys(before)[0]] = 3;
  await f.world.wake();
  await f.wait(60);
  expect(f.where()).toEqual(before);
});

const three = { statuses: { ash: ROOMY, birch: ROOMY, cedar: ROOMY } };

test.each([
  ['that fits no node', { nodeSelector: { disk: 'sdd' } }],
  ['that fails for a reason which room does not count', { schedulerName: 'default-scheduler' }],
])('a version %s stays where it is', async (_, pod) => {
  const f = fleet(three);
  await f.push(deployment('web', 4), policy(AGGREGATED));
  const before = f.where();
  Object.assign(f.seats, { ash: 0, birch: 0, cedar: 0 });
  await f.push(deployment('web', 4, { pod }), policy(AGGREGATED));
  await f.wait(60);
  expect(f.where()).toEqual(before);
  expect(f.warnings()).toContainEqual(expect.stringContaining('has 4 replicas Pending'));
});

test('a version that runs nowhere leaves full nodes once, and does not go on round the fleet', async () => {
  const f = fleet(three);
  Object.assign(f.seats, { ash: 0, birch: 0, cedar: 0 });
  await f.push(deployment('web', 4, { pod: asking({ cpu: 1 }) }), policy(AGGREGATED));
  const placed = () => f.world.memory.bindings.values()[0].spec.clusters;
  const visited = [];
  for (let round = 0; round < 4; round++) {
    const [{ name }] = placed();
    visited.push(name);
    await f.report(name, FULL);
    await f.wait(20);
  }
  expect(new Set(visited).size).toBe(2);
  expect(placed()).toEqual([{ name: visited[1], replicas: 4 }]);
});

test('a version that runs somewhere tries each cluster once at most', async () => {
  const f = fleet(three);
  await f.push(deployment('web', 4), policy(AGGREGATED));
  Object.assign(f.seats, { ash: 1, birch: 1, cedar: 1 });
  await f.world.wake();
  await f.wait(30);
  const writes = f.world.writes.length;
  await f.wait(120);
  expect(f.world.writes.length).toBe(writes);
  expect(
    f.world.memory.bindings
      .values()[0]
      .spec.clusters.map(({ replicas }) => replicas)
      .sort(),
  ).toEqual([1, 1, 2]);
});
