import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { timestamp } from '../../src/api/object.ts';
import { withValue } from '../../src/api/values.ts';
import { decide } from '../../src/decide/decide.ts';
import { Redactor } from '../../src/lib/redact.ts';
import { compare } from '../../src/preview/comparison.ts';
import { decideOn, settled, storedFrom } from '../../src/preview/settled.ts';
import { simulate } from '../../src/preview/simulation.ts';
import {
  autoscaler,
  budget,
  cron,
  DIVIDE,
  FEDERATED,
  federated,
  KINDS,
  numbersOf,
  scaledObject,
  web,
} from '../plan/scalers.ts';
import { clusters, EQUAL, on, policy, weights, withRoom } from '../plan/support.ts';
import { manualClock, START } from '../support/clock.ts';
import { repositoryOf, rig } from './rig.ts';
import { careful, MINUTE, rolloutFleet } from './rollout-fleet.ts';

const NAMES = ['ash', 'birch', 'cedar'];
const FLEET = clusters(...NAMES);
const HPA = 'shop/web/HorizontalPodAutoscaler/autoscaling';
const all = (placement) => policy(placement, { resourceSelectors: KINDS });
const sum = (values) => values.reduce((a, b) => a + b, 0);
const sharesIn = (running, key = HPA) =>
  [...running]
    .filter(([id]) => id.endsWith(key))
    .sort()
    .map(([, { manifest }]) => numbersOf(manifest.spec))
    .join(' ');

/**
 * The rig, with a stand-in for each member's autoscaler: it runs what `load` asks for, within its bounds. A cluster
 * in `stalled` takes no write to its autoscaler.
 */
function scaledFleet({ load = {}, reports = true, onWrite, stalled = new Set(), ...options } = {}) {
  const running = options.running ?? new Map();
  const live = options.live ?? new Map();
  const catchUp = () => {
    for (const name of NAMES.filter((one) => !stalled.has(one))) {
      const spec = running.get(`${name} ${HPA}`)?.manifest.spec;
      if (spec === live.get(name)) continue;
      live.set(name, spec);
      onWrite?.(live);
    }
  };
  running.set = (id, work) => {
    Map.prototype.set.call(running, id, work);
    catchUp();
    return running;
  };
  const statusOf = (name, { kind, spec }) => {
    const { minReplicas = spec.replicas, maxReplicas = spec.replicas } = live.get(name) ?? {};
    const wanted = load[name] ?? 0;
    if (kind === 'Deployment') return { replicas: Math.min(maxReplicas, Math.max(minReplicas, wanted)) };
    return { minReplicas, maxReplicas, ...(reports && { scalingLimited: wanted > maxReplicas }) };
  };
  const made = rig({ ...options, running, statusOf });
  return {
    ...made,
    stalled,
    shares: () => sharesIn(running),
    async demand(next, ms = 1000) {
      Object.assign(load, next);
      catchUp();
      await made.wake(ms);
      return sharesIn(running);
    },
    async setReady(name, ready, ms) {
      const conditions = [
        { type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: timestamp(made.clock.now()) },
      ];
      await made.memory.clusters.setStatus(made.memory.clusters.get({ name }), { conditions });
      await made.wake(ms);
    },
    async restarted() {
      await made.reconciler.stop();
      const stored = JSON.parse(JSON.stringify({ ...(await made.memory.read()), versions: undefined }));
      return scaledFleet({ load, reports, running, live, stored, clock: made.clock, commits: made.commits });
    },
  };
}

/** The rig's members tell only of a new hash or count, so a test asks for the passes that a watch would. */
async function settle(fleet, seconds = 3) {
  for (let pass = 0; pass < 3; pass++) await fleet.wake((seconds * 1000) / 3);
  return fleet.shares();
}

