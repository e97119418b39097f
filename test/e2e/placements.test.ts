import { expect } from 'vitest';
import { statusAt, statusWhere } from './daemon.ts';
import { conditionOf, fleetOf, soon } from './fleet.ts';
import { on, weighted } from './objects.ts';

const test = fleetOf('ash', 'birch');

test('a Job is neither edited nor run again when a cluster is added', async ({ world }) => {
  const { repo, object, deployment, policy, clusters } = world;
  const { template } = deployment('batch', 1, { pod: { restartPolicy: 'Never' } }).spec;
  const batch = object('batch/v1', 'Job', 'batch', { spec: { parallelism: 4, completions: 8, template } });
  const web = deployment('web', 2);
  const copies = () => world.across(batch, ({ metadata, spec }) => [metadata.generation, spec.completions]);
  repo.push({ 'ash.yaml': clusters[0], 'apps.yaml': [batch, web, policy('all', [batch, web], weighted())] });
  world.kubelets();
  world.run();
  await soon(copies).toEqual({ ash: [1, 8] });

  const revision = repo.push({ 'birch.yaml': clusters[1] });
  await soon(() => world.replicas(web)).toEqual({ ash: 1, birch: 1 });
  expect((await statusAt(repo, revision)).counts.errors).toBe(0);
  expect(await copies()).toEqual({ ash: [1, 8] });
});

test('a move ends on a cluster whose count an override sets, and that count is reported', async ({ world }) => {
  const { repo, hub, object, deployment, policy, clusters, namespace } = world;
  const web = deployment('web', 10);
  const pin = object('policy.karmada.io/v1alpha1', 'OverridePolicy', 'pin', {
    spec: {
      targetCluster: { clusterNames: ['birch'] },
      overriders: { plaintext: [{ path: '/spec/replicas', operator: 'replace', value: 1 }] },
    },
  });
  repo.push({ 'base.yaml': [...clusters, web, pin], 'policy.yaml': policy('web', web, on('ash')) });
  world.kubelets();
  world.run(['--decisions-namespace', namespace]);
  await soon(() => world.replicas(web)).toEqual({ ash: 10 });

  repo.push({ 'policy.yaml': policy('web', web, on('birch')) });
  await soon(() => world.replicas(web)).toEqual({ birch: 1 });
  const status = await statusWhere(
    repo,
    'the move ended',
    ({ counts }) => counts.replicas < 10 && counts.healthy === 1,
  );
  expect(status.clusters.map(({ replicas }) => replicas)).toEqual([0, 1]);
  const decisions = () => hub.get(`/apis/berth.dev/v1alpha1/namespaces/${namespace}/placementdecisions`);
  await soon(async () => (await decisions()).items[0].status.clusters).toEqual([{ name: 'birch', replicas: 1 }]);
});

test('a quota holds growth, and its assignment is a ResourceQuota that is repaired and removed', async ({ world }) => {
  const { repo, birch, object, deployment, policy, clusters } = world;
  const web = (replicas) => deployment('web', replicas, { container: { resources: { requests: { cpu: '500m' } } } });
  const quota = (staticAssignments) =>
    object('policy.karmada.io/v1alpha1', 'FederatedResourceQuota', 'team', {
      spec: { overall: { cpu: 2 }, staticAssignments },
    });
  const made = object('v1', 'ResourceQuota', 'team');
  const hard = () => world.across(made, ({ spec }) => spec.hard);
  repo.push({
    'base.yaml': [...clusters, policy('web', web(1), weighted())],
    'web.yaml': web(4),
    'quota.yaml': quota([{ clusterName: 'birch', hard: { cpu: 1.5 } }]),
  });
  world.kubelets();
  world.run();
  await soon(hard).toEqual({ birch: { cpu: '1500m' } });
  await birch.apply({ ...made, spec: { hard: { cpu: '99' } } }, { manager: 'someone' });
  await soon(hard).toEqual({ birch: { cpu: '1500m' } });

  const status = await statusAt(repo, repo.push({ 'web.yaml': web(6), 'quota.yaml': quota([]) }));
  expect(status.quotas[0].resources).toEqual([{ name: 'cpu', hard: '2', used: '2', wanted: '3' }]);
  await soon(async () => conditionOf(await world.binding(web(6)), 'Scheduled').reason).toBe('QuotaExceeded');
  await soon(hard).toEqual({});
  expect(await world.replicas(web(6))).toEqual({ ash: 2, birch: 2 });
});
