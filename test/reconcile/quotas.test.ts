import { describe, expect, test } from 'vitest';
import { compare } from '../../src/preview/comparison.ts';
import { diffMarkdown } from '../../src/report/diff-document.ts';
import { statusFiles } from '../../src/report/status-files.ts';
import { parseStatus } from '../../src/report/status-format.ts';
import { CONTAINER, cluster, clusters, deployment, EQUAL, from, karmada, object, policy } from '../plan/support.ts';
import { fleetPage } from '../report/page-data.ts';
import { repositoryOf, rig } from './rig.ts';
import { app, careful, FLEET, rolloutFleet } from './rollout-fleet.ts';

const quota = (cpu, staticAssignments) =>
  karmada('FederatedResourceQuota', 'team', { overall: { cpu }, staticAssignments });
const BASE = [...clusters('ash', 'birch'), policy(EQUAL)];
const DRAINED = [cluster('ash', { taints: [{ key: 'drain', effect: 'NoExecute' }] }), ...BASE.slice(1)];
const large = (replicas, cpu) =>
  deployment('web', replicas, { pod: { containers: [{ ...CONTAINER, resources: { requests: { cpu } } }] } });
const refusalOf = async ({ reconciler }, objects, settings) =>
  (await reconciler.refusalOf({ repository: repositoryOf(objects, settings) }, reconciler.last.desired)).map(
    ({ message, source }) => ({ message, source }),
  );