describe('headroom', () => {
  const objects = [...FLEET, policy(EQUAL), web(3), federated(3, 30)];

  test('goes on moving after a clock that was an hour ahead has been set right', async () => {
    const clock = manualClock();
    let aheadMs = 60 * MINUTE;
    const fleet = scaledFleet({ clock: { ...clock, now: () => clock.now() + aheadMs } });
    await fleet.push(objects);
    await settle(fleet);
    await fleet.demand({ ash: 25, birch: 2, cedar: 2 });
    expect(await settle(fleet)).toBe('1-20 1-5 1-5');
    aheadMs = 0;
    expect(await settle(fleet, 60)).toBe('1-24 1-3 1-3');
  });

  test('moves to a cluster at its ceiling, at most every 30 seconds, and goes back when it is idle', async () => {
    const fleet = scaledFleet();
    await fleet.push(objects);
    expect(await settle(fleet)).toBe('1-10 1-10 1-10');
    await fleet.demand({ ash: 25, birch: 2, cedar: 2 });
    expect(await settle(fleet, 21)).toBe('1-20 1-5 1-5');
    expect(await settle(fleet, 12)).toBe('1-24 1-3 1-3');
    expect(await settle(fleet, 90)).toBe('1-26 1-2 1-2');
    await fleet.demand({ ash: 4 });
    expect(await settle(fleet, 300)).toBe('1-26 1-2 1-2');
    expect(await settle(fleet, 330)).toBe('1-10 1-10 1-10');
    expect(fleet.reconciler.last.decision.wakeAt).toBeUndefined();
  });

  test('a cluster takes back what it has lent, though the borrower uses it', async () => {
    const fleet = scaledFleet({ load: { ash: 99 } });
    await fleet.push(objects);
    for (let round = 0; round < 3; round++) await settle(fleet, 60);
    expect(fleet.shares()).toBe('1-28 1-1 1-1');
    await fleet.demand({ birch: 99 });
    for (let round = 0; round < 3; round++) await settle(fleet, 60);
    expect(fleet.shares()).toBe('1-19 1-10 1-1');
  });

  test('no ceiling rises until the others are seen lowered, and a restart forgets nothing', async () => {
    const fleet = scaledFleet();
    await fleet.push(objects);
    fleet.stalled.add('cedar');
    await fleet.demand({ ash: 15, birch: 2, cedar: 2 });
    expect(await settle(fleet)).toBe('1-10 1-5 1-5');
    const next = await fleet.restarted();
    await next.push(objects);
    await next.demand({});
    expect(await settle(next, 120)).toBe('1-20 1-5 1-5');
  });

  test('counts that change below their ceilings change no binding', async () => {
    const fleet = scaledFleet();
    await fleet.push(objects);
    await settle(fleet);
    const records = async () =>
      (await fleet.memory.read()).bindings.map(({ metadata, spec }) => [metadata.annotations, spec]);
    const before = await records();
    for (const ash of [2, 9, 4, 7]) await fleet.demand({ ash, birch: 10 - ash }, MINUTE);
    expect(await records()).toEqual(before);
  });

  test('the others take over from a lost cluster, and give back before it is raised again', async () => {
    const fleet = scaledFleet();
    await fleet.push([...FLEET, policy(EQUAL), web(6), federated(6, 30)]);
    await fleet.setReady('cedar', false, 5000);
    expect(fleet.shares()).toBe('2-10 2-10 2-10');
    expect(await settle(fleet, 9)).toBe('3-15 3-15 2-10');
    await fleet.setReady('cedar', true);
    expect(await settle(fleet)).toBe('2-10 2-10 2-10');
  });

  test('a cluster that joins takes no pods from those that run', async () => {
    const fleet = scaledFleet({ load: { ash: 13, birch: 12 } });
    await fleet.push([...FLEET, policy({ ...EQUAL, ...on('ash', 'birch') }), web(3), federated(3, 30)]);
    await settle(fleet);
    await fleet.push(objects);
    expect(await settle(fleet)).toBe('1-13 1-12 1-5');
  });

  test('a drain raises the others by what the leaving copy runs, past their old ceilings', async () => {
    const fleet = scaledFleet({
      load: { ash: 9, birch: 9, cedar: 9 },
    });
    await fleet.push(objects);
    await settle(fleet);
    const drained = [...FLEET, policy({ ...EQUAL, ...on('ash', 'birch') }), web(3), federated(3, 30)];
    const stored = await fleet.memory.read();
    const copy = (key) => ({
      applied: true,
      health: 'Healthy',
      ...(key === HPA ? { status: { maxReplicas: 10 } } : { status: { replicas: 9 }, autoscaler: { maxReplicas: 10 } }),
    });
    const copies = new Map(
      NAMES.map((name) => [name, new Map([HPA, 'shop/web/Deployment/apps'].map((key) => [key, copy(key)]))]),
    );
    const [workload, scaler] = decide({ repository: repositoryOf(drained) }, { stored, copies }, fleet.clock.now())
      .changes.bindings;
    expect(workload.works.map(({ floor, verb }) => floor ?? verb)).toEqual([15, 12, 'keep']);
    expect(scaler.works.map(({ manifest, verb }) => (manifest ? numbersOf(manifest.spec) : verb))).toEqual([
      '15-15',
      '12-15',
      'keep',
    ]);
  });

  test('under any load the ceilings never add up to more than the bound, and they settle at it', async () => {
    const each = (value) => fc.record({ ash: value, birch: value, cedar: value });
    const event = fc.record({
      load: each(fc.nat(40)),
      stalled: fc.subarray(NAMES),
      weights: fc.option(each(fc.integer({ min: 1, max: 5 })), { freq: 2 }),
      seconds: fc.constantFrom(3, 45, 700),
    });
    const history = fc.tuple(
      fc.integer({ min: 3, max: 9 }),
      fc.nat(40),
      fc.boolean(),
      fc.array(event, { minLength: 1, maxLength: 5 }),
    );
    await fc.assert(
      fc.asyncProperty(history, async ([least, more, reports, events]) => {
        const [most, faults] = [least + more, []];
        const onWrite = (live) => {
          const specs = [...live.values()].filter(Boolean);
          const isValid = specs.every(({ minReplicas, maxReplicas }) => minReplicas >= 1 && minReplicas <= maxReplicas);
          if (!isValid || sum(specs.map(({ maxReplicas }) => maxReplicas)) > most) faults.push(specs.map(numbersOf));
        };
        const fleet = scaledFleet({ reports, onWrite });
        const spread = { spreadConstraints: [{ spreadByField: 'cluster', minGroups: 3 }] };
        const push = (placement) =>
          fleet.push([...FLEET, policy({ ...placement, ...spread }), web(3), federated(least, most)]);
        await push(EQUAL);
        for (const { load, stalled, weights: byName, seconds } of events) {
          fleet.stalled.clear();
          for (const name of stalled) fleet.stalled.add(name);
          await fleet.demand(load);
          if (byName) await push(weights(byName));
          await settle(fleet, seconds);
          const { shares } = fleet.reconciler.last.decision.plan.bindings[1];
          expect(
            ['minReplicas', 'maxReplicas'].map((field) => sum(Object.values(shares).map((one) => one[field]))),
          ).toEqual([least, most]);
        }
        fleet.stalled.clear();
        await fleet.demand({});
        for (let round = 0; round < 8; round++) await settle(fleet, 120);
        const rested = fleet.shares();
        for (let round = 0; round < 4; round++) expect(await settle(fleet, 400)).toBe(rested);
        const bounds = rested.split(' ').map((text) => text.split('-').map(Number));
        expect([sum(bounds.map(([low]) => low)), sum(bounds.map(([, high]) => high)), faults]).toEqual([
          least,
          most,
          [],
        ]);
        // No cluster is held back while another has more than one replica to spare.
        const wanted = NAMES.map((name, index) => Math.max(events.at(-1).load[name], bounds[index][0]));
        const spare = wanted.map((count, index) => bounds[index][1] - count);
        if (Math.min(...spare) < 0) expect(Math.max(...spare)).toBeLessThanOrEqual(reports ? 0 : 1);
        await fleet.reconciler.stop();
      }),
      { seed: 18, numRuns: 25 * Number(process.env.FUZZ_SCALE ?? 1) },
    );
  }, 120_000);
});

