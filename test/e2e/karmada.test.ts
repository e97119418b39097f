import { randomBytes } from 'node:crypto';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { KINDS } from '../../src/api/kinds.ts';
import { Client } from '../../src/kube/client.ts';
import { KubeconfigFile } from '../../src/kube/credentials.ts';
import { pathOf, startSandbox } from '../../src/sandbox/sandbox.ts';
import { berth } from '../support/cli.ts';
import { scratchRepository } from '../support/files.ts';
import { EVERY_SECOND, problemLike, startDaemon, statusAt, statusOf, statusWhere } from './daemon.ts';
import { conditionOf, soon } from './fleet.ts';
import { DELIVERED, standInKarmada } from './karmada-stand-in.ts';
import { cluster, objectsIn, on, weighted } from './objects.ts';

/** A running Karmada with at least two ready members, in place of the stand-in. See docs/development.md. */
const real = process.env.TEST_KARMADA_KUBECONFIG;

let [kubeconfig, client, ash, birch, sandbox, stopStandIn] = [real];
/** Each cluster and image that the stand-in has delivered, in order. */
const sent = [];
const call = (method, path, body, type) =>
  client.send({ method, path, body: JSON.stringify(body), headers: { 'content-type': type ?? 'application/json' } });
const hub = {
  find: (object) =>
    call('GET', pathOf(object)).catch((error) => (error.status === 404 ? undefined : Promise.reject(error))),
  apply: (object, manager = 'kubectl') =>
    call('PATCH', `${pathOf(object)}?fieldManager=${manager}&force=true`, object, 'application/apply-patch+yaml'),
  merge: (path, patch) => call('PATCH', path, patch, 'application/merge-patch+json'),
};

beforeAll(async () => {
  if (!real) {
    sandbox = await startSandbox(['hub']);
    kubeconfig = sandbox.servers.hub.kubeconfig;
    stopStandIn = await standInKarmada(sandbox.servers.hub, sent);
    for (const name of ['ash', 'birch']) await sandbox.servers.hub.apply(cluster(name, { syncMode: 'Push' }));
  }
  client = new Client(new KubeconfigFile(kubeconfig).credentials());
  [ash, birch] = (await call('GET', pathOf({ ...cluster(), metadata: {} }))).items.map(({ metadata }) => metadata.name);
});
afterAll(async () => {
  client?.close();
  await stopStandIn?.();
  await sandbox?.stop();
});

let [namespace, make, repo, daemon] = [];
beforeEach(async () => {
  namespace = `berth-test-${randomBytes(3).toString('hex')}`;
  make = objectsIn(namespace);
  repo = scratchRepository();
  await hub.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
});
afterEach(async ({ task }) => {
  if (task.result?.state === 'fail') console.log(daemon?.output().slice(-6000));
  await daemon?.stop();
  for (const { apiVersion, kind } of [
    make.deployment(),
    make.service(),
    make.configMap(),
    make.multiIngress(),
    make.policy('', []),
  ]) {
    await call('DELETE', pathOf({ apiVersion, kind, metadata: { namespace } }));
  }
  await call('DELETE', `/api/v1/namespaces/${namespace}`);
  await soon(
    async () =>
      (await call('GET', pathOf({ ...KINDS.ResourceBinding, kind: 'ResourceBinding', metadata: { namespace } }))).items,
  ).toEqual([]);
});

const run = (...flags) => {
  daemon = startDaemon([
    '--repo',
    repo.bare,
    '--deliver',
    'karmada',
    '--kubeconfig',
    kubeconfig,
    '--namespace',
    namespace,
    ...flags,
  ]);
  return daemon;
};
const bindingOf = ({ kind, metadata: { name } }) =>
  hub.find(make.object(KINDS.ResourceBinding.apiVersion, 'ResourceBinding', `${name}-${kind.toLowerCase()}`));
const sharesOf = async (object) =>
  Object.fromEntries((await bindingOf(object))?.spec.clusters?.map(({ name, replicas }) => [name, replicas]) ?? []);
const isObserved = async (object) => {
  const { metadata, status } = await bindingOf(object);
  return status?.schedulerObservedGeneration === metadata.generation;
};

