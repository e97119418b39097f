import fc from 'fast-check';
import { expect, test } from 'vitest';
import { webster } from '../../src/plan/assign/webster.ts';
import { plan } from '../../src/plan/planner.ts';
import { runs } from '../source/support.ts';
import { job, service, together, workload } from './apps.ts';
import {
  AGGREGATED,
  cluster,
  configMap,
  DYNAMIC,
  deployment,
  EQUAL,
  Hub,
  karmada,
  planOf,
  policy,
  spread,
  term,
  weights,
} from './support.ts';

const NAMES = ['ash', 'birch', 'cedar', 'elm', 'fir', 'oak', 'pine'];
const int = (min, max) => fc.integer({ min, max });
const sometimes = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 6 });
const seldom = (arbitrary) => fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, arbitrary);
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

const facts = fc.record({
  provider: sometimes(fc.constantFrom('aws', 'gcp')),
  region: sometimes(fc.constantFrom('r1', 'r2', 'r3')),
  zones: fc.subarray(['z1', 'z2', 'z3', 'z4'], { maxLength: 2 }),
  rack: sometimes(fc.constantFrom('a', 'b', 'c')),
  cost: int(1, 3),
  cpu: int(0, 9),
  weight: int(1, 9),
});
const fleets = fc
  .array(facts, { minLength: 2, maxLength: NAMES.length, size: 'max' })
  .map((all) => all.map((each, index) => ({ ...each, name: NAMES[index] })));

function clusterOf({ name, provider, region, zones, rack, cost, cpu, taints }) {
  const labels = { 'berth.dev/cost': `${cost}`, ...(rack && { rack }) };
  return cluster(name, { provider, region, zones, cpu, labels, taints });
}

const constraints = (minLength, maxLength) =>
  fc.uniqueArray(
    fc
      .tuple(fc.constantFrom('cluster', 'zone', 'region', 'provider', 'rack'), int(1, 3), sometimes(int(0, 2)))
      .map(([by, min, slack]) => [by, min, slack === undefined ? undefined : min + slack]),
    { selector: ([by]) => by, minLength, maxLength },
  );

const STRATEGIES = {
  duplicated: { placement: () => ({}) },
  static: { placement: (fleet) => weights(Object.fromEntries(fleet.map(({ name, weight }) => [name, weight]))) },
  dynamic: { placement: () => DYNAMIC, withinRoom: true },
  aggregated: { placement: () => AGGREGATED, withinRoom: true },
  even: { placement: () => EQUAL, assigner: 'even', withinRoom: true },
  gang: { placement: () => EQUAL, assigner: 'gang', withinRoom: true },
  cheapest: { placement: () => EQUAL, assigner: 'cheapest', withinRoom: true },
};

function groupsOf(member, by) {
  return by === 'zone' ? member.zones : [member[by === 'cluster' ? 'name' : by]].filter(Boolean);
}

function meets(members, rules) {
  return rules.every(([by, min, max = Infinity]) => {
    const groups = members.map((member) => groupsOf(member, by));
    const count = new Set(groups.flat()).size;
    return groups.every(({ length }) => length > 0) && count >= min && count <= max;
  });
}

/** Tries every set of clusters that could end up with work. */
function placementExists(fleet, rules, strategy, replicas) {
  const subsets = fleet.reduce((sets, member) => sets.flatMap((set) => [set, [...set, member]]), [[]]);
  return subsets.some((set) => {
    if (!meets(set, rules)) return false;
    if (strategy === 'duplicated') return true;
    if (set.length > (strategy === 'gang' ? 1 : replicas)) return false;
    const rooms = set.map(({ cpu }) => cpu);
    return !STRATEGIES[strategy].withinRoom || (!rooms.includes(0) && sum(rooms) >= replicas);
  });
}

test.each(Object.keys(STRATEGIES))('%s: spread holds, and is found whenever brute force finds it', (strategy) => {
  const { placement, assigner, withinRoom } = STRATEGIES[strategy];
  const outcomes = new Set();
  const check = (fleet, earlierRules, rules, earlierReplicas, replicas) => {
    const hub = new Hub();
    const place = (count, wanted) =>
      hub.plan([
        fleet.map(clusterOf),
        deployment('web', count),
        policy({ ...placement(fleet), ...spread(...wanted) }, { assigner }),
      ]);
    if (earlierReplicas !== undefined) place(earlierReplicas, earlierRules);
    const { scheduled, clusters, message } = place(replicas, rules).binding();
    outcomes.add(scheduled);
    expect(scheduled, message).toBe(placementExists(fleet, rules, strategy, replicas));
    if (!scheduled) return;
    const members = clusters.map(({ name }) => fleet.find((member) => member.name === name));
    const shares = clusters.map((target) => target.replicas);
    expect(meets(members, rules)).toBe(true);
    expect(sum(shares)).toBe(strategy === 'duplicated' ? replicas * shares.length : replicas);
    expect(shares.every((share, at) => share > 0 && (!withinRoom || share <= members[at].cpu))).toBe(true);
    expect(place(replicas, rules).binding().clusters).toEqual(clusters);
  };
  const history = fc.option(int(0, 12), { nil: undefined, freq: 2 });
  fc.assert(fc.property(fleets, constraints(0, 1), constraints(1, 3), history, int(1, 12), check), runs(200));
  expect(outcomes.size).toBe(2);
});