describe('schedules', () => {
  const minutesOn = (minutes) => {
    const time = new Date(START + minutes * MINUTE);
    return `${time.getUTCMinutes()} ${time.getUTCHours()} * * *`;
  };
  const rules = { [minutesOn(10)]: 9, [minutesOn(20)]: 3 };

  test.each(['direct', 'git'])('%s: the daemon wakes for each rule', async (mode) => {
    const fleet = rig({ mode });
    await fleet.push([...FLEET, policy(EQUAL), web(6), cron(rules)]);
    const seen = [fleet.where('web').ash];
    for (const _ of Object.keys(rules)) {
      await fleet.clock.advance(10 * MINUTE);
      seen.push(fleet.where('web').ash);
    }
    expect(seen).toEqual([1, 3, 1]);
  });

  test('karmada: both kinds go to the control plane, with the numbers that it writes itself', async () => {
    const fleet = rig({ mode: 'karmada' });
    const bounds = { [minutesOn(10)]: { targetMinReplicas: 9 }, [minutesOn(20)]: { targetMinReplicas: 4 } };
    const decision = await fleet.push([...FLEET, policy(EQUAL), web(6), federated(3, 30), cron(bounds, FEDERATED)]);
    const kinds = [...fleet.running.values()].map(({ manifest }) => manifest.kind);
    expect(kinds.sort()).toEqual(['CronFederatedHPA', 'Deployment', 'FederatedHPA', 'PropagationPolicy']);
    expect(decision.plan.bindings.map(({ resource }) => resource.kind)).toEqual(['Deployment']);
    const key = 'web/FederatedHPA/autoscaling.karmada.io';
    expect(sharesIn(fleet.running, key)).toBe('4-30');
    await fleet.clock.advance(10 * MINUTE);
    expect(sharesIn(fleet.running, key)).toBe('9-30');
  });

  test('karmada: berth.dev/divide is refused by name', async () => {
    const { problems } = await rig({ mode: 'karmada' }).push([...FLEET, all(EQUAL), web(6), autoscaler(3, 9, DIVIDE)]);
    expect(problems.filter(({ severity }) => severity === 'error').map(({ message }) => message)).toEqual([
      expect.stringMatching(
        /^HorizontalPodAutoscaler shop\/web: cannot be delivered by Karmada, .*berth.dev\/divide. Use a FederatedHPA/,
      ),
    ]);
  });

  test('counts and shares reach every stage at once, and a soak goes on', async () => {
    const fleet = rolloutFleet();
    const stages = [{ name: 'canary', clusters: { clusterNames: ['ash'] }, soak: '15m' }];
    const commit = (image, minAvailable, policyName = 'IfHealthyBudget') => [
      ...FLEET,
      all(EQUAL),
      careful({ stages }),
      web(6, image),
      cron({ [minutesOn(30)]: 12, [minutesOn(90)]: 6 }),
      budget({ minAvailable, unhealthyPodEvictionPolicy: policyName }, DIVIDE),
    ];
    const pods = () =>
      NAMES.map((name) => fleet.running.get(`${name} shop/web/Deployment/apps`).manifest.spec).map(
        ({ replicas, template }) => `${replicas} ${template.spec.containers[0].image}`,
      );
    await fleet.push(commit('web:1', 3));
    await fleet.wake(20 * MINUTE);
    const key = 'shop/web/PodDisruptionBudget/policy';
    await fleet.push(commit('web:2', 3, 'AlwaysAllow'));
    await fleet.wake(10 * MINUTE);
    await fleet.push(commit('web:2', 9, 'AlwaysAllow'));
    expect([pods(), sharesIn(fleet.running, key)]).toEqual([['4 web:2', '4 web:1', '4 web:1'], '3 3 3']);
    expect(fleet.running.get(`birch ${key}`).manifest.spec.unhealthyPodEvictionPolicy).toBe('IfHealthyBudget');
    await fleet.wake(6 * MINUTE);
    expect(pods()).toEqual(['4 web:2', '4 web:2', '4 web:2']);
  });
});

