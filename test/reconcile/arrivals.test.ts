import { describe, expect, test } from 'vitest';
import { reportOf } from '../../src/daemon/report.ts';
import { atOnce } from '../../src/plan/work-meter.ts';
import { nextArrivals } from '../../src/report/arrival/arrivals.ts';
import { arrivalFiles, parseArriving, parseVersions } from '../../src/report/arrival/format.ts';
import { verdictOf } from '../../src/report/arrival/verdict.ts';
import { eventsBetween, reportedOf } from '../../src/report/events/events.ts';
import { statusOf } from '../../src/report/status.ts';
import { cluster, configMap, karmada, policy } from '../plan/support.ts';
import { karmadaControllers } from './karmada-controllers.ts';
import { app, CANARY, careful, FLEET, job, MINUTE, rolloutFleet } from './rollout-fleet.ts';

/** The rig's commits are r1, r2 and so on, each on top of the last. */
const LINEAGE = {
  contains: async (later, commit) => Number(later.slice(1)) >= Number(commit.slice(1)),
  tipOf: async () => undefined,
  differ: async () => true,
};
const TWO = FLEET.slice(0, 2);
const ALL = policy({});
const DIVIDED = { replicaScheduling: { replicaSchedulingType: 'Divided' } };

/** Reports as the daemon does. All that one report hands the next goes through its files. */
function reporting(mode = 'direct', options = {}) {
  const fleet = rolloutFleet({ mode, controllers: mode === 'karmada' ? karmadaControllers() : undefined, ...options });
  const { reconciler, memory: store, delivery, runtime } = fleet;
  let [arrivals, status, reported] = [];
  const events = [];
  function report(edit = (one) => one) {
    const session = { reconciler, store, delivery, blame: { see() {} } };
    const made = edit(reportOf({ ...runtime, settings: { delivery: { mode } } }, session, {}));
    const files = arrivalFiles(atOnce(nextArrivals(arrivals, made)));
    const versions = [...files].flatMap(([path, text]) => (path.startsWith('versions/') ? parseVersions(text) : []));
    arrivals = { ...parseArriving(files.get('arriving.json')), versions: new Map(versions) };
    status = statusOf(made);
    const now = { ...reportedOf(made), versions: arrivals.versions };
    events.push(...eventsBetween(reported, now));
    reported = now;
  }
  const verdict = (commit, goal = 'healthy') =>
    verdictOf({ commit, goal, seenOn: new Set() }, status, arrivals, LINEAGE);
  return {
    ...fleet,
    report,
    verdict,
    /** Those since the last call. */
    events: (...types) => events.splice(0).filter(({ type }) => types.includes(type)),
    outcome: async (commit, goal) => (await verdict(commit, goal)).outcome,
    async commit(objects, more) {
      await fleet.push(objects, more);
      report();
      return `r${fleet.commits.count}`;
    },
    async after(ms = 11_000) {
      await fleet.wake(ms);
      report();
    },
  };
}

