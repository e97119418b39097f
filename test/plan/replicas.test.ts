import { describe, expect, test } from 'vitest';
import { podRequests } from '../../src/plan/requests.ts';
import {
  AGGREGATED,
  cluster,
  clusters,
  DYNAMIC,
  deployment,
  EQUAL,
  Hub,
  karmada,
  object,
  on,
  planOf,
  policy,
  policyFor,
  scaling,
  selecting,
  spread,
  term,
  weights,
  withRoom,
} from './support.ts';

const fleet = clusters('ash', 'birch', 'cedar');
const many = (count, replicas) =>
  Array.from({ length: count }, (_, index) => deployment(`app-${String(index).padStart(2, '0')}`, replicas));
const rebalancer = (name) =>
  karmada('WorkloadRebalancer', name, { workloads: [{ ...selecting(deployment('web')), namespace: 'shop' }] });

describe('room', () => {
  const asking = (cpu, more) => ({ resources: { requests: { cpu } }, ...more });
  const sidecar = asking('1', { restartPolicy: 'Always' });
  test.each([
    ['containers add up', { containers: [asking('100m'), asking(0.2)] }, 0.3],
    ['a larger init container counts instead', { containers: [asking(1)], initContainers: [asking(3), asking(2)] }, 3],
    ['a sidecar adds to the sum', { containers: [asking(2)], initContainers: [sidecar] }, 3],
    ['an init container runs beside earlier sidecars', { containers: [], initContainers: [sidecar, asking(3)] }, 4],
    ['a limit stands in', { containers: [{ resources: { limits: { cpu: 2 } } }] }, 2],
    ['a request beats a limit', { containers: [{ resources: { requests: { cpu: 1 }, limits: { cpu: 2 } } }] }, 1],
  ])('%s', (_, pod, cpu) => expect(podRequests(pod)).toEqual({ cpu }));

  test.each([
    [{ allocatable: { cpu: '10' }, allocated: { cpu: '2500m' }, allocating: { cpu: 1 } }, 6],
    [{ allocatable: { cpu: '10', pods: '5' }, allocated: { pods: '2' } }, 3],
    [{ allocatable: { cpu: '1' }, allocated: { cpu: '2' } }, 0],
    [{ allocatable: { memory: '1Ti' } }, 0],
  ])('%j has room for %i', (resourceSummary, room) => {
    const result = planOf(cluster('ash', { status: { resourceSummary } }), deployment('web', 1), policy(DYNAMIC));
    expect(result.explain().clusters[0].room).toBe(room);
  });

  test('where it is not known, dynamic weights are equal', () => {
    expect(scaling([fleet, policy(DYNAMIC)], 6)).toEqual(['ash 2, birch 2, cedar 2']);
  });
});

describe('static weights', () => {
  test('4:3:2 scaled from 4 to 5 takes nothing away', () => {
    expect(scaling([fleet, policy(weights({ ash: 4, birch: 3, cedar: 2 }))], 4, 5)).toEqual([
      'ash 2, birch 1, cedar 1',
      'ash 2, birch 2, cedar 1',
    ]);
  });

  test('the largest matching rule counts, an unmatched cluster gets nothing, and with no match all are equal', () => {
    const placement = weights({ ash: 1, birch: 1 });
    placement.replicaScheduling.weightPreference.staticWeightList.push({
      targetCluster: { clusterNames: ['ash'] },
      weight: 2,
    });
    expect(scaling([fleet, policy(placement)], 6)).toEqual(['ash 4, birch 2']);
    expect(scaling([fleet, policy(weights({ elm: 5 }))], 3)).toEqual(['ash 1, birch 1, cedar 1']);
  });

  test('a million replicas and huge weights are divided exactly', () => {
    const placement = weights({ ash: 2 ** 52, birch: 2 ** 52 - 1, cedar: 1 });
    expect(scaling([fleet, policy(placement)], 999_999)).toEqual(['ash 500000, birch 499999']);
  });

  test('they follow a cluster that joins, and one that loses its label', () => {
    const hub = new Hub();
    const rest = [
      deployment('web', 6),
      policy({ ...EQUAL, clusterAffinity: { labelSelector: { matchLabels: { env: 'prod' } } } }),
    ];
    const [ash, birch, cedar] = ['ash', 'birch', 'cedar'].map((name) => cluster(name, { labels: { env: 'prod' } }));
    expect(hub.plan([ash, birch, ...rest]).where()).toBe('ash 3, birch 3');
    expect(hub.plan([ash, birch, cedar, ...rest]).where()).toBe('ash 2, birch 2, cedar 2');
    expect(hub.plan([ash, cluster('birch'), cedar, ...rest]).where()).toBe('ash 3, cedar 3');
  });
});

