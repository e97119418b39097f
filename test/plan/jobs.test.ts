import { describe, expect, test } from 'vitest';
import { timestamp } from '../../src/api/object.ts';
import { MEMORY_ANNOTATION } from '../../src/api/stored.ts';
import { job, together } from './apps.ts';
import { HUBS, KarmadaHub } from './karmada-hub.ts';
import { cluster, clusters, DYNAMIC, EQUAL, Hub, on, spread, term, weights, withRoom } from './support.ts';

const two = clusters('ash', 'birch');
const three = clusters('ash', 'birch', 'cedar');
const drained = [cluster('ash', { taints: [{ key: 'drain', effect: 'NoExecute' }] }), ...three.slice(1)];
const batch = job({ parallelism: 4, completions: 12 });
const sized = (parallelism) => job({ parallelism, completions: 12 });

/** Such as `ash 2/6`: the parallelism and the completions that each cluster is sent. */
const parts = (result) =>
  result.binding().clusters.map(({ name }) => {
    const { parallelism, completions } = result.render(name).manifest.spec;
    return `${name} ${parallelism}/${completions}`;
  });

/** As a version that did not record divisions left them. */
function forget(hub) {
  for (const { metadata } of hub.bindings) delete metadata.annotations[MEMORY_ANNOTATION];
}

describe.each(HUBS)('planning %s', (_, Kind) => {
  test.each([
    ['a cluster joins', three, EQUAL],
    ['its weights change', three, weights({ ash: 1, birch: 3, cedar: 9 })],
    ['room appears elsewhere', withRoom({ ash: 0, birch: 0, cedar: 99 }), DYNAMIC],
    ['its policy stops dividing', three, {}],
    ['its policy names other clusters', three, { ...EQUAL, ...on('cedar') }],
    ['a cluster is drained', drained, EQUAL],
  ])('a divided Job stays as it is when %s, even on a rebalance', (_, fleet, placement) => {
    for (const recorded of [true, false]) {
      const hub = new Kind();
      const { key } = hub.plan([two, together([batch], EQUAL)]).binding();
      if (!recorded) {
        forget(hub);
        hub.plan([three, together([batch], EQUAL)]);
      }
      const result = hub.plan([fleet, together([batch], placement)], { rebalance: new Set([key]) });
      expect(result.where()).toBe('ash 2, birch 2');
      if (Kind === Hub) expect(parts(result)).toEqual(['ash 2/6', 'birch 2/6']);
    }
  });

  test.each([
    ['maxGroups', spread(['cluster', 1, 1])],
    ['a fallback term', { clusterAffinities: [term('first', 'ash'), term('second', 'birch')] }],
  ])('a Job on a cluster that %s picked does not run again when that is drained or removed', (_, placement) => {
    const hub = new Kind();
    const objects = together([batch], placement);
    expect(hub.plan([clusters('ash'), objects]).where()).toBe('ash 4');
    const kept = hub.plan([drained, objects]);
    expect(kept.where()).toBe('ash 4');
    expect(kept.warnings).toEqual([expect.stringContaining('stays on ash, which has the taint drain:NoExecute')]);
    for (const fleet of [three.slice(1), three.slice(1), three]) {
      const result = hub.plan([fleet, objects]);
      expect(result.where()).toBe('');
      expect(result.warnings).toContainEqual(expect.stringContaining('has left ash, and that part is not run again'));
    }
  });

  test('a Job that is copied to every cluster goes to one that joins', () => {
    const hub = new Kind();
    hub.plan([two, together([batch], {})]);
    expect(hub.plan([three, together([batch], {})]).where()).toBe('ash 4, birch 4, cedar 4');
  });

  test.each([
    ['it is Indexed', { completions: 8, completionMode: 'Indexed' }],
    ['it has no completions', {}],
    ['its successPolicy', { completions: 8, successPolicy: { rules: [] } }],
    ['its backoffLimitPerIndex', { completions: 8, backoffLimitPerIndex: 0 }],
    ['it has too few completions', { completions: 1 }],
  ])('a Job goes whole to its heaviest cluster when %s', (why, spec) => {
    const hub = new Kind();
    const whole = job({ parallelism: 6, ...spec });
    const objects = together([whole], { ...weights({ ash: 2, birch: 3, cedar: 1 }), ...spread(['cluster', 2]) });
    for (const result of [hub.plan([three, objects]), hub.plan([three, objects])]) {
      expect(result.where()).toBe('birch 6');
      expect(result.warnings).toEqual([expect.stringContaining(`Job shop/web: is not divided, because ${why}`)]);
      if (Kind === Hub) expect(result.render('birch').manifest.spec).toEqual(whole.spec);
    }
  });

  test('one that fits no single cluster says why it needs to', () => {
    const result = new Kind().plan([withRoom({ ash: 3, birch: 3 }), together([job({ parallelism: 4 })], DYNAMIC)]);
    expect(result.binding()).toMatchObject({ scheduled: false, message: expect.stringMatching(/^It is not divided/) });
  });

  test('an Indexed Job that was delivered divided stays so', () => {
    const hub = new Kind();
    hub.plan([two, together([batch], EQUAL)]);
    forget(hub);
    const result = hub.plan([three, together([job({ ...batch.spec, completionMode: 'Indexed' })], EQUAL)]);
    expect(result.where()).toBe('ash 2, birch 2');
    expect(result.warnings).toEqual([
      expect.stringContaining('stays divided as it was delivered, though it is Indexed'),
    ]);
  });
});