describe(`--deliver karmada, against ${real ? 'a running Karmada' : 'a stand-in'}`, () => {
  test('keeps a source to its clusters, and refuses what one control plane cannot hold', async () => {
    const [web, api] = [make.deployment('web', 2), make.deployment('api', 1)];
    const sources = Object.entries({ staging: ash, production: birch }).map(([name, cluster]) => ({
      name,
      path: name,
      clusters: { clusterNames: [cluster] },
    }));
    repo.push({ 'berth.yaml': { sources }, 'staging/all.yaml': [web, api], 'production/all.yaml': web });
    run();
    await soon(() => Promise.all([web, api].map(sharesOf))).toEqual([{ [ash]: 2, [birch]: 2 }, { [ash]: 1 }]);
    const revision = repo.push({ 'production/all.yaml': make.deployment('web', 5) });
    await statusWhere(repo, 'a refusal', ({ refused }) => refused === revision);
    await problemLike(
      repo,
      /one template for a name, since it differs in the source staging and the source production/,
    );
    expect((await hub.find(web)).spec.replicas).toBe(2);
  });

  test.skipIf(real)(
    "applies templates in order, on Karmada's health, and replaces a Job for each version",
    async () => {
      const migrate = (version) => {
        const pod = { restartPolicy: 'Never', containers: [{ name: 'main', image: `migrate:${version}` }] };
        return make.object(
          'batch/v1',
          'Job',
          'migrate',
          { spec: { template: { spec: pod } } },
          { annotations: { 'berth.dev/rerun': 'on-change' } },
        );
      };
      const metadata = { annotations: { 'berth.dev/depends-on': 'Job/migrate' } };
      const web = (version, replicas) => make.deployment('web', replicas, { image: `web:${version}`, metadata });
      const shown = async (object) => {
        const { spec } = (await hub.find(object)) ?? {};
        return spec && [spec.template.spec.containers[0].image, spec.replicas].join(' ').trim();
      };
      // Karmada sums the members' statuses into the template.
      const at = new Date().toISOString();
      const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
      const complete = () =>
        hub.merge(`${pathOf(migrate(0))}/status`, {
          status: { conditions, succeeded: 1, startTime: at, completionTime: at },
        });
      repo.push({ 'release.yaml': [migrate(1), web(1, 2)], 'policy.yaml': make.policy('all', [web(0), migrate(0)]) });
      run();
      await statusWhere(
        repo,
        'a wait',
        ({ moves }) => moves[0]?.update && /migrate to complete/.test(moves[0].waitingFor),
      );
      expect([await shown(migrate(0)), await shown(web(0))]).toEqual(['migrate:1', undefined]);
      await complete();
      await soon(() => shown(web(0))).toBe('web:1 2');
      repo.push({ 'release.yaml': [migrate(2), web(2, 3)] });
      await soon(async () => [await shown(migrate(0)), await shown(web(0))]).toEqual(['migrate:2', 'web:1 3']);
      await complete();
      await soon(() => shown(web(0))).toBe('web:2 3');
    },
  );

  test.skipIf(real)('stops a bad image at the canary and takes it back, and lets a good one pass', async () => {
    const web = (image) => make.deployment('web', 2, { image, metadata: { labels: { [DELIVERED]: 'true' } } });
    const stages = [{ name: 'canary', clusters: { clusterNames: [ash] } }];
    const careful = (timeout) =>
      make.object(KINDS.RolloutPolicy.apiVersion, 'RolloutPolicy', 'careful', { spec: { stages, timeout } });
    const policy = make.policy('web', web('web:1'));
    const suspension = async () => (await bindingOf(web('web:1'))).spec.suspension;
    const reaches = (state, revision) =>
      statusWhere(repo, state, ({ rollouts }) => rollouts?.[0]?.state === state && rollouts[0].revision === revision);
    const first = repo.push({ 'web.yaml': web('web:1'), 'policy.yaml': policy, 'rollout.yaml': careful('10m') });
    run();
    await reaches('Complete', first);

    const bad = repo.push({ 'web.yaml': web('bad:2') });
    await soon(() => sent.at(-1)).toEqual([ash, 'bad:2']);
    expect(await suspension()).toEqual({ dispatchingOnClusters: { clusterNames: [birch] } });
    repo.push({ 'rollout.yaml': careful('1s') });
    await reaches('RolledBack', bad);
    await soon(suspension).toBeUndefined();

    await reaches('Complete', repo.push({ 'web.yaml': web('web:3'), 'rollout.yaml': careful('10m') }));
    const history = (cluster) => sent.filter(([name]) => name === cluster).map(([, image]) => image);
    expect(history(ash)).toEqual(['web:1', 'bad:2', 'web:1', 'web:3']);
    expect(history(birch)).toEqual(['web:1', 'web:3']);
    expect(sent.at(-1)).toEqual([birch, 'web:3']);
    await soon(async () => (await hub.find(policy)).spec.suspension).toBeUndefined();
  });

  test("applies Git, schedules, keeps Karmada's conditions, and follows each generation", async () => {
    const web = make.deployment('web', 6);
    const policy = make.policy('web', web, weighted({ [ash]: 2, [birch]: 1 }));
    repo.push({ 'web.yaml': web, 'policy.yaml': policy });
    run(...EVERY_SECOND);
    await soon(() => sharesOf(web)).toEqual({ [ash]: 4, [birch]: 2 });
    expect((await hub.find(policy)).spec.schedulerName).toBe('berth');
    await soon(async () => conditionOf(await bindingOf(web), 'FullyApplied')?.status).toBe('True');
    await soon(() => isObserved(web)).toBe(true);

    const { generation } = (await bindingOf(web)).metadata;
    repo.push({ 'web.yaml': make.deployment('web', 6, { image: 'web:2' }) });
    await soon(async () => (await bindingOf(web)).metadata.generation).toBeGreaterThan(generation);
    await soon(() => isObserved(web)).toBe(true);

    repo.push({ 'policy.yaml': make.policy('web', web, on('nowhere')) });
    await soon(async () => conditionOf(await bindingOf(web), 'Scheduled')).toMatchObject({
      status: 'False',
      reason: 'NoClusterFit',
    });
    const binding = await bindingOf(web);
    expect(await sharesOf(web)).toEqual({ [ash]: 4, [birch]: 2 });
    expect(await isObserved(web)).toBe(false);
    expect(conditionOf(binding, 'FullyApplied').status).toBe('True');
    const applied = binding.metadata.managedFields.find(
      ({ manager, operation }) => manager === 'berth' && operation === 'Apply',
    );
    expect(Object.keys(applied.fieldsV1['f:spec']).filter((field) => field !== '.')).toEqual(['f:clusters']);

    await statusWhere(repo, 'it unschedulable', ({ mode, counts }) => mode === 'karmada' && counts.unschedulable === 1);
    const versions = async () =>
      [await bindingOf(web), await hub.find(policy)].map(({ metadata }) => metadata.resourceVersion);
    const before = await versions();
    await daemon.passes(2);
    expect(await versions()).toEqual(before);
  });

  test("schedules what Argo CD applied, and leaves an existing policy's scheduler alone", async () => {
    const tracked = { annotations: { 'argocd.argoproj.io/tracking-id': `shop:apps/Deployment:${namespace}/theirs` } };
    const theirs = make.deployment('theirs', 2, { metadata: tracked });
    const older = make.policy('older', make.configMap('settings'), on(ash));
    await hub.apply(
      make.policy('theirs', theirs, { ...on(ash, birch), ...weighted() }, { schedulerName: 'berth' }),
      'argocd-controller',
    );
    await hub.apply(theirs, 'argocd-controller');
    await hub.apply(older);
    const revision = repo.push({
      'all.yaml': [make.policy('older', make.configMap('settings'), on(birch)), make.configMap('settings')],
    });
    run();

    await soon(() => sharesOf(theirs)).toEqual({ [ash]: 1, [birch]: 1 });
    await soon(async () => (await hub.find(older)).spec).toMatchObject({
      schedulerName: 'default-scheduler',
      placement: on(birch),
    });
    await soon(() => bindingOf(make.configMap('settings'))).toBeDefined();
    expect((await statusAt(repo, revision)).problems).toEqual([]);
    const writers = async (object) => object.metadata.managedFields.map(({ manager }) => manager);
    expect(await writers(await bindingOf(make.configMap('settings')))).not.toContain('berth');
    expect(await writers(await hub.find(theirs))).not.toContain('berth');

    await daemon.stop();
    if (real) return;
    run('--scheduler-name', 'default-scheduler');
    await soon(async () => Object.keys(await sharesOf(make.configMap('settings')))).toEqual([birch]);
  });

  test('gates the removal of templates and of clusters, and honours a pause', async () => {
    const maps = Array.from({ length: 7 }, (_, index) => make.configMap(`map-${index}`));
    const placed = async () => [
      ...new Set((await Promise.all(maps.map(sharesOf))).map((shares) => Object.keys(shares).join())),
    ];
    const approve = async (revision) => {
      const { holds } = await statusWhere(
        repo,
        'a hold',
        (status) => status.revision === revision && status.holds[0]?.items.length === 7,
      );
      return () => repo.push({}, `Approve\n\nBerth-Approve: ${holds[0].id}`);
    };
    const policyOn = (...names) => ({
      'policy.yaml': make.policy('all', maps[0], on(...names), {
        resourceSelectors: maps.map(({ apiVersion, kind, metadata: { name } }) => ({ apiVersion, kind, name })),
      }),
    });
    repo.push({ 'maps.yaml': maps, ...policyOn(ash) });
    run(...EVERY_SECOND);
    await soon(placed).toEqual([ash]);

    const command = (name) => berth([name, '--kubeconfig', kubeconfig, '--namespace', namespace]);
    await command('pause');
    await statusWhere(repo, 'the pause', ({ pauses }) => pauses.length === 1);
    await statusAt(repo, repo.push(policyOn(ash, birch)));
    await daemon.passes(1);
    expect(await placed()).toEqual([ash]);
    await command('resume');
    await soon(placed).toEqual([`${ash},${birch}`]);

    const letClusterGo = await approve(repo.push(policyOn(birch)));
    expect(await placed()).toEqual([`${ash},${birch}`]);
    letClusterGo();
    await soon(placed).toEqual([birch]);

    const emptied = repo.push({ 'maps.yaml': null });
    await approve(emptied);
    await daemon.stop();
    await run(...EVERY_SECOND).passes(2);
    expect(await hub.find(maps[0])).toBeDefined();
    (await approve(emptied))();
    await soon(() => Promise.all(maps.map(hub.find))).toEqual(maps.map(() => undefined));
  });

  test('a newer record of its templates stops every write of them, until it is restored', async () => {
    const map = (value) => make.configMap('settings', { value });
    const valueOnHub = async () => (await hub.find(map()))?.data.value;
    repo.push({ 'policy.yaml': make.policy('all', map(), on(ash)), 'map.yaml': map('old') });
    run();
    await soon(valueOnHub).toBe('old');
    const setFormat = (format) => hub.merge(pathOf(make.configMap('berth-applied')), { data: { format } });
    await setFormat('3');
    await problemLike(repo, /Nothing from Git is applied to the hub, because .*berth-applied has format 3/);
    await statusAt(repo, repo.push({ 'map.yaml': map('new') }));
    expect(await valueOnHub()).toBe('old');
    await setFormat('2');
    await soon(valueOnHub).toBe('new');
  });

  test('keeps replaced config until Karmada reports the workload healthy, and reports a template with no record', async () => {
    const release = (name) => {
      const web = make.deployment('web', 1, { container: { envFrom: [{ configMapRef: { name } }] } });
      return { 'all.yaml': [web, make.configMap(name), make.policy('all', [web, make.configMap(name)], on(ash))] };
    };
    const [web, old] = [make.deployment('web', 1), make.configMap('settings-1')];
    repo.push(release('settings-1'));
    run(...EVERY_SECOND);
    await soon(() => sharesOf(web)).toEqual({ [ash]: 1 });
    await statusAt(repo, repo.push(release('settings-2')));
    await daemon.passes(2);
    expect(await hub.find(old)).toBeDefined();
    const observedGeneration = (await hub.find(web)).metadata.generation;
    const status = { observedGeneration, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    await hub.merge(`${pathOf(web)}/status`, { status });
    await soon(() => hub.find(old)).toBeUndefined();

    const [template, ...rest] = release('settings-2')['all.yaml'];
    repo.push({ 'all.yaml': [{ ...template, spec: { ...template.spec, strategy: { type: 'Recreate' } } }, ...rest] });
    await soon(async () => (await hub.find(web)).spec.strategy).toEqual({ type: 'Recreate' });

    await daemon.stop();
    await call('DELETE', pathOf(make.configMap('berth-applied')));
    repo.push(release('settings-3'));
    run();
    await problemLike(repo, /settings-2 on the hub: Berth applied it and has no record of it/);
  });

  test('fills in the status of an ingress from remedy actions, and warns of what the webhook would refuse', async () => {
    const [front, ingress] = [make.service('web'), make.multiIngress('web', 'web')];
    const spread = make.policy('spread', make.deployment('x'), {
      spreadConstraints: [{ spreadByField: 'region', minGroups: 1, maxGroups: 2 }],
    });
    await hub.apply(ingress, 'argocd-controller');
    repo.push({ 'all.yaml': [front, spread, make.policy('web', front, on(ash, birch))] });
    run();
    await soon(async () => (await hub.find(ingress)).status?.serviceLocations).toEqual([
      { name: 'web', clusters: [ash, birch] },
    ]);
    await problemLike(repo, /Karmada.*cluster/);

    const block = {
      apiVersion: KINDS.Remedy.apiVersion,
      kind: 'Remedy',
      metadata: { name: namespace },
      spec: { clusterAffinity: { clusterNames: [ash] }, actions: ['TrafficControl'] },
    };
    const setActions = (remedyActions) => hub.merge(`${pathOf(cluster(ash))}/status`, { status: { remedyActions } });
    await (real ? hub.apply(block) : setActions(['TrafficControl']));
    await soon(async () => (await hub.find(ingress)).status.trafficBlockClusters).toEqual([ash]);
    await (real ? call('DELETE', pathOf(block)) : setActions(null));
    await soon(async () => (await hub.find(ingress)).status.trafficBlockClusters).toBeUndefined();
    expect(statusOf(repo).mode).toBe('karmada');
  });
});