describe.each(['direct', 'git'])('under %s', (mode) => {
  test('a preview fails by resource and amount, and what is held still drains', async () => {
    const fleet = rig({ mode });
    await fleet.push([...BASE, deployment('web', 4), quota(6)]);
    const { preview } = await fleet.merge([...BASE, deployment('web', 8), quota(6)]);
    expect(preview.summary).toMatchObject({ newlyUnschedulable: 1, errors: 0 });
    expect(diffMarkdown(preview)).toMatch(/cpu would be 8 of 6 \(2 over\)[\s\S]*### Quotas[\s\S]*8 asked for/);
    expect(fleet.where('web')).toEqual({ ash: 2, birch: 2 });

    expect((await fleet.merge([...BASE, deployment('web', 9), quota(6)])).preview.summary.newlyUnschedulable).toBe(1);
    expect((await fleet.merge([...DRAINED, deployment('web', 9), quota(1)])).preview.summary.newlyUnschedulable).toBe(
      0,
    );
    expect(fleet.where('web')).toEqual({ birch: 4 });
    await fleet.merge([...DRAINED, deployment('web', 9), quota(9)]);
    expect(fleet.where('web')).toEqual({ birch: 9 });
  });

  test('assignments come, change and go', async () => {
    const fleet = rig({ mode });
    const hard = () => [...fleet.running.values()].map(({ cluster, manifest }) => [cluster, manifest.spec.hard.cpu]);
    const assigned = (all) =>
      quota(
        9,
        Object.entries(all).map(([clusterName, cpu]) => ({ clusterName, hard: { cpu } })),
      );
    await fleet.merge([...BASE, assigned({ ash: 1, birch: 2 })]);
    expect(hard()).toEqual([
      ['ash', '1'],
      ['birch', '2'],
    ]);
    const { preview } = await fleet.merge([...BASE, assigned({ birch: 5 })]);
    expect([preview.manifests.length, preview.removals.length, hard()]).toEqual([1, 1, [['birch', '5']]]);
    // It is the last object there, so its removal waits for approval.
    const { holds } = await fleet.merge(BASE);
    await fleet.merge(BASE, { approvals: [holds[0].id] });
    expect(hard()).toEqual([]);
  });
});

test('larger pods, and a rename that does not fit, refuse their commit, and a lowered quota does not', async () => {
  const fleet = rig();
  await fleet.push([...BASE, large(4, 1), quota(6)]);
  const refused = (text) => [{ message: expect.stringContaining(text), source: undefined }];
  expect(await refusalOf(fleet, [...BASE, large(4, 2), quota(6)])).toEqual(refused('cpu would be 8 of 6'));
  expect(await refusalOf(fleet, [...BASE, deployment('site', 7), quota(6)])).toEqual(refused('neither would run'));
  expect(await refusalOf(fleet, [...BASE, large(4, 1), quota(1)])).toEqual([]);
  expect(await refusalOf(fleet, [...BASE, large(40, 1), quota(6)])).toEqual([]);

  fleet.writes.length = 0;
  expect((await fleet.merge([...BASE, large(4, 2), quota(6)])).preview.refused).toBe(true);
  expect([fleet.writes, fleet.where('web')]).toEqual([[], { ash: 2, birch: 2 }]);
});

test("a tenant's refusal names the tenant", async () => {
  const [fleet, settings] = [rig(), { sources: [{ name: 'shop', path: 'shop', namespaces: ['shop'] }] }];
  await fleet.push([...BASE, quota(6), ...from('shop', large(4, 1))], settings);
  expect(await refusalOf(fleet, [...BASE, quota(6), ...from('shop', large(4, 2))], settings)).toMatchObject([
    { source: 'shop' },
  ]);
});

test('a removal that waits for approval keeps its room, and can be taken back', async () => {
  const [fleet, settings] = [rig(), { removals: { maxObjects: 0, maxPercent: 0 } }];
  await fleet.push([...BASE, deployment('web', 4), quota(4)], settings);
  expect((await fleet.push([...BASE, quota(4)], settings)).holds).toHaveLength(1);
  await fleet.push([...BASE, deployment('api', 2), quota(4)], settings);
  const { holds } = await fleet.push([...BASE, deployment('api', 2), deployment('web', 4), quota(2)], settings);
  expect([holds, fleet.where('web'), fleet.where('api')]).toEqual([[], { ash: 2, birch: 2 }, {}]);
});

test('a rename rolls out, and back, in a full namespace', async () => {
  const fleet = rolloutFleet();
  const rest = [...FLEET, policy(), careful(), quota(8)];
  await fleet.push([...rest, app('v1')]);
  const { plan } = await fleet.push([...rest, app('slow', { name: 'site' })]);
  expect([fleet.holders('site'), fleet.holders('web')]).toEqual(['ash', 'ash birch cedar dogwood']);
  expect(plan.quotas[0].resources).toEqual([{ name: 'cpu', hard: '8', used: '8' }]);
  const more = await fleet.push([...rest, app('slow', { name: 'site', replicas: 3 })]);
  expect(more.plan.bindings.map(({ reason }) => reason)).toEqual(['QuotaExceeded', 'Success']);
  await fleet.push([...rest, app('v1')]);
  expect([fleet.holders('site'), fleet.holders('web')]).toEqual(['', 'ash birch cedar dogwood']);
  await fleet.push([...rest, app('v2', { name: 'site' })]);
  expect([fleet.holders('site'), fleet.holders('web')]).toEqual(['ash birch cedar dogwood', '']);
});

test('the status and the page show usage, and stay the same from pass to pass', async () => {
  const fleet = rig();
  const report = async () => {
    const { plan, changes, problems, holds } = await fleet.wake(60_000);
    const live = await fleet.memory.read();
    return {
      mode: 'direct',
      revision: 'r',
      plan,
      changes,
      live,
      state: live.state,
      problems,
      holds,
      pauses: [],
      observed: true,
    };
  };
  await fleet.push([...BASE, deployment('web', 4), deployment('api', 4), quota(6)]);
  const first = await report();
  const files = statusFiles(first);
  expect(parseStatus(files.get('status.json')).quotas).toEqual([
    { namespace: 'shop', name: 'team', resources: [{ name: 'cpu', hard: '6', used: '4', wanted: '8' }] },
  ]);
  expect(files.get('bindings/shop.yaml')).toContain('QuotaExceeded');
  for (const text of [files.get('README.md'), await fleetPage(first)]) expect(text).toMatch(/Quotas[\s\S]*4 of 6/);
  expect(statusFiles(await report())).toEqual(files);
});

describe('under karmada', () => {
  const shares = ({ memory }) => memory.bindings.values().flatMap(({ spec }) => spec.clusters ?? []);
  const assigned = quota(6, [{ clusterName: 'ash', hard: { cpu: 1 } }]);
  const pods = karmada('FederatedResourceQuota', 'pods', { overall: { pods: 6 } });

  test('the quota goes to the control plane, and the scheduler holds growth and still drains', async () => {
    const fleet = rig({ mode: 'karmada' });
    await fleet.push([...BASE, deployment('web', 4), assigned, pods]);
    const kinds = [...fleet.running.values()].map(({ manifest }) => manifest.kind);
    expect([kinds.includes('FederatedResourceQuota'), kinds.includes('ResourceQuota')]).toEqual([true, false]);
    await fleet.push([...BASE, deployment('web', 8), assigned, pods]);
    expect(shares(fleet)).toEqual([
      { name: 'ash', replicas: 2 },
      { name: 'birch', replicas: 2 },
    ]);

    // As Karmada's taint manager would.
    const [binding] = fleet.memory.bindings.values();
    await fleet.memory.bindings.put({
      ...binding,
      spec: { ...binding.spec, clusters: binding.spec.clusters.slice(1) },
    });
    await fleet.wake();
    expect(shares(fleet).reduce((all, { replicas }) => all + replicas, 0)).toBe(4);
  });

  test.each([
    ['a ResourceQuota', object('v1', 'ResourceQuota', 'team', { spec: { hard: { cpu: 99 } } })],
    ['a quota', quota(99)],
  ])("a tenant's commit is refused for %s of the same name", (_, attempt) => {
    const settings = { sources: [{ name: 'shop', path: 'shop', namespaces: ['shop'] }] };
    const [base, merged] = [[], from('shop', attempt)].map((own) =>
      repositoryOf([...BASE, assigned, ...own], settings),
    );
    const { refused, problems } = compare({ base, merged, mode: 'karmada', now: 0 });
    expect([refused, problems.find(({ severity }) => severity === 'error').source]).toEqual([true, 'shop']);
  });
});