describe('ties', () => {
  test('the odd replica of ten apps falls on both clusters', () => {
    const { totals } = planOf(fleet.slice(0, 2), many(10, 3), policy(EQUAL));
    expect(Math.min(totals.ash, totals.birch)).toBeGreaterThan(10);
  });

  const equals = Array.from({ length: 10 }, (_, index) => cluster(`c${index}`, { region: `r${index % 2}`, cpu: 5000 }));
  test.each([
    ['static', policy(EQUAL)],
    ['dynamic', policy(DYNAMIC)],
    ['aggregated', policy(AGGREGATED)],
    ['maxGroups', policy({ spreadConstraints: [{ maxGroups: 1 }] })],
    ...['even', 'gang', 'cheapest'].map((assigner) => [assigner, policy({}, { assigner })]),
  ])('%s: 1,000 single replicas on 10 equal clusters give each about 100', (_, placing) => {
    const counts = Object.values(new Hub().plan([equals, many(1000, 1), placing]).totals);
    // Four standard deviations of a fair draw.
    expect(counts.filter((count) => Math.abs(count - 100) <= 38)).toHaveLength(10);
  });

  test('a replica that is placed wins its tie, whatever the hash says', () => {
    for (const home of ['ash', 'birch', 'cedar']) {
      const hub = new Hub();
      hub.plan([fleet, deployment('web', 1), policy(on(home))]);
      expect(hub.plan([fleet, deployment('web', 1), policy(EQUAL)]).where()).toBe(`${home} 1`);
    }
  });
});

describe('steady strategies', () => {
  test('dynamic weights move nothing until the count changes or a rebalancer asks, once', () => {
    const hub = new Hub();
    const where = (rooms, replicas, ...more) =>
      hub.plan([withRoom(rooms), deployment('web', replicas), policy(DYNAMIC), more]).where();
    expect(where({ ash: 20, birch: 10 }, 6)).toBe('ash 4, birch 2');
    expect(where({ ash: 14, birch: 32 }, 6)).toBe('ash 4, birch 2');
    expect(where({ ash: 14, birch: 32 }, 10)).toBe('ash 5, birch 5');
    expect(where({ ash: 14, birch: 32 }, 4)).toBe('ash 2, birch 2');
    expect(where({ ash: 10, birch: 30 }, 4, rebalancer('first'))).toBe('ash 1, birch 3');
    expect(where({ ash: 30, birch: 10 }, 4, rebalancer('first'))).toBe('ash 1, birch 3');
    expect(where({ ash: 30, birch: 10 }, 4, rebalancer('first'), rebalancer('second'))).toBe('ash 3, birch 1');
  });

  test('rescheduleTriggeredAt on the binding starts afresh too', () => {
    const hub = new Hub();
    const rest = [deployment('web', 4), policy(DYNAMIC)];
    hub.plan([withRoom({ ash: 10 }), ...rest]);
    hub.bindings[0].spec.rescheduleTriggeredAt = '2026-01-01T00:00:00Z';
    const result = hub.plan([withRoom({ ash: 10, birch: 30 }), ...rest]);
    expect([result.where(), result.binding().cause]).toEqual(['ash 1, birch 3', 'rebalanced']);
  });

  test('replicas on a cluster that no longer qualifies are dealt as added ones', () => {
    const hub = new Hub();
    const rest = [withRoom({ ash: 30, birch: 10, cedar: 20 }), deployment('web', 6)];
    expect(hub.plan([...rest, policy(DYNAMIC)]).where()).toBe('ash 3, birch 1, cedar 2');
    expect(hub.plan([...rest, policy({ ...DYNAMIC, ...on('birch', 'cedar') })]).where()).toBe('birch 2, cedar 4');
  });

  test('Aggregated takes the fewest clusters, and grows where it is', () => {
    const hub = new Hub();
    const where = (rooms, replicas) =>
      hub.plan([withRoom(rooms), deployment('web', replicas), policy(AGGREGATED)]).where();
    expect(where({ ash: 4, birch: 8, cedar: 2 }, 6)).toBe('birch 6');
    expect(where({ ash: 40, birch: 8, cedar: 2 }, 8)).toBe('birch 8');
    expect(where({ ash: 40, birch: 8, cedar: 2 }, 11)).toBe('ash 3, birch 8');
    expect(where({ ash: 40, birch: 8, cedar: 2 }, 7)).toBe('birch 7');
    expect(where({ ash: 40, birch: 8, cedar: 2 }, 51)).toBe('Unschedulable: birch 7');
  });
});