test("a changed parallelism is dealt again, and no cluster's completions change", () => {
  const hub = new Hub();
  const at = (parallelism) => hub.plan([two, together([sized(parallelism)], weights({ ash: 2, birch: 1 }))]);
  expect([3, 4, 0, 2, 3].map((count) => parts(at(count)).join())).toEqual([
    'ash 2/8,birch 1/4',
    'ash 3/8,birch 1/4',
    'ash 0/8,birch 0/4',
    'ash 1/8,birch 1/4',
    'ash 2/8,birch 1/4',
  ]);
  const starved = at(1);
  expect(parts(starved)).toEqual(['ash 1/8', 'birch 1/4']);
  expect(starved.warnings).toEqual([expect.stringContaining('has a parallelism of 2, since each of its clusters')]);
});

test('Karmada works out completions from the shares, so these change only in proportion, and none is dropped', () => {
  const hub = new KarmadaHub();
  const at = (parallelism, fleet = two) =>
    hub.plan([fleet, together([sized(parallelism)], weights({ ash: 2, birch: 1 }))]);
  expect([3, 6].map((count) => at(count).where())).toEqual(['ash 2, birch 1', 'ash 4, birch 2']);
  const kept = at(4);
  expect(kept.where()).toBe('ash 4, birch 2');
  expect(kept.warnings).toEqual([expect.stringContaining('keeps a parallelism of 6')]);
  expect(at(6, three.slice(1)).where()).toBe('ash 4, birch 2');
});

test("a removed cluster's part goes with it, and the others keep theirs", () => {
  const hub = new Hub();
  hub.plan([two, together([batch], EQUAL)]);
  const result = hub.plan([three.slice(1), together([batch], EQUAL)]);
  expect(parts(result)).toEqual(['birch 2/6']);
  expect(result.binding().departures).toMatchObject([{ cluster: 'ash', reason: 'ClusterRemoved' }]);
  expect(parts(hub.plan([three, together([batch], EQUAL)]))).toEqual(['birch 2/6']);
});

test('a copy whose removal is taken back in time is kept, and one on a renamed cluster keeps its part', () => {
  const hub = new Hub();
  const objects = together([sized(3)], weights({ ash: 2, birch: 1 }));
  hub.plan([two, objects]);
  const rewrite = (spec) => {
    hub.bindings = hub.bindings.map((binding) => ({ ...binding, spec: { ...binding.spec, ...spec } }));
  };
  rewrite({ clusters: [], gracefulEvictionTasks: ['ash', 'birch'].map((fromCluster) => ({ fromCluster })) });
  expect(parts(hub.plan([two, objects]))).toEqual(['ash 2/8', 'birch 1/4']);
  rewrite({
    clusters: [
      { name: 'birch', replicas: 1 },
      { name: 'cedar', replicas: 2 },
    ],
  });
  expect(parts(hub.plan([three.slice(1), objects]))).toEqual(['birch 1/4', 'cedar 2/8']);
});

test('completions stay divided while its policy cannot be followed', () => {
  const hub = new Hub();
  hub.plan([two, together([batch], EQUAL)]);
  const result = hub.plan([two, together([batch], {}, { assigner: 'missing' })]);
  expect([result.binding().reason, ...parts(result)]).toEqual(['SchedulerError', 'ash 2/6', 'birch 2/6']);
});

test('a declared failover moves a Job that is unhealthy on its only cluster', () => {
  const hub = new Hub();
  const failover = { application: { decisionConditions: { tolerationSeconds: 60 } } };
  const objects = together([batch], spread(['cluster', 1, 1]), { failover });
  hub.plan([clusters('ash'), objects]);
  const copy = { clusterName: 'ash', health: 'Unhealthy', status: { unhealthySince: timestamp(hub.now) } };
  const fail = () => {
    hub.bindings = hub.bindings.map((binding) => ({ ...binding, status: { aggregatedStatus: [copy] } }));
    return hub.plan([two, objects]);
  };
  expect(fail().plan).toMatchObject({ replanAt: hub.now + 60_000, bindings: [{ clusters: [{ name: 'ash' }] }] });
  hub.wait(60);
  expect(parts(fail())).toEqual(['birch 4/12']);
  expect(parts(hub.plan([two, objects]))).toEqual(['birch 4/12']);
});
