import { describe, expect } from 'vitest';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { berth } from '../support/cli.ts';
import { EVERY_SECOND, statusAt, statusOf, statusWhere } from './daemon.ts';
import { fleetOf, soon } from './fleet.ts';
import { cluster, on, weighted } from './objects.ts';
import { foldersWith, kubectl, pull } from './puller.ts';

const test = fleetOf('ash', 'birch');

describe('an edit that a defaulted field is in the way of', () => {
  function switches({ deployment, service, object }) {
    const app = (name, fields = {}, options = {}) => {
      const made = deployment(name, 1, options);
      return { ...made, spec: { ...made.spec, ...fields } };
    };
    const set = (kind, name, fields = {}) =>
      object('apps/v1', kind, name, { spec: { ...app(name).spec, replicas: undefined, ...fields } });
    const probed = (name, readinessProbe) => app(name, {}, { container: { readinessProbe } });
    const mounting = (name, source) => app(name, {}, { pod: { volumes: [{ name: 'v', ...source }] } });
    const reading = (name, from) => app(name, {}, { container: { env: [{ name: 'A', ...from }] } });
    const onDelete = { updateStrategy: { type: 'OnDelete' } };
    return [
      [app('recreate'), app('recreate', { strategy: { type: 'Recreate' } })],
      [
        app('rolling', { strategy: { rollingUpdate: { maxSurge: 1 } } }),
        app('rolling', { strategy: { type: 'Recreate' } }),
      ],
      [set('StatefulSet', 'stateful'), set('StatefulSet', 'stateful', onDelete)],
      [set('DaemonSet', 'daemon'), set('DaemonSet', 'daemon', onDelete)],
      [probed('probe', { httpGet: { port: 80 } }), probed('probe', { exec: { command: ['true'] } })],
      [probed('tcp', { httpGet: { port: 80 } }), probed('tcp', { tcpSocket: { port: 80 } })],
      [mounting('volume', { configMap: { name: 'a' } }), mounting('volume', { secret: { secretName: 'a' } })],
      [mounting('empty', {}), mounting('empty', { configMap: { name: 'a' } })],
      [reading('env', { valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }), reading('env', { value: 'a' })],
      [service('node-port', { type: 'NodePort' }), service('node-port')],
      [service('balancer', { type: 'LoadBalancer', externalTrafficPolicy: 'Local' }), service('balancer')],
      [service('sticky', { sessionAffinity: 'ClientIP' }), service('sticky', { sessionAffinity: 'None' })],
      [service('external'), service('external', { type: 'ExternalName', externalName: 'example.com' })],
    ];
  }

  for (const adopted of [false, true]) {
    test(`arrives with the same UID${adopted ? ', also on what kubectl made' : ''}`, async ({ world }) => {
      const { repo, ash, policy } = world;
      const pairs = switches(world);
      const push = (side) => {
        const objects = pairs.map((pair) => pair[side]);
        repo.push({
          'all.yaml': [cluster('ash'), ...objects, policy('all', objects, {}, { conflictResolution: 'Overwrite' })],
        });
      };
      if (adopted) {
        await world.makeNamespace(ash);
        await kubectl(
          world,
          ash,
          ['apply', '-f', '-'],
          JSON.stringify({ apiVersion: 'v1', kind: 'List', items: pairs.map(([before]) => before) }),
        );
      }
      push(0);
      await world.run(['--once']).exited;
      const uids = await Promise.all(pairs.map(([before]) => world.uids(before)));
      push(1);
      await world.run(['--once']).exited;
      expect(statusOf(repo).problems.filter(({ severity }) => severity === 'error')).toEqual([]);
      expect(await Promise.all(pairs.map(([, after]) => ash.get(pathOf(after))))).toMatchObject(
        JSON.parse(JSON.stringify(pairs.map(([, after]) => after))),
      );
      expect(await Promise.all(pairs.map(([, after]) => world.uids(after)))).toEqual(uids);
      const writes = await world.watchWrites(['ash']);
      await world.run(['--once']).exited;
      expect(await writes()).toEqual([]);
    });
  }

  test("is still refused where the field is another controller's", async ({ world }) => {
    const { repo, ash, deployment, policy } = world;
    const web = deployment('web', 1);
    const push = (strategy) =>
      repo.push({ 'all.yaml': [cluster('ash'), { ...web, spec: { ...web.spec, strategy } }, policy('all', web)] });
    push(undefined);
    await world.run(['--once']).exited;
    await ash.apply({ ...web, spec: { strategy: { rollingUpdate: { maxSurge: 3 } } } }, { manager: 'tuner' });
    push({ type: 'Recreate' });
    expect((await world.run(['--once']).exited).status).toBe(1);
    expect((await ash.get(pathOf(web))).spec.strategy.rollingUpdate.maxSurge).toBe(3);
  });
});