describe.each(['direct', 'karmada'])('under %s', (mode) => {
  test('a commit arrives when its own version is healthy, and trouble elsewhere or later does not count', async () => {
    const fleet = reporting(mode);
    const first = await fleet.commit([...TWO, ALL, app('v1'), app('slow', { name: 'other' })]);
    await fleet.after();
    expect(await fleet.verdict(first)).toMatchObject({
      outcome: 'waiting',
      objects: [{ resource: { name: 'other' }, causes: [{ clusters: ['ash', 'birch'] }] }],
    });

    fleet.states.set('v2 birch', 'Progressing');
    const second = await fleet.commit([...TWO, ALL, app('v2'), app('slow', { name: 'other' })]);
    expect((await fleet.verdict(second)).objects).toMatchObject([
      { resource: { name: 'web' }, causes: [{ clusters: ['birch'] }] },
    ]);
    expect(await fleet.outcome(second, 'applied')).toBe('arrived');
    expect(await fleet.outcome('r3')).toBe('waiting');
    fleet.states.clear();
    await fleet.after();
    expect(await fleet.outcome(second)).toBe('arrived');
    expect(fleet.events('update')).toMatchObject([{ resource: { name: 'web' }, revision: second }]);

    fleet.states.set('v2', 'Progressing');
    await fleet.after();
    expect([await fleet.outcome(first), await fleet.outcome(second)]).toEqual(['waiting', 'arrived']);
  });

  test('a rollout has to run its course, and its failure fails only the commit that brought it', async () => {
    const fleet = reporting(mode);
    const base = [...TWO, ALL, careful({ stages: [CANARY, { name: 'rest', approval: true }], timeout: '1m' })];
    const approve = async (objects) => {
      await fleet.after();
      const [{ id }] = fleet.reconciler.last.decision.holds;
      const commit = await fleet.commit(objects, { approvals: [id] });
      await fleet.after();
      return commit;
    };
    await fleet.commit([...base, app('v1')]);
    await approve([...base, app('v1')]);
    fleet.events();

    const good = await fleet.commit([...base, app('v2')]);
    await fleet.after();
    expect((await fleet.verdict(good, 'applied')).objects[0].causes[0].why).toMatch(/waits for approval/);
    const [hold, waits, ...others] = fleet.events('hold', 'rollout-waiting');
    expect([hold.id, hold.namespaces, others]).toEqual([waits.id, waits.namespaces, []]);
    await approve([...base, app('v2')]);
    expect(await fleet.verdict(good)).toMatchObject({
      outcome: 'arrived',
      summary: expect.stringMatching(/part of r4/),
    });
    expect(fleet.events('rollout-complete')).toMatchObject([{ revision: good }]);

    const bad = await fleet.commit([...base, app('slow')]);
    // The rollback comes in the very report that first shows another commit.
    await fleet.wake(2 * MINUTE);
    const unrelated = await fleet.commit([...base, app('slow')]);
    await fleet.after();
    expect(await fleet.verdict(bad, 'applied')).toMatchObject({
      outcome: 'failed',
      objects: [
        { resource: { name: 'web' }, causes: [{ clusters: ['ash'], why: expect.stringMatching(/rolled back/) }] },
      ],
    });
    expect([await fleet.outcome(unrelated), await fleet.outcome(good)]).toEqual(['arrived', 'arrived']);

    const directives = [{ verb: 'retry', namespace: app('').metadata.namespace, policy: 'careful' }];
    const retry = await fleet.commit([...base, app('slow')], { directives });
    expect(await fleet.outcome(retry)).toBe('waiting');
    await fleet.after(2 * MINUTE);
    expect(await fleet.outcome(retry)).toBe('failed');
    expect(new Set(fleet.events('rollout-failed').map(({ id }) => id)).size).toBe(2);
  });

  test('all that one taint drives off a cluster has one cause, and says why', async () => {
    const fleet = reporting(mode);
    const apps = [policy(DIVIDED), app('v1'), app('v1', { name: 'other' })];
    await fleet.commit([...TWO, ...apps]);
    await fleet.after();
    const stored = fleet.memory.clusters.get({ name: 'birch' });
    const taints = [{ key: 'down', effect: 'NoExecute', timeAdded: '2030-01-01T00:00:00Z' }];
    await fleet.memory.clusters.put({ ...stored, spec: { ...stored.spec, taints } }, stored);
    await fleet.after();
    const [one, other] = fleet.events('failover');
    expect(one).toMatchObject({ id: other.id, after: [{ name: 'ash', replicas: 2 }] });
    expect(one.reason).toMatch(/^birch .*down/);
  });
});

test("the first report of a commit does not take the statuses that bindings still have for the commit's", async () => {
  const fleet = reporting();
  await fleet.commit([...TWO, ALL, app('v1')]);
  const [old, { live }] = [new Map(fleet.running), { live: await fleet.memory.read() }];
  await fleet.push([...TWO, ALL, app('v2')]);
  for (const [id, work] of old) fleet.running.set(id, work);
  fleet.report((report) => ({ ...report, live }));
  expect(live.bindings.at(-1).status.aggregatedStatus).toMatchObject([{ health: 'Healthy' }, { health: 'Healthy' }]);
  expect(await fleet.outcome('r2', 'applied')).toBe('waiting');
  await fleet.after();
  expect(await fleet.outcome('r2')).toBe('arrived');
});