describe.each([
  ['static', EQUAL],
  ['dynamic', DYNAMIC],
])('%s', (_, placement) => {
  test('NoSchedule on a cluster in use keeps what it has', () => {
    const hub = new Hub();
    const [ash, birch] = withRoom({ ash: 20, birch: 20 });
    hub.plan([ash, birch, deployment('web', 4), policy(placement)]);
    const cordoned = { ...ash, spec: { taints: [{ key: 'full', effect: 'NoSchedule' }] } };
    expect(hub.plan([cordoned, birch, deployment('web', 8), policy(placement)]).where()).toBe('ash 2, birch 6');
  });

  test('scaled to 0, it stays where it was', () => {
    const objects = [withRoom({ ash: 20, birch: 20, cedar: 1 }), policy({ ...placement, ...on('ash', 'birch') })];
    expect(scaling(objects, 4, 0, 0, 2)).toEqual([
      'ash 2, birch 2',
      'ash 0, birch 0',
      'ash 0, birch 0',
      'ash 1, birch 1',
    ]);
  });
});

describe('ordered and overflow affinities', () => {
  test('the first term that holds everything wins, and is kept until it fails or a rebalance', () => {
    const hub = new Hub();
    const placing = policy({ ...DYNAMIC, clusterAffinities: [term('own', 'ash'), term('rented', 'birch')] });
    const place = (replicas, ...more) =>
      hub.plan([withRoom({ ash: 4, birch: 9 }), deployment('web', replicas), placing, more]);
    expect(place(4).where()).toBe('ash 4');
    expect(place(5).explain().affinities).toEqual([
      { name: 'own', failure: 'Too little room: it needs 5 replicas, and its clusters can hold 4.' },
      { name: 'rented' },
    ]);
    expect(place(3).where()).toBe('birch 3');
    expect(place(10).binding().message).toMatch(/^Affinity own: .* Affinity rented: /);
    expect(place(3, rebalancer('home')).where()).toBe('ash 3');
  });

  const tiers = [
    { ...term('own', 'ash'), overflowAffinities: [term('rented', 'birch', 'cedar'), term('spot', 'elm')] },
  ];
  const rooms = withRoom({ ash: 4, birch: 6, cedar: 3, elm: 50 });

  test('each tier fills before the next, and the last shrinks first', () => {
    expect(scaling([rooms, policy({ ...DYNAMIC, clusterAffinities: tiers })], 3, 7, 15, 10, 2)).toEqual([
      'ash 3',
      'ash 4, birch 2, cedar 1',
      'ash 4, birch 6, cedar 3, elm 2',
      'ash 4, birch 4, cedar 2',
      'ash 2',
    ]);
    expect(scaling([rooms, policy({ ...AGGREGATED, clusterAffinities: tiers })], 7)).toEqual(['ash 4, birch 3']);
  });

  test('static weights do not overflow', () => {
    expect(scaling([rooms, policy({ ...EQUAL, clusterAffinities: tiers })], 7)).toEqual(['ash 7']);
  });
});

