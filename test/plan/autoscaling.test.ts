import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { startAfter, startBy } from '../../src/api/freeze.ts';
import { autoscaler, budget, cron, DIVIDE, FEDERATED, federated, KINDS, numbersOf, WEB, web } from './scalers.ts';
import {
  AGGREGATED,
  aimedAt,
  cluster,
  clusters,
  EQUAL,
  from,
  Hub,
  karmada,
  on,
  planOf,
  policy,
  weights,
  withRoom,
} from './support.ts';

const FLEET = clusters('ash', 'birch', 'cedar');
const [HPA, PDB] = ['HorizontalPodAutoscaler', 'PodDisruptionBudget'];
const all = (placement) => policy(placement, { resourceSelectors: KINDS });
/** Apart from those about the kinds of `all` that a test does not use. */
const warningsOf = ({ warnings }) => warnings.filter((text) => !text.includes('matches no object'));
const sharesOf = (result, kind = HPA) =>
  result
    .binding('web', kind)
    .clusters.map(({ name }) => `${name} ${numbersOf(result.render(name, 'web', kind).manifest.spec)}`)
    .join(', ');
const countsOf = (result) => result.where('web', 'Deployment');

describe('a FederatedHPA', () => {
  test('becomes an autoscaler with its share on each cluster of its workload', () => {
    const metrics = [
      { type: 'Resource', resource: { name: 'cpu', target: { type: 'Utilization', averageUtilization: 60 } } },
    ];
    const result = planOf(FLEET, policy(weights({ ash: 2, birch: 1 })), web(6), federated(3, 30, { metrics }));
    expect(sharesOf(result)).toBe('ash 2-20, birch 1-10');
    expect(result.render('birch', 'web', HPA).manifest).toEqual({
      apiVersion: 'autoscaling/v2',
      kind: HPA,
      metadata: { name: 'web', namespace: 'shop', ...DIVIDE },
      spec: { scaleTargetRef: WEB, minReplicas: 1, maxReplicas: 10, metrics },
    });
    expect(result.binding('web', HPA).policy).toEqual({ kind: 'FederatedHPA', namespace: 'shop', name: 'web' });
    expect(result.warnings).toEqual([]);
    expect(result.explain('web', HPA)).toMatchObject({
      scaling: ['Divided as its workload is: 3 to 30 replicas in all'],
      clusters: [{ name: 'ash', divided: { minReplicas: 2, maxReplicas: 20 } }, { name: 'birch' }],
    });
  });

  test.each([
    [
      'no count starts at the minimum',
      EQUAL,
      undefined,
      [6, 12],
      'ash 2, birch 2, cedar 2',
      'ash 2-4, birch 2-4, cedar 2-4',
    ],
    ['a count above the maximum', EQUAL, 30, [3, 6], 'ash 2, birch 2, cedar 2', 'ash 1-2, birch 1-2, cedar 1-2'],
    [
      'weights finer than the count',
      weights({ ash: 3, birch: 2 }),
      2,
      [2, 20],
      'ash 1, birch 1',
      'ash 1-12, birch 1-8',
    ],
    ['Duplicated', {}, 2, [3, 12], 'ash 2, birch 2, cedar 2', 'ash 1-4, birch 1-4, cedar 1-4'],
    ['a workload at zero', on('ash'), 0, [2, 4], 'ash 0', 'ash 2-4'],
  ])('%s', (_name, placement, count, bounds, counts, shares) => {
    const result = planOf(FLEET, policy(placement), web(count), federated(...bounds));
    expect([countsOf(result), sharesOf(result), result.warnings]).toEqual([counts, shares, []]);
  });

  test('follows the replicas where a placement has no weights of its own', () => {
    const result = planOf(withRoom({ ash: 6, birch: 3, cedar: 1 }), policy(AGGREGATED), web(9), federated(3, 18));
    expect([countsOf(result), sharesOf(result)]).toEqual(['ash 6, birch 3', 'ash 2-12, birch 1-6']);
  });

  test('gives each cluster 1 where a bound is too small for all, and says so', () => {
    const result = planOf(FLEET, policy(), web(1), federated(1, 2));
    expect(sharesOf(result)).toBe('ash 1-1, birch 1-1, cedar 1-1');
    expect(result.warnings.toSorted()).toEqual([
      'FederatedHPA shop/web: its shares of maxReplicas add up to 3, not 2, since each of its 3 clusters needs at least 1.',
      'FederatedHPA shop/web: its shares of minReplicas add up to 3, not 1, since each of its 3 clusters needs at least 1.',
    ]);
  });

  test.each([
    [
      [federated(1, 5, { scaleTargetRef: { ...WEB, name: 'wbe' } })],
      /the Deployment wbe, is placed nowhere. Did you mean "?web/,
    ],
    [
      [federated(1, 5, {}, 'other'), autoscaler(1, 9)],
      /other: gets no autoscaler of its own, since HorizontalPodAutoscaler shop\/web scales/,
    ],
    [
      [federated(1, 5), federated(1, 7, {}, 'z')],
      /z: gets no autoscaler of its own, since FederatedHPA shop\/web scales/,
    ],
    [[federated(1, 5), autoscaler(1, 9, {}, { scaleTargetRef: { ...WEB, name: 'api' } })], /Rename one/],
  ])('warns where it cannot be carried out (%#)', (objects, message) => {
    expect(planOf(FLEET, all(on('ash')), web(2), objects).warnings.join('\n')).toMatch(message);
  });

  test("the root's scales each source by itself, and a source's own comes first", () => {
    const fleet = Object.entries({ ash: 'a', birch: 'a', cedar: 'b', dogwood: 'b' }).map(([name, env]) =>
      cluster(name, { labels: { env } }),
    );
    const hub = new Hub({ config: { sources: [aimedAt('a'), aimedAt('b')] } });
    const objects = [...fleet, policy(EQUAL), federated(2, 10), ...from('a', web(2)), ...from('b', web(4))];
    expect(sharesOf(hub.plan(objects))).toBe('ash 1-5, birch 1-5, cedar 1-5, dogwood 1-5');
    const result = hub.plan([...objects, ...from('b', federated(6, 40))]);
    expect([sharesOf(result), result.warnings]).toEqual(['ash 1-5, birch 1-5, cedar 3-20, dogwood 3-20', []]);
  });

  test("takes a cluster's overrides like any autoscaler", () => {
    const plaintext = [{ path: '/spec/behavior', operator: 'add', value: { scaleUp: { selectPolicy: 'Min' } } }];
    const overrideRules = [{ targetCluster: { clusterNames: ['birch'] }, overriders: { plaintext } }];
    const override = karmada('OverridePolicy', 'slow', { resourceSelectors: [KINDS[1]], overrideRules });
    const result = planOf(FLEET, policy(EQUAL), web(3), federated(3, 9), override);
    expect(result.render('birch', 'web', HPA).manifest.spec).toMatchObject({
      maxReplicas: 3,
      behavior: plaintext[0].value,
    });
  });
});

