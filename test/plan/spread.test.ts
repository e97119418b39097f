import { describe, expect, test } from 'vitest';
import {
  AGGREGATED,
  cluster,
  clusters,
  DYNAMIC,
  deployment,
  EQUAL,
  Hub,
  planOf,
  policy,
  scaling,
  spread,
  weights,
  withRoom,
} from './support.ts';

const fleet = clusters('ash', 'birch', 'cedar');

test('weights 9:1 on exactly two clusters give 2/1, and one replica is unschedulable', () => {
  const placing = policy({ ...weights({ ash: 9, birch: 1 }), ...spread(['cluster', 2, 2]) });
  expect(scaling([fleet, placing], 3)).toEqual(['ash 2, birch 1']);
  expect(planOf(fleet, placing, deployment('web', 1)).binding()).toMatchObject({
    reason: 'Unschedulable',
    message: 'The spread by cluster (minGroups 2, maxGroups 2) cannot be met with 1 replica.',
  });
});

test('no maxGroups means no upper bound', () => {
  expect(scaling([fleet, policy(spread(['cluster', 2]))], 1)).toEqual(['ash 1, birch 1, cedar 1']);
});

test('two zones and two clusters take the only cluster of the second zone', () => {
  const zoned = [
    ['ash', 'z1', 9],
    ['birch', 'z1', 8],
    ['cedar', 'z2', 1],
  ].map(([name, zone, cpu]) => cluster(name, { zone, cpu }));
  expect(scaling([zoned, policy(spread(['zone', 2, 2], ['cluster', 2, 2]))], 1)).toEqual(['ash 1, cedar 1']);
});

test('a cluster counts for each of its zones, and one with none is left out', () => {
  const result = planOf(
    cluster('ash', { zones: ['z1', 'z2'] }),
    fleet[1],
    deployment('web', 1),
    policy(spread(['zone', 2])),
  );
  expect(result.where()).toBe('ash 1');
  expect(result.explain().clusters[1]).toMatchObject({
    rejectedBy: 'spreadConstraints',
    why: 'has no zone to spread by',
  });
});

test('under maxGroups, holders come first, and the last of them gives way to a roomier cluster', () => {
  const hub = new Hub();
  const placing = policy({ ...DYNAMIC, ...spread(['cluster', 1, 2]) });
  const where = (rooms, replicas) => hub.plan([withRoom(rooms), deployment('web', replicas), placing]).where();
  expect(where({ ash: 6, birch: 3, cedar: 2 }, 3)).toBe('ash 2, birch 1');
  expect(where({ ash: 6, birch: 3, cedar: 90 }, 9)).toBe('ash 6, birch 3');
  expect(where({ ash: 6, birch: 3, cedar: 90 }, 10)).toBe('ash 6, cedar 4');
});

describe('1,000 clusters in 30 regions', () => {
  const wide = Array.from({ length: 1000 }, (_, index) => {
    const region = `r${index % 30}`;
    const facts = { region, zone: `${region}-${index % 7}`, provider: `p${index % 4}`, cpu: 1 + ((index * 7919) % 97) };
    return cluster(`c${index}`, facts);
  });
  const byName = new Map(wide.map((each) => [each.metadata.name, each]));
  const cpuOf = ({ status }) => status.resourceSummary.allocatable.cpu;
  const place = (placement, replicas, rules) =>
    planOf(wide, deployment('web', replicas), policy({ ...placement, ...spread(...rules) })).binding();

  test.each([
    [
      EQUAL,
      30,
      [
        ['region', 30],
        ['provider', 4],
      ],
    ],
    [
      DYNAMIC,
      900,
      [
        ['region', 10, 15],
        ['zone', 20, 25],
        ['cluster', 20, 30],
      ],
    ],
    [
      AGGREGATED,
      500,
      [
        ['region', 5, 5],
        ['provider', 1, 1],
        ['zone', 12],
      ],
    ],
    [
      {},
      1,
      [
        ['region', 15, 15],
        ['provider', 2, 2],
        ['cluster', 15, 15],
      ],
    ],
  ])('case %# is solved', (placement, replicas, rules) => {
    const { clusters, message } = place(placement, replicas, rules);
    expect(message).toBe('');
    for (const [by, min, max = Infinity] of rules) {
      const { size } = new Set(clusters.map(({ name }) => (by === 'cluster' ? name : byName.get(name).spec[by])));
      expect(size >= min && size <= max).toBe(true);
    }
  });

  test('the one best choice of 2 regions and 6 clusters is found, and one replica more is known to be impossible', () => {
    const rooms = Array.from({ length: 30 }, (_, at) => wide.filter(({ spec }) => spec.region === `r${at}`).map(cpuOf));
    const bestSix = (list) =>
      list
        .sort((a, b) => b - a)
        .slice(0, 6)
        .reduce((a, b) => a + b);
    const most = Math.max(...rooms.flatMap((one, at) => rooms.slice(0, at).map((two) => bestSix([...one, ...two]))));
    const rules = [
      ['region', 1, 2],
      ['cluster', 1, 6],
    ];
    expect(place(DYNAMIC, most, rules).message).toBe('');
    expect(place(DYNAMIC, most + 1, rules).message).toMatch(/^No set of clusters meets/);
  });

  test('constraints that contradict each other are refused without a search', () => {
    expect(
      place(EQUAL, 100, [
        ['region', 20],
        ['zone', 1, 19],
      ]).message,
    ).toMatch(/^No set of clusters meets/);
    expect(
      place(EQUAL, 100, [
        ['region', 1, 10],
        ['zone', 71],
      ]).message,
    ).toMatch(/^No set of clusters meets/);
  });
});

test('a search that reaches its bound says so', () => {
  // Each triangle of zones takes two clusters to cover, which the search can only find out by trying.
  const triangles = Array.from({ length: 14 * 3 }, (_, index) => {
    const zone = (step) => `z${Math.floor(index / 3)}-${(index + step) % 3}`;
    return cluster(`c${index}`, { zones: [zone(0), zone(1)] });
  });
  const { message } = planOf(
    triangles,
    deployment('web', 1),
    policy(spread(['zone', 42], ['cluster', 1, 27])),
  ).binding();
  expect(message).toMatch(/reached its bound of \d+ steps. A placement may exist/);
});
