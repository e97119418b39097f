import { describe, expect } from 'vitest';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { EVERY_SECOND, problemLike, statusAt, statusOf, statusWhere } from './daemon.ts';
import { fleetOf, soon } from './fleet.ts';
import { cluster, on, remedy, weighted } from './objects.ts';
import { kubectl, pull } from './puller.ts';

const test = fleetOf('ash', 'birch');
const OVERWRITE = { conflictResolution: 'Overwrite' };

describe('--deliver direct, beside other tools', () => {
  test("leaves their objects alone, names the owner, and copies nobody's marks", async ({ world }) => {
    const { repo, ash, configMap, policy, namespace } = world;
    const tracking = (name) => ({ 'argocd.argoproj.io/tracking-id': `shop:/ConfigMap:${namespace}/${name}` });
    const theirs = {
      argo: ['argocd-controller', { annotations: tracking('argo') }, 'Argo CD (shop)'],
      'argo-label': ['argocd-controller', { labels: { 'app.kubernetes.io/instance': 'shop' } }, 'Argo CD'],
      flux: ['kustomize-controller', { labels: { 'kustomize.toolkit.fluxcd.io/name': 'apps' } }, 'Flux (apps)'],
      helm: ['helm', { annotations: { 'meta.helm.sh/release-name': 'shop' } }, 'Helm (shop)'],
      karmada: ['karmada-controller-manager', { labels: { 'karmada.io/managed': 'true' } }, 'Karmada'],
    };
    await world.makeNamespace(ash);
    for (const [name, [manager, metadata]] of Object.entries(theirs))
      await ash.apply(configMap(name, { a: 'theirs' }, metadata), { manager });
    await ash.apply(world.service('by-hand'));
    const exported = configMap(
      'exported',
      { a: '1' },
      { annotations: tracking('exported'), labels: { 'app.kubernetes.io/managed-by': 'Helm' } },
    );
    const policies = [
      policy('maps', exported, on('ash'), OVERWRITE),
      policy('services', world.service('x'), on('ash')),
    ];
    repo.push({
      'base.yaml': [...world.clusters, exported, ...policies, world.service('by-hand')],
      'theirs.yaml': Object.keys(theirs).map((name) => configMap(name)),
    });

    const writes = await world.watchWrites(['ash']);
    const daemon = world.run(EVERY_SECOND);
    await problemLike(repo, /by-hand on ash: .*conflictResolution: Overwrite/);
    const messages = statusOf(repo).problems.map(({ message }) => message);
    for (const [name, [, , owner]] of Object.entries(theirs)) {
      expect(messages).toContain(
        `ConfigMap ${namespace}/${name} on ash: It is managed by ${owner}, so Berth leaves it alone.`,
      );
    }
    expect(Object.keys((await ash.get(pathOf(exported))).metadata.annotations)).toEqual([
      'berth.dev/hash',
      'berth.dev/installation',
    ]);
    await daemon.passes(2);

    // Flux takes over what Berth made, and then all of it leaves Git.
    await ash.apply(configMap('exported', { a: 'flux' }, theirs.flux[1]), { manager: 'kustomize-controller' });
    await problemLike(repo, /exported on ash: It is managed by Flux/);
    repo.push({ 'theirs.yaml': null });
    await statusWhere(repo, 'two bindings', ({ counts }) => counts.bindings === 2);
    expect(await writes()).toEqual([`ash patch ${pathOf(exported)}`]);
  });

  test('adopts from the live split, restarts no pod, and can later drop what kubectl wrote', async ({ world }) => {
    const { repo, ash, birch, deployment, configMap, policy } = world;
    const settings = configMap('settings', { a: '1', b: '2' });
    const restarted = (object) => {
      object.spec.template.metadata.annotations = { 'kubectl.kubernetes.io/restartedAt': '2026-01-01T00:00:00Z' };
      return object;
    };
    for (const [server, replicas] of [
      [ash, 5],
      [birch, 1],
    ]) {
      await world.makeNamespace(server);
      const items = [restarted(deployment('web', replicas)), configMap('settings', { ...settings.data, stray: '3' })];
      await kubectl(
        world,
        server,
        ['apply', '--validate=false', '-f', '-'],
        JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
      );
    }
    const web = deployment('web', 6);
    const workloads = () => world.across(web, ({ metadata, spec }) => [metadata.uid, spec]);
    const before = await workloads();
    const replicaScheduling = {
      ...weighted().replicaScheduling,
      weightPreference: { dynamicWeight: 'AvailableReplicas' },
    };
    repo.push({
      'base.yaml': [...world.clusters, web, policy('all', [web, settings], { replicaScheduling }, OVERWRITE)],
      'settings.yaml': settings,
    });

    expect((await world.run(['--once']).exited).status).toBe(0);
    expect((await world.binding(web)).spec.clusters).toEqual([
      { name: 'ash', replicas: 5 },
      { name: 'birch', replicas: 1 },
    ]);
    expect(await workloads()).toEqual(before);
    expect((await ash.get(pathOf(settings))).data).toEqual({ a: '1', b: '2' });

    repo.push({ 'settings.yaml': configMap('settings', { a: '1' }) });
    const writes = await world.watchWrites(['ash']);
    await world.run(['--once']).exited;
    expect((await ash.get(pathOf(settings))).data).toEqual({ a: '1' });
    expect(await writes()).toEqual([`ash patch ${pathOf(settings)}`]);
  });

  test('an autoscaler owns the count, with no write and no dip at the hand-over', async ({ world }) => {
    const { repo, ash, deployment, object, policy } = world;
    const web = (replicas, image) => ({ 'web.yaml': deployment('web', replicas, { image }) });
    const path = pathOf(deployment('web'));
    const start = repo.push({
      'base.yaml': [...world.clusters, policy('all', deployment('web'), on('ash'))],
      ...web(2, 'web:1'),
    });
    const daemon = world.run(EVERY_SECOND);
    await statusAt(repo, start);
    const scaler = object('autoscaling/v2', 'HorizontalPodAutoscaler', 'web', {
      spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' }, maxReplicas: 9 },
    });
    await ash.apply(scaler);
    const state = async () =>
      (await ash.get(path).then(({ spec }) => [spec.replicas, spec.template.spec.containers[0].image])).join(' ');
    repo.push(web(3, 'web:2'));
    await soon(state).toBe('2 web:2');

    const writes = await world.watchWrites(['ash']);
    await ash.merge(`${path}/scale?fieldManager=kube-controller-manager`, { spec: { replicas: 5 } });
    await daemon.passes(2);
    expect([await state(), await writes()]).toEqual(['5 web:2', []]);
    repo.push(web(3, 'web:3'));
    await soon(state).toBe('5 web:3');

    await ash.remove(pathOf(scaler));
    await soon(state).toBe('3 web:3');
  });
});