describe('on the deploy branch', () => {
  const EMPTY = storedFrom({ clusters: [], bindings: [] });
  const pulled = (objects, stored = EMPTY, more = {}) =>
    decide({ repository: repositoryOf([...FLEET, ...objects]) }, { stored, staysEncrypted: true, ...more }, START);
  const countsIn = ({ changes }) => changes.bindings[0].works.map(({ manifest }) => manifest?.spec.replicas);
  const uncounted = () => withValue(web(1), ['spec', 'replicas'], undefined);

  test.each([
    ['a HorizontalPodAutoscaler', autoscaler(1, 9), uncounted()],
    ['a FederatedHPA', federated(3, 9), web(6)],
    ['a ScaledObject', scaledObject(), uncounted()],
  ])('%s takes the count out of the file, with a warning while pods run', (_name, scaler, workload) => {
    const plain = pulled([all({}), web(6)]);
    const scaled = pulled([all({}), workload, scaler], settled(plain));
    expect([countsIn(plain), countsIn(scaled)]).toEqual([
      [6, 6, 6],
      [undefined, undefined, undefined],
    ]);
    const warns = ({ problems }) => problems.some(({ message }) => message.includes('takes the count out of the file'));
    expect(
      [scaled, pulled([all({}), workload, scaler], settled(scaled)), pulled([all({}), workload, scaler])].map(warns),
    ).toEqual([true, false, false]);
  });

  test('the count stays where the autoscaler does not go, where Git gives it, and at zero', () => {
    const own = policy(on('ash'), { name: 'scaler', resourceSelectors: [KINDS[1]] });
    expect(countsIn(pulled([policy({}), own, uncounted(), autoscaler(1, 9)]))).toEqual([undefined, 1, 1]);
    const stated = pulled([all(EQUAL), web(6), autoscaler(1, 9)], settled(pulled([all(EQUAL), web(6)])));
    expect([countsIn(stated), JSON.stringify(stated.problems).includes('takes the count')]).toEqual([[2, 2, 2], false]);
    expect(countsIn(pulled([all({}), web(0), autoscaler(1, 9)]))).toEqual([0, 0, 0]);
  });

  test("a move raises the new cluster's autoscaler, since its file has no count", () => {
    const objects = (name) => [all(on(name)), uncounted(), scaledObject()];
    const copies = new Map([
      ['ash', new Map([['shop/web/Deployment/apps', { applied: true, health: 'Healthy', status: { replicas: 7 } }]])],
    ]);
    const moving = pulled(objects('birch'), settled(pulled(objects('ash'))), { copies });
    const [workload, scaler] = moving.changes.bindings.map(({ works }) => works[1].manifest.spec);
    expect([workload.replicas, scaler.minReplicaCount]).toEqual([undefined, 7]);
  });
});