describe('workload affinity', () => {
  const team = (count) =>
    many(count, 1).map((app) => ({ ...app, metadata: { ...app.metadata, labels: { team: 'a' } } }));
  const grouped = (kind, more) =>
    policy({ ...EQUAL, ...more, workloadAffinity: { [kind]: { groupByLabelKey: 'team' } } });

  test('a group stays together, and leaves a cluster together', () => {
    const hub = new Hub();
    const { totals } = hub.plan([fleet, team(8), grouped('affinity')]);
    expect(Object.values(totals)).toEqual([8]);
    const moved = hub.plan([
      fleet,
      team(8),
      grouped('affinity', { clusterAffinity: { exclude: Object.keys(totals) } }),
    ]);
    expect(Object.values(moved.totals)).toEqual([8]);
    expect(moved.totals).not.toEqual(totals);
  });

  test('rivals never share a cluster, and one that runs keeps its place against a new one', () => {
    const hub = new Hub();
    const [first, ...others] = team(4);
    expect(hub.plan([fleet, others, grouped('antiAffinity')]).totals).toEqual({ ash: 1, birch: 1, cedar: 1 });
    const result = hub.plan([fleet, first, others, grouped('antiAffinity')]);
    expect(result.plan.bindings.map(({ reason }) => reason)).toEqual(['NoClusterFit', 'Success', 'Success', 'Success']);
    expect(result.binding('app-00').message).toContain('anti-affinity group');
  });

  test('a workload without the label is in no group', () => {
    expect(planOf(fleet[0], many(3, 1), grouped('antiAffinity')).totals).toEqual({ ash: 3 });
  });
});

describe('the ledger', () => {
  const placedIn = ({ plan }) =>
    plan.bindings.filter(({ scheduled }) => scheduled).map(({ resource }) => resource.name);
  const names = (apps) => apps.map(({ metadata }) => metadata.name);

  test.each(['declared', 'reported'])('15 workloads and %s room for 10: 10 are placed, in every pass', (kind) => {
    const hub = new Hub();
    const ash = cluster('ash', { cpu: 10 });
    if (kind === 'reported') hub.clusters = [ash];
    for (let pass = 0; pass < 3; pass++) {
      expect(placedIn(hub.plan([ash, many(15, 1), policy(DYNAMIC)]))).toEqual(names(many(10, 1)));
    }
  });

  test('reported capacity includes what already runs', () => {
    const hub = new Hub();
    hub.clusters = withRoom({ ash: 10 });
    hub.plan([many(6, 1), policy(DYNAMIC)]);
    hub.report('ash', { resourceSummary: { allocatable: { cpu: 10 }, allocated: { cpu: 6 } } });
    expect(placedIn(hub.plan([many(15, 1), policy(DYNAMIC)]))).toHaveLength(10);
  });

  test('what runs comes first, then priority, then name', () => {
    const [running, urgent, ...plain] = ['zebra', 'yak', 'web-2', 'web'].map((name) => deployment(name, 1));
    const priorityClass = object(
      'scheduling.k8s.io/v1',
      'PriorityClass',
      'high',
      { value: 10 },
      { namespace: undefined },
    );
    const schedulePriority = { priorityClassSource: 'KubePriorityClass', priorityClassName: 'high' };
    const all = [
      running,
      urgent,
      ...plain,
      priorityClass,
      policy(DYNAMIC),
      policyFor(urgent, DYNAMIC, { schedulePriority }),
    ];
    const hub = new Hub();
    hub.plan([withRoom({ ash: 1 }), running, policy(DYNAMIC)]);
    expect([1, 2, 3].map((ash) => placedIn(hub.plan([withRoom({ ash }), all])))).toEqual([
      ['zebra'],
      ['yak', 'zebra'],
      ['web', 'yak', 'zebra'],
    ]);
  });

  test('room that a later workload frees is used in the same pass', () => {
    const hub = new Hub();
    const base = [withRoom({ ash: 5 }), policy(DYNAMIC)];
    hub.plan([...base, deployment('zebra', 5)]);
    expect(placedIn(hub.plan([...base, deployment('zebra', 2), deployment('ant', 3)]))).toEqual(['ant', 'zebra']);
  });

  test('it only caps, so a change to one workload moves no other', () => {
    const shares = (replicas) => {
      const result = planOf(
        withRoom({ ash: 300, birch: 170 }),
        deployment('ant', replicas),
        many(10, 7),
        policy(DYNAMIC),
      );
      return names(many(10, 7)).map((name) => result.where(name));
    };
    expect(shares(200)).toEqual(shares(1));
  });

  test('Duplicated takes room without asking, and warns when it is over', () => {
    const big = deployment('big', 5);
    const result = planOf(withRoom({ ash: 4, birch: 7 }), big, policyFor(big), deployment('web', 2), policy(DYNAMIC));
    expect([result.where('big'), result.where()]).toEqual(['ash 5, birch 5', 'birch 2']);
    expect(result.warnings).toEqual([expect.stringMatching(/^Cluster ash: over capacity.* cpu .*shop\/big/)]);
    expect(result.plan.clusters.map(({ load }) => load)).toEqual([1.25, 1]);
  });
});