describe('--deliver git', () => {
  const filesOf = (repo) => repo.remote('ls-tree', '-r', '--name-only', 'berth/deploy').split('\n');
  const replicasIn = (world, name) =>
    filesOf(world.repo).includes(`clusters/${name}/${world.namespace}/deployment.apps/web.yaml`)
      ? Number(
          /replicas: (\d+)/.exec(
            world.repo.remote('show', `berth/deploy:clusters/${name}/${world.namespace}/deployment.apps/web.yaml`),
          )[1],
        )
      : undefined;

  test('needs no cluster, builds folders that a server accepts, and rewrites only what changed', async ({ world }) => {
    const { repo, ash, deployment, configMap, claim, policy, namespace } = world;
    const [web, odd] = [deployment('web', 4), configMap('kustomization', { answer: 'no', mode: '0644' })];
    const role = world.object('rbac.authorization.k8s.io/v1', 'Role', 'Shop:Reader', { rules: [] });
    repo.push({
      'base.yaml': [
        ...world.clusters,
        web,
        claim('data'),
        role,
        policy('all', [web, odd, role, claim('x')], on('ash')),
      ],
      'odd.yaml': odd,
    });
    const once = async () => {
      const { status, stderr } = await world.start(['--once']).exited;
      expect(status, stderr).toBe(0);
    };
    await once();
    expect(await pull(world, 'birch')).toContain('configmap/berth-empty');
    await pull(world, 'ash');
    expect((await ash.get(pathOf(odd))).data).toEqual(odd.data);
    expect(await world.replicas(web)).toEqual({ ash: 4 });
    expect(await world.holders(role)).toEqual(['ash']);
    expect((await ash.get(pathOf(claim('data')))).metadata.annotations['kustomize.toolkit.fluxcd.io/prune']).toBe(
      'disabled',
    );
    expect(statusOf(repo)).toMatchObject({ mode: 'git', observed: false, counts: { bindings: 4 } });

    const refs = repo.remote('show-ref');
    await once();
    expect(repo.remote('show-ref')).toBe(refs);
    repo.push({ 'odd.yaml': configMap('kustomization', { answer: 'yes' }) });
    await once();
    expect(repo.remote('diff', '--name-only', 'berth/deploy~', 'berth/deploy')).toMatch(
      new RegExp(`^clusters/ash/${namespace}/configmap/kustomization_\\w+\\.yaml$`),
    );
  });

  test('gates removals before the push, and heals when the status branch lags or is lost', async ({ world }) => {
    const { repo, configMap, deployment, policy } = world;
    const maps = Array.from({ length: 8 }, (_, index) => configMap(`map-${index}`));
    const kept = deployment('web', 1);
    const mapFiles = () => filesOf(repo).filter((file) => file.includes('/configmap/'));
    const once = () => world.start(['--once']).exited;
    const base = [
      cluster('ash'),
      configMap('stays'),
      policy('maps', maps[0]),
      policy('kept', kept, {}, { preserveResourcesOnDeletion: true }),
    ];
    repo.push({ 'base.yaml': base, 'maps.yaml': maps, 'kept.yaml': kept });
    await once();

    // As if the process had died between the two pushes.
    const lagging = repo.remote('rev-parse', 'berth/status');
    repo.push({ 'extra.yaml': configMap('extra') });
    await once();
    repo.remote('update-ref', 'refs/heads/berth/status', lagging);
    repo.push({ 'extra.yaml': null, 'kept.yaml': null });
    await once();
    expect(mapFiles()).toHaveLength(9);
    expect(repo.remote('show', `berth/deploy:clusters/ash/${world.namespace}/deployment.apps/web.yaml`)).toContain(
      'Prune=false',
    );

    repo.remote('update-ref', '-d', 'refs/heads/berth/status');
    repo.push({ 'maps.yaml': null });
    await once();
    expect(mapFiles()).toHaveLength(9);
    const [hold] = statusOf(repo).holds;
    repo.push({}, `Approve\n\nBerth-Approve: ${hold.id}`);
    await once();
    expect(mapFiles()).toHaveLength(1);
    expect(statusOf(repo)).toMatchObject({ holds: [], counts: { bindings: 1 } });

    repo.push({ 'base.yaml': [cluster('birch'), ...base.slice(1)] });
    await once();
    expect(filesOf(repo).filter((file) => file.startsWith('clusters/ash/'))).toEqual([
      'clusters/ash/empty.yaml',
      'clusters/ash/kustomization.yaml',
    ]);
    expect(statusOf(repo).clusters.map(({ name }) => name)).toEqual(['birch']);
  });

  test('follows a hub, grows before it shrinks, honours a pause, and publishes decisions', async ({ world }) => {
    const { repo, hub, deployment, policy, namespace } = world;
    world.kubelets();
    const web = deployment('web', 4);
    const stuck = world.configMap('stuck');
    repo.push({
      'all.yaml': [cluster('ash'), web, stuck, remedy(undefined, 'DnsReady'), policy('stuck', stuck, on('nowhere'))],
      'policy.yaml': policy('web', web, weighted()),
    });
    const writes = await world.watchWrites(['ash', 'birch']);
    const daemon = world.run(['--deliver', 'git', '--decisions-namespace', 'argocd', ...EVERY_SECOND]);
    const decisions = async () =>
      Object.fromEntries(
        (await hub.get('/apis/berth.dev/v1alpha1/namespaces/argocd/placementdecisions')).items.map(
          ({ metadata, status }) => [metadata.name, status.clusters],
        ),
      );
    const decided = (...clusters) => soon(decisions).toEqual({ [`${namespace}.web-deployment`]: clusters });
    await decided({ name: 'ash', replicas: 4 });
    await pull(world, 'ash');
    await statusWhere(repo, 'health', ({ observed, counts }) => observed && counts.healthy === 1);

    await hub.apply(cluster('birch'));
    await decided({ name: 'ash', replicas: 4 }, { name: 'birch', replicas: 2 });
    expect([replicasIn(world, 'ash'), replicasIn(world, 'birch')]).toEqual([4, 2]);
    await pull(world, 'birch');
    await soon(() => replicasIn(world, 'ash')).toBe(2);
    await world.setCondition('ash', 'DnsReady', 'False');
    await statusWhere(repo, 'the remedy', ({ clusters }) => clusters[0].remedyActions.includes('TrafficControl'));

    await hub.apply({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { namespace: 'berth-system', name: 'berth-pauses' },
      data: { fleet: 'by hand' },
    });
    await statusWhere(repo, 'the pause', ({ pauses }) => pauses.length === 1);
    const tip = repo.remote('rev-parse', 'berth/deploy');
    await statusAt(
      repo,
      repo.push({ 'policy.yaml': policy('web', web, on('nowhere')), 'more.yaml': deployment('more', 1) }),
    );
    expect(repo.remote('rev-parse', 'berth/deploy')).toBe(tip);
    await hub.remove('/api/v1/namespaces/berth-system/configmaps/berth-pauses');
    await statusWhere(repo, 'three unschedulable', ({ counts }) => counts.unschedulable === 3);
    await daemon.passes(1);
    await decided({ name: 'ash', replicas: 2 }, { name: 'birch', replicas: 2 });
    expect(await writes()).toEqual([]);
  });
});