test("Webster's method with its jump ahead gives what dealing one at a time gives", () => {
  const seat = fc.record({ weight: int(0, 50), least: int(0, 3), more: seldom(int(0, 60)), current: int(0, 30) });
  const check = (raw, extra) => {
    const seats = raw.map((each, tie) => ({ ...each, most: each.least + (each.more ?? Infinity), score: 0, tie }));
    const dealt = seats.map(({ least }) => least);
    const total = sum(dealt) + extra;
    const rank = ({ tie: at, weight, current }) => [-weight / (2 * dealt[at] + 1), dealt[at], dealt[at] >= current, at];
    const before = (a, b) => rank(a).reduce((order, value, at) => order || value - rank(b)[at], 0);
    for (let left = extra; left > 0; left--) {
      const [next] = seats.filter(({ weight, most, tie }) => weight > 0 && dealt[tie] < most).sort(before);
      if (next) dealt[next.tie]++;
    }
    expect(webster(total, seats)).toEqual(dealt);
  };
  fc.assert(fc.property(fc.array(seat, { minLength: 1, maxLength: 6 }), int(0, 150), check), runs(200));
});

test.each(['static', 'dynamic', 'even'])('%s: one more replica never shrinks a share', (strategy) => {
  const { placement, assigner } = STRATEGIES[strategy];
  const check = (fleet, replicas, remembers) => {
    const hub = new Hub();
    const rest = [
      fleet.map((each) => clusterOf({ ...each, cpu: each.cpu + 15 })),
      policy(placement(fleet), { assigner }),
    ];
    const before = hub.plan([...rest, deployment('web', replicas)]).totals;
    const after = (remembers ? hub : new Hub()).plan([...rest, deployment('web', replicas + 1)]).totals;
    expect(sum(Object.values(after))).toBe(replicas + 1);
    for (const name in before) expect(after[name]).toBeGreaterThanOrEqual(before[name]);
  };
  fc.assert(fc.property(fleets, int(1, 29), fc.boolean(), check), runs(100));
});

const someNames = fc.subarray(NAMES, { minLength: 2 });
const workloads = fc.record({
  strategy: fc.constantFrom(...Object.keys(STRATEGIES)),
  replicas: int(0, 8),
  rules: seldom(constraints(1, 2)),
  terms: seldom(fc.tuple(someNames, someNames, fc.boolean())),
  group: seldom(fc.constantFrom('affinity', 'antiAffinity')),
  urgent: fc.boolean(),
  isJob: seldom(fc.constant(true)),
  ownPolicy: seldom(constraints(1, 1)),
  tolerationSeconds: seldom(int(1, 100)),
});
const edits = fc.oneof(
  fc.record({ workload: int(0, 4), replicas: int(0, 8) }),
  fc.record({ workload: int(0, 4), replacement: workloads }),
  fc.record({ member: int(0, 6), replacement: facts }),
  fc.record({ member: int(0, 6), effect: fc.constantFrom('NoSchedule', 'NoExecute', undefined) }),
  fc.record({ member: int(0, 6), ready: fc.boolean() }),
  fc.record({ seconds: int(1, 100) }),
  fc.record({ overridden: someNames }),
);
const stories = fc.record({
  fleet: fleets,
  apps: fc.array(workloads, { minLength: 2, maxLength: 5 }),
  reported: fc.boolean(),
  steps: fc.array(edits, { minLength: 2, maxLength: 5 }),
});