describe('previews', () => {
  const commit = (most) => repositoryOf([...FLEET, policy(weights({ ash: 2, birch: 1 })), web(3), federated(3, most)]);

  test.each([
    ['direct', ['HorizontalPodAutoscaler ash +20', 'HorizontalPodAutoscaler birch +10']],
    ['git', ['HorizontalPodAutoscaler ash +20', 'HorizontalPodAutoscaler birch +10']],
    ['karmada', ['FederatedHPA the hub +30']],
  ])('%s: show new bounds where they go', (mode, expected) => {
    const { manifests } = compare({ base: commit(9), merged: commit(30), mode, now: START });
    expect(
      manifests.map(
        ({ resource, clusters: names, patch }) =>
          `${resource.kind} ${names} +${/\+ +maxReplicas: (\d+)/.exec(patch)[1]}`,
      ),
    ).toEqual(expected);
  });

  function outage(objects, counts, maxReplicas) {
    const repository = repositoryOf(objects);
    const live = settled(decideOn({ repository, live: { clusters: [], bindings: [] }, now: START }));
    const aggregatedStatus = NAMES.map((clusterName, index) => ({
      clusterName,
      status: { replicas: counts[index], autoscaled: true, maxReplicas },
    }));
    const bindings = live.bindings.map((one, index) => (index === 0 ? { ...one, status: { aggregatedStatus } } : one));
    const snapshot = { repository, live: { ...live, bindings }, now: START };
    const { changes, summary } = simulate(
      snapshot,
      decideOn(snapshot),
      [{ field: 'cluster', value: 'ash' }],
      new Redactor(),
    );
    const [{ before, after, survives, message }] = changes;
    return {
      before: before.map(({ replicas }) => replicas),
      after: after.map(({ replicas }) => replicas),
      survives,
      message,
      lost: summary.replicasLost,
    };
  }

  test("simulate goes by the counts that run, and not by Git's", () => {
    const objects = (cpu) => [
      ...withRoom({ ash: cpu, birch: cpu, cedar: cpu }),
      policy(EQUAL),
      web(3),
      federated(3, 30),
    ];
    expect(outage(objects(20), [12, 4, 8], 10)).toEqual({
      before: [12, 4, 8],
      after: [12, 12],
      survives: true,
      message: '',
      lost: 12,
    });
    expect(outage(objects(10), [8, 8, 8], 10)).toMatchObject({
      survives: false,
      message: expect.stringContaining('120% of its capacity'),
    });
  });

  test("simulate knows that a copied autoscaler's ceiling stays as it is", () => {
    expect(outage([...FLEET, all(EQUAL), web(3), autoscaler(1, 10)], [8, 8, 8], 10)).toMatchObject({
      survives: false,
      message: 'It runs 24 replicas, and its autoscalers on the clusters that are left allow 20.',
    });
    expect(outage([...FLEET, all({}), web(3), autoscaler(1, 10)], [8, 2, 5], 10)).toMatchObject({
      after: [2, 5],
      survives: true,
    });
  });
});