describe('a drain keeps the count that autoscalers have chosen', () => {
  for (const mode of ['direct', 'git']) {
    test(mode, async ({ world }) => {
      const { repo, ash, birch, deployment, autoscaler, policy } = world;
      let isSlow = false;
      world.kubelets((_, { kind, spec }) => !(isSlow && kind === 'Deployment' && spec.replicas > 20));
      const [web, scaler] = [deployment('web', 10), autoscaler('web', 50)];
      const objects = [web, scaler, policy('web', web, weighted()), policy('scaler', scaler)];
      const sync = async (...names) => {
        for (const name of mode === 'git' ? names : []) await pull(world, name);
      };
      const holders = async () => (mode === 'git' ? foldersWith(world, 'web') : world.holders(web));
      const revision = repo.push({ 'all.yaml': objects, 'clusters.yaml': world.clusters });
      world.run(['--deliver', mode]);
      await statusAt(repo, revision);
      await sync('ash', 'birch');
      await soon(() => world.replicas(web)).toEqual({ ash: 5, birch: 5 });
      for (const server of [ash, birch]) await server.merge(`${pathOf(web)}/scale`, { spec: { replicas: 20 } });
      await statusWhere(repo, 'the live count', ({ counts }) => counts.replicas === 40 && counts.healthy === 2);

      isSlow = true;
      repo.git('fetch', '-q');
      repo.commit({
        'clusters.yaml': [cluster('ash'), cluster('birch', { taints: [{ key: 'drain', effect: 'NoExecute' }] })],
      });
      expect((await berth(['diff', repo.work, '--base', 'origin/main'])).stdout).toContain(
        'ash 10; autoscaled to ash 40',
      );
      await statusAt(repo, repo.push({}));
      if (mode === 'git')
        await kubectl(
          world,
          ash,
          ['apply', '--server-side', '--force-conflicts', '--field-manager', 'kustomize-controller', '-f', '-'],
          ['deployment.apps', 'horizontalpodautoscaler.autoscaling']
            .map((kind) => repo.remote('show', `berth/deploy:clusters/ash/${world.namespace}/${kind}/web.yaml`))
            .join('\n---\n'),
        );
      await soon(() => world.replicas(web)).toEqual({ ash: 40, birch: 20 });
      const minimum = async () => (await ash.get(pathOf(scaler))).spec.minReplicas;
      await soon(minimum).toBe(40);
      expect(await holders()).toEqual(['ash', 'birch']);

      isSlow = false;
      await soon(holders).toEqual(['ash']);
      await statusWhere(
        repo,
        'the end of the drain',
        ({ counts, moves }) => counts.replicas === 40 && !counts.moving && !moves.length,
      );
      if (mode === 'direct') await soon(minimum).toBe(1);
      expect((await world.replicas(web)).ash).toBe(40);
    });
  }
});

describe('a release whose new pods never get ready', () => {
  for (const mode of ['direct', 'git']) {
    test(`${mode}: keeps the old ConfigMap, and shows in status and explain`, async ({ world }) => {
      const { repo, ash, deployment, configMap, policy, namespace } = world;
      const web = deployment('web', 1);
      const release = async (name) => {
        const app = deployment('web', 1, { pod: { volumes: [{ name: 'settings', configMap: { name } }] } });
        await statusAt(
          repo,
          repo.push({
            'all.yaml': [cluster('ash'), app, configMap(name), policy('web', app, on('ash'), { propagateDeps: true })],
          }),
        );
        if (mode === 'git') await pull(world, 'ash');
        await soon(async () => (await ash.find(pathOf(web)))?.spec.template.spec.volumes[0].configMap.name).toBe(name);
      };
      const report = async (status) => {
        const observedGeneration = (await ash.get(pathOf(web))).metadata.generation;
        await ash.merge(`${pathOf(web)}/status`, {
          status: { observedGeneration, replicas: 1, updatedReplicas: 1, ...status },
        });
      };
      const READY = { readyReplicas: 1, availableReplicas: 1, conditions: null };
      const hasOld = async () =>
        mode === 'git'
          ? repo.remote('ls-tree', '-r', '--name-only', 'berth/deploy').includes('settings-1a.yaml')
          : (await ash.find(pathOf(configMap('settings-1a')))) !== undefined;
      const check = async () => (await berth(['status', repo.work, '--check'])).status;
      repo.push({});
      world.run(['--deliver', mode]);
      await release('settings-1a');
      await report(READY);
      await statusWhere(repo, 'health', ({ counts }) => counts.healthy === 2);
      expect(await check()).toBe(0);

      await release('settings-2b');
      const conditions = [{ type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' }];
      await report({ readyReplicas: null, availableReplicas: null, conditions });
      await soon(async () => (await berth(['status', repo.work])).stdout).toContain('ProgressDeadlineExceeded');
      expect([await check(), (await berth(['status', repo.work])).status]).toEqual([1, 0]);
      const explained = await berth(['explain', 'deploy/web', repo.work, '-n', namespace]);
      expect(explained.stdout).toMatch(/ash +Unhealthy +failed \(ProgressDeadlineExceeded\)/);
      expect(await hasOld()).toBe(true);

      await report(READY);
      await soon(hasOld).toBe(false);
    });
  }
});

test('a mark against pruning releases, also when it was added on the cluster', async ({ world }) => {
  const { repo, ash, configMap, policy } = world;
  const marked = configMap('marked', {}, { annotations: { 'helm.sh/resource-policy': 'keep' } });
  const [byHand, plain] = [configMap('by-hand'), configMap('plain')];
  repo.push({
    'base.yaml': [cluster('ash'), configMap('stays'), policy('all', plain)],
    'maps.yaml': [marked, byHand, plain],
  });
  const daemon = world.run(EVERY_SECOND);
  await soon(() => world.holders(byHand)).toEqual(['ash']);
  await ash.merge(pathOf(byHand), { metadata: { annotations: { 'argocd.argoproj.io/sync-options': 'Prune=false' } } });
  const revision = repo.push({ 'maps.yaml': null });
  await statusWhere(repo, 'one binding', (status) => status.revision === revision && status.counts.bindings === 1);
  await daemon.passes(1);
  const labels = await Promise.all(
    [marked, byHand, plain].map((map) => world.across(map, ({ metadata }) => metadata.labels ?? {})),
  );
  expect([labels, statusOf(repo).problems]).toEqual([[{ ash: {} }, { ash: {} }, {}], []]);
});