test('under Karmada, neither does it take what Karmada says of an older generation, or of a kind that has none', async () => {
  const controllers = karmadaControllers();
  const fleet = reporting('karmada', { controllers });
  const selectors = [
    { apiVersion: 'apps/v1', kind: 'Deployment' },
    { apiVersion: 'v1', kind: 'ConfigMap' },
  ];
  const base = [...TWO, policy({}, { resourceSelectors: selectors })];
  await fleet.commit([...base, app('v1'), configMap('settings', { a: '1' })]);
  await fleet.after();
  controllers.stopped.add('delivery');
  const commit = await fleet.commit([...base, app('v2'), configMap('settings', { a: '2' })]);
  const lagging = async () => (await fleet.verdict(commit)).objects?.map(({ resource }) => resource.name);
  expect(await lagging()).toEqual(['settings', 'web']);
  await fleet.after();
  expect(await lagging()).toEqual(['web']);
  controllers.stopped.clear();
  await fleet.after();
  expect(await lagging()).toBeUndefined();
});

test('a commit stays answerable for an object that a later one changes again', async () => {
  const fleet = reporting();
  await fleet.commit([...TWO, ALL, app('v1')]);
  const first = await fleet.commit([...TWO, ALL, app('slow1')]);
  await fleet.commit([...TWO, ALL, app('slow2')]);
  expect(await fleet.outcome(first)).toBe('waiting');
  await fleet.commit([...TWO, ALL, app('bad')]);
  expect([await fleet.outcome(first), await fleet.outcome(first, 'applied')]).toEqual(['failed', 'arrived']);
  await fleet.commit([...TWO, ALL, app('v2'), app('slow', { name: 'other' })]);
  expect(await fleet.outcome(first)).toBe('arrived');
});

test('an override, a count, a policy and a Job each count as touching', async () => {
  const fleet = reporting();
  const everything = policy(
    {},
    {
      resourceSelectors: [
        { apiVersion: 'apps/v1', kind: 'Deployment' },
        { apiVersion: 'batch/v1', kind: 'Job' },
      ],
    },
  );
  await fleet.commit([...TWO, everything, app('v1')]);
  const plaintext = [{ path: '/spec/template/spec/containers/0/image', operator: 'replace', value: 'slow' }];
  const special = karmada('OverridePolicy', 'special', {
    overrideRules: [{ targetCluster: { clusterNames: ['birch'] }, overriders: { plaintext } }],
  });
  const why = async (objects) =>
    (await fleet.verdict(await fleet.commit([...TWO, ...objects]))).objects?.at(-1).causes[0];
  expect(await why([everything, app('v1'), special])).toMatchObject({ clusters: ['birch'] });
  expect(await why([everything, app('v1'), special])).toBeUndefined();
  expect(await why([everything, app('v1', { replicas: 3 }), special])).toMatchObject({ clusters: ['birch'] });
  expect((await why([policy({ clusterAffinity: { clusterNames: ['oak'] } }), app('v1')])).why).toMatch(/cluster/);
  expect(fleet.events('unschedulable')).toMatchObject([{ resource: { name: 'web' } }]);
  fleet.states.set('migrate', 'Healthy');
  expect(await why([everything, app('v1'), job('zz', 'migrate')])).toMatchObject({ why: 'It has yet to complete.' });
});

test("one source's commit is not held up by another's share of the same object", async () => {
  const fleet = reporting();
  const sources = ['ash', 'birch'].map((name) => ({ name, path: name, clusters: { clusterNames: [name] } }));
  const images = (ash, birch) => [
    ...TWO,
    { object: app(ash), sourceName: 'ash' },
    { object: app(birch), sourceName: 'birch' },
  ];
  const first = await fleet.commit(images('v1', 'slow'), { sources });
  const second = await fleet.commit(images('v2', 'slow'), { sources });
  expect((await fleet.verdict(first)).objects).toMatchObject([{ source: 'birch' }]);
  expect(await fleet.outcome(second)).toBe('arrived');
});

test('a cluster is lost and back once each time, and not when it first answers', async () => {
  const at = (status, reason, minute) => ({
    bindings: [],
    clusters: [
      { ...cluster('ash'), status: { conditions: [{ type: 'Ready', status, reason, lastTransitionTime: minute }] } },
    ],
  });
  const states = [
    at('Unknown', 'NotProbed', 0),
    at('True', '', 1),
    at('False', 'Down', 2),
    at('True', '', 3),
    at('False', 'Down', 4),
  ];
  const events = states.slice(1).flatMap((state, index) => eventsBetween(states[index], state));
  expect(events.map(({ type }) => type)).toEqual(['cluster', 'cluster-lost', 'cluster-back', 'cluster-lost']);
  expect(new Set(events.map(({ id }) => id)).size).toBe(4);
});