describe('a cluster whose room is unknown', () => {
  const mixed = [...withRoom({ ash: 236, birch: 4 }), cluster('cedar')];
  const WARNING = expect.stringMatching(/^Cluster cedar: its room is not known.*\(Deployment shop\/web\)/);

  test('leaves the others their proportion, and is named in the same warning on every pass', () => {
    const objects = [deployment('web', 60), policy(DYNAMIC)];
    expect(planOf(mixed.slice(0, 2), objects).where()).toBe('ash 59, birch 1');
    const hub = new Hub();
    const [first, second] = [hub.plan([...mixed, ...objects]), hub.plan([...mixed, ...objects])];
    expect([first.where(), second.where()]).toEqual(['ash 59, birch 1', 'ash 59, birch 1']);
    expect(first.warnings).toEqual([WARNING]);
    expect(second.warnings).toEqual(first.warnings);
    expect(first.explain().clusters).toMatchObject([
      { weight: 236 },
      { weight: 4 },
      { weight: 0, why: expect.stringContaining('unknown room') },
    ]);
  });

  test.each([
    ['dynamic weights', DYNAMIC, ['ash 29', 'ash 89, birch 1', 'ash 236, birch 4, cedar 10']],
    ['Aggregated', AGGREGATED, ['ash 29', 'ash 90', 'ash 236, birch 4, cedar 10']],
  ])('gets only what the others cannot take as a workload grows by %s', (_, placement, expected) => {
    expect(scaling([...mixed, policy(placement)], 29, 90, 250)).toEqual(expected);
  });

  test('takes what earlier workloads leave no room for', () => {
    const result = planOf(withRoom({ ash: 4 }), cluster('cedar'), many(6, 1), policy(DYNAMIC));
    expect(result.totals).toEqual({ ash: 4, cedar: 2 });
    expect(result.warnings).toHaveLength(1);
  });

  test.each([
    [DYNAMIC, 'ash 59, birch 1, cedar 10'],
    [AGGREGATED, 'ash 60, cedar 10'],
  ])('keeps what it has on a rebalance', (placement, expected) => {
    const hub = new Hub();
    hub.plan([cluster('cedar'), deployment('web', 10), policy(placement)]);
    expect(hub.plan([...mixed, deployment('web', 70), policy(placement), rebalancer('now')]).where()).toBe(expected);
  });

  test('is chosen last under a spread constraint, and used when one needs it', () => {
    const within = (min, max) =>
      planOf(mixed, deployment('web', 61), policy({ ...DYNAMIC, ...spread(['cluster', min, max]) }));
    expect(within(1, 1).where()).toBe('ash 61');
    expect(within(3, 3).where()).toBe('ash 59, birch 1, cedar 1');
  });

  test('is no cause for a warning when no room is known, or when room is not the weight', () => {
    const blind = planOf(fleet, deployment('web', 60), policy(DYNAMIC));
    expect([blind.where(), blind.warnings]).toEqual(['ash 20, birch 20, cedar 20', []]);
    expect(planOf(mixed, deployment('web', 6), policy(EQUAL)).warnings).toEqual([]);
  });
});