describe('a CronFederatedHPA', () => {
  const at = (time, ...objects) => {
    const hub = new Hub();
    hub.now = Date.parse(time);
    return hub.plan([...clusters('ash'), policy(EQUAL), ...objects]);
  };
  const office = cron({ '0 8 * * 1-5': 10, '0 18 * * 1-5': 2 });

  test.each([
    ['2026-01-05T07:59:59.999Z', 2, '2026-01-05T08:00:00Z'],
    ['2026-01-05T08:00:00Z', 10, '2026-01-05T18:00:00Z'],
    ['2026-01-05T13:00:00Z', 10, '2026-01-05T18:00:00Z'],
    ['2026-01-10T13:00:00Z', 2, '2026-01-12T08:00:00Z'],
  ])('at %s the last firing gives %i, whatever Git says, until %s', (time, count, next) => {
    const result = at(time, web(5), office);
    expect([result.where(), result.plan.replanAt]).toEqual([`ash ${count}`, Date.parse(next)]);
    expect(result.render('ash').manifest.spec.replicas).toBe(count);
  });

  test('says which rule set the count', () => {
    expect(at('2026-01-05T09:00:00Z', web(5), office).explain().scaling).toEqual([
      'The rule rule-0 of CronFederatedHPA shop/web set its count to 10 at 2026-01-05T08:00:00Z',
      'The next rule is rule-1, at 2026-01-05T18:00:00Z',
    ]);
  });

  test.each([
    // Dublin skips 01:00 to 02:00 on 29 March, and has that hour twice on 25 October.
    ['2026-03-29T00:59:00Z', 2],
    ['2026-03-29T01:31:00Z', 7],
    ['2026-07-01T00:29:00Z', 2],
    ['2026-07-01T00:30:00Z', 7],
    ['2026-10-25T00:29:00Z', 2],
    ['2026-10-25T00:31:00Z', 7],
    ['2026-10-25T01:10:00Z', 7],
  ])('at %s a rule for 01:30 in Dublin has left %i', (time, count) => {
    const rules = { '30 1 * * *': { targetReplicas: 7, timeZone: 'Europe/Dublin' }, '0 12 * * *': 2 };
    expect(at(time, web(5), cron(rules)).where()).toBe(`ash ${count}`);
  });

  test('the last firing is the one that was woken for, around any change of the clocks', () => {
    const times = fc.tuple(
      fc.constantFrom('2026-03-08', '2026-03-29', '2026-10-04', '2026-10-25', '2026-11-01'),
      fc.integer({ min: -900, max: 900 }),
    );
    const schedule = fc.constantFrom(
      '30 1 * * *',
      '0 2 * * *',
      '*/20 * * * *',
      '15,45 1-3 * * *',
      '@daily',
      '0 3 1 * 1',
    );
    const timezone = fc.constantFrom('Europe/Dublin', 'America/New_York', 'Australia/Lord_Howe', 'UTC');
    fc.assert(
      fc.property(times, fc.record({ schedule, timezone }), ([day, minutes], start) => {
        const now = Date.parse(day) + minutes * 60_000;
        const [last, next] = [startBy(start, now), startAfter(start, now)];
        expect([last <= now, startAfter(start, last), startBy(start, next)]).toEqual([true, next, next]);
      }),
      { seed: 18, numRuns: 300 },
    );
  });

  test("a suspended rule is left out, and with none left the count is Git's", () => {
    const off = { targetReplicas: 10, suspend: true };
    expect(at('2026-01-05T09:00:00Z', web(5), cron({ '0 8 * * *': off, '0 18 * * *': 2 })).where()).toBe('ash 2');
    const result = at('2026-01-05T09:00:00Z', web(5), cron({ '0 8 * * *': off }));
    expect([result.where(), result.plan.replanAt]).toEqual(['ash 5', undefined]);
  });

  test("each of a FederatedHPA's bounds follows the last rule that sets it", () => {
    const rules = {
      '0 8 * * *': { targetMinReplicas: 6, targetMaxReplicas: 20 },
      '0 12 * * *': { targetMinReplicas: 3 },
      '0 18 * * *': { targetMaxReplicas: 2 },
    };
    const on5th = (time) => at(`2026-01-05T${time}:00Z`, web(1), federated(1, 4), cron(rules, FEDERATED));
    expect(['09:00', '13:00', '19:00'].map((time) => sharesOf(on5th(time)))).toEqual([
      'ash 6-20',
      'ash 3-20',
      'ash 2-2',
    ]);
    expect(on5th('19:00').warnings).toEqual([expect.stringContaining('above maxReplicas, so both are 2 for now')]);
  });

  test.each([
    [[web(5), federated(1, 9), office], /has no effect, since FederatedHPA shop\/web owns the count/],
    [[web(5), cron({ '@daily': 1 }, { ...WEB, name: 'api' })], /the Deployment api, is placed nowhere/],
  ])('warns where it has no effect (%#)', (objects, message) => {
    const result = at('2026-01-05T09:00:00Z', ...objects);
    expect([countsOf(result), result.warnings]).toEqual(['ash 5', [expect.stringMatching(message)]]);
  });
});