function appObjects(
  { strategy, replicas, rules = [], terms, group, urgent, tolerationSeconds, isJob, ownPolicy },
  index,
  fleet,
) {
  const pod = { volumes: [{ name: 'settings', configMap: { name: 'settings' } }] };
  const name = `app-${index}`;
  const app = workload(name, { replicas, pod, labels: { team: 'red' } });
  const front = service(name, name, { labels: { team: 'red' } });
  const batch = isJob ? [job({ parallelism: replicas, completions: 3 }, name)] : [];
  const [first, second] = terms ? [term('first', ...terms[0]), term('second', ...terms[1])] : [];
  const placement = {
    ...STRATEGIES[strategy].placement(fleet),
    ...spread(...rules),
    clusterAffinities: terms && (terms[2] ? [{ ...first, overflowAffinities: [second] }] : [first, second]),
    workloadAffinity: group && { [group]: { groupByLabelKey: 'team' } },
    clusterTolerations: tolerationSeconds && [{ operator: 'Exists', effect: 'NoExecute', tolerationSeconds }],
  };
  const priority = { priorityClassSource: 'KubePriorityClass', priorityClassName: 'system-cluster-critical' };
  const spec = { assigner: STRATEGIES[strategy].assigner, propagateDeps: true };
  const placed = (objects) =>
    together(objects, placement, { ...spec, schedulePriority: urgent ? priority : undefined });
  if (!ownPolicy) return placed([app, front, ...batch]);
  const own = { ...spread(...ownPolicy), clusterAffinities: terms && [second, first] };
  return [...placed([app, ...batch]), ...together([front], own)];
}

/** Makes one edit after another, and yields the objects before each plan. Unchanged ones stay the same objects. */
function* play({ fleet, apps, reported, steps }, hub) {
  const members = fleet.map(clusterOf);
  const specs = [...apps];
  const objects = apps.map((app, index) => appObjects(app, index, fleet));
  const fixtures = [
    configMap('settings'),
    karmada('ClusterTaintPolicy', 'outage', {
      addOnConditions: [{ conditionType: 'Ready', operator: 'In', statusValues: ['False'] }],
      removeOnConditions: [{ conditionType: 'Ready', operator: 'In', statusValues: ['True'] }],
      taints: [{ key: 'outage', effect: 'NoExecute' }],
    }),
  ];
  if (reported) hub.clusters = structuredClone(members);
  for (const step of [{}, ...steps]) {
    const [app, at] = [step.workload % apps.length, step.member % fleet.length];
    if ('workload' in step) {
      specs[app] = step.replacement ?? { ...specs[app], replicas: step.replicas };
      objects[app] = appObjects(specs[app], app, fleet);
    } else if ('ready' in step) hub.setReady(step.ready, NAMES[at]);
    else if ('member' in step) {
      const taints = step.effect && [{ key: 'drain', effect: step.effect }];
      members[at] = clusterOf({ ...fleet[at], ...step.replacement, taints });
    } else if (step.overridden) {
      const overriders = { labelsOverrider: [{ operator: 'add', value: { marked: 'yes' } }] };
      fixtures[2] = karmada('OverridePolicy', 'mark', { targetCluster: { clusterNames: step.overridden }, overriders });
    }
    hub.wait(step.seconds ?? 0);
    yield [...members, ...objects.flat(), ...fixtures];
  }
}

const whole = (planned) => ({
  ...planned,
  render: planned.bindings.map((binding) => binding.clusters.map(({ name }) => planned.render(binding, name))),
});

test("planning again from a plan's own result changes nothing", () => {
  const check = (story) => {
    const hub = new Hub();
    for (const objects of play(story, hub)) {
      const stored = () => [hub.bindings, hub.clusters];
      hub.plan(objects);
      const once = stored();
      hub.plan(objects);
      expect(stored()).toEqual(once);
    }
  };
  fc.assert(fc.property(stories, check), runs(120));
});

test('a planner that remembers, a new one, and one that gets its input in another order all agree', () => {
  const check = (story, seed) => {
    const hub = new Hub({ restarts: false });
    const shuffled = (list) =>
      fc.sample(fc.shuffledSubarray(list, { minLength: list.length }), { seed, numRuns: 1 })[0];
    for (const objects of play(story, hub)) {
      for (let pass = 0; pass < 2; pass++) {
        const live = { clusters: shuffled(hub.clusters), bindings: shuffled(hub.bindings) };
        const cold = plan(hub.snapshot(shuffled(objects), { live }));
        expect(JSON.stringify(whole(hub.plan(objects).plan))).toBe(JSON.stringify(whole(cold)));
      }
    }
  };
  fc.assert(fc.property(stories, fc.integer(), check), runs(60));
});

test('strategies that look at room never give away more than there is', () => {
  const careful = Object.keys(STRATEGIES).filter((name) => STRATEGIES[name].withinRoom);
  const check = (fleet, apps) => {
    const objects = apps.flatMap((app, at) => appObjects({ ...app, strategy: careful[app.replicas % 5] }, at, fleet));
    const { totals } = planOf(fleet.map(clusterOf), objects);
    for (const { name, cpu } of fleet) expect(totals[name] ?? 0).toBeLessThanOrEqual(cpu);
  };
  fc.assert(fc.property(fleets, fc.array(workloads, { minLength: 3 }), check), runs(100));
});