describe('berth.dev/divide', () => {
  const TWO = weights({ ash: 2, birch: 1 });

  test.each([
    [TWO, 9, { minAvailable: 6 }, 'ash 4, birch 2', undefined],
    [TWO, 9, { maxUnavailable: 3 }, 'ash 2, birch 1', undefined],
    [TWO, 9, { minAvailable: '50%' }, 'ash 50%, birch 50%', undefined],
    [TWO, 9, { maxUnavailable: 1 }, 'ash 1, birch 1', /maxUnavailable add up to 2, not 1/],
    [TWO, 9, { minAvailable: 8 }, 'ash 5, birch 2', /minAvailable add up to 7, not 8, since each .* drain a node/],
    [TWO, 3, { minAvailable: '50%' }, 'ash 50%, birch 50%', /would block every node drain on birch/],
    [TWO, 9, { minAvailable: 9 }, 'ash 6, birch 3', undefined],
    [TWO, 9, { maxUnavailable: 0 }, 'ash 0, birch 0', undefined],
    [on('ash', 'birch'), 4, { minAvailable: 3 }, 'ash 3, birch 3', undefined],
  ])('a budget (%#)', (placement, count, spec, shares, message) => {
    const result = planOf(FLEET, all(placement), web(count), budget(spec, DIVIDE));
    expect([sharesOf(result, PDB), warningsOf(result)]).toEqual([
      shares,
      message ? [expect.stringMatching(message)] : [],
    ]);
  });

  test('an autoscaler, and a budget that counts on its minimum', () => {
    const result = planOf(FLEET, all(TWO), web(12), autoscaler(6, 30, DIVIDE), budget({ minAvailable: 5 }, DIVIDE));
    expect([sharesOf(result), sharesOf(result, PDB)]).toEqual(['ash 4-20, birch 2-10', 'ash 3, birch 1']);
  });

  test('goes only where the workload has a share, and stays there', () => {
    const hub = new Hub();
    const objects = [...withRoom({ ash: 9, birch: 1 }), all(AGGREGATED), web(4), autoscaler(2, 8, DIVIDE)];
    expect(sharesOf(hub.plan(objects))).toBe('ash 2-8');
    expect(hub.plan(objects).binding('web', HPA).cause).toBe('');
  });

  test.each([
    [autoscaler(2, 10), /copied whole to 2 clusters, so the fleet runs 4 to 20 replicas, not 2 to 10/],
    [budget({ minAvailable: 4 }), /would block every node drain on birch, where minAvailable: 4 spares none of 3 pods/],
    [budget({ maxUnavailable: 2 }), /4 pods may be down at once, not 2/],
  ])('without it a copy is whole, and the plan warns (%#)', (copied, message) => {
    const result = planOf(FLEET, all(TWO), web(9), copied);
    expect(result.render('birch', 'web', copied.kind).manifest).toEqual(copied);
    expect(warningsOf(result)).toEqual([expect.stringMatching(message)]);
    const meant = { ...copied, metadata: { ...copied.metadata, annotations: { 'berth.dev/divide': 'false' } } };
    expect(warningsOf(planOf(FLEET, all(TWO), web(9), meant))).toEqual([]);
    expect(warningsOf(planOf(FLEET, all({}), web(9), copied))).toEqual([]);
  });

  test("no divided budget blocks a drain unless Git's does", () => {
    const weight = fc.integer({ min: 1, max: 9 });
    fc.assert(
      fc.property(
        fc.record({ ash: weight, birch: weight, cedar: weight }),
        fc.integer({ min: 1, max: 30 }),
        fc.nat(30),
        (byName, count, minAvailable) => {
          const result = planOf(FLEET, all(weights(byName)), web(count), budget({ minAvailable }, DIVIDE));
          const spare = result
            .binding('web', 'Deployment')
            .clusters.map(
              ({ name, replicas }) => replicas - result.render(name, 'web', PDB).manifest.spec.minAvailable,
            );
          if (minAvailable < count) expect(Math.min(...spare)).toBeGreaterThan(0);
          expect(count - spare.reduce((a, b) => a + b)).toBe(
            minAvailable < count ? Math.min(minAvailable, count - spare.length) : minAvailable,
          );
        },
      ),
      { seed: 18, numRuns: 200 },
    );
  });
});
