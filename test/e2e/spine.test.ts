import { execFileSync } from 'node:child_process';
import { describe, expect } from 'vitest';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { findTool } from '../../src/sandbox/tools.ts';
import { berth } from '../support/cli.ts';
import { serveGit } from '../support/git-server.ts';
import { EVERY_SECOND, problemLike, statusAt, statusOf, statusWhere } from './daemon.ts';
import { conditionOf, fleetOf, soon } from './fleet.ts';
import { cluster, clusterPolicy, crd, on, remedy, weighted } from './objects.ts';

const test = fleetOf('ash', 'birch', 'cedar');

describe('from a push to clusters and back', () => {
  test('places, applies, reports, follows pushes and then rests', async ({ world }) => {
    const { repo, hub, deployment, policy, configMap } = world;
    world.kubelets();
    const [web, settings] = [deployment('web', 6), configMap('settings')];
    const first = repo.push({
      'clusters.yaml': [
        cluster('ash', { provider: 'aws', region: 'eu', zone: 'eu-1' }),
        cluster('birch', { region: 'eu' }),
        cluster('cedar', { region: 'us' }),
      ],
      'web.yaml': web,
      'settings.yaml': settings,
      'policies.yaml': [
        policy('web', web, weighted({ ash: 2, birch: 1 })),
        policy('settings', settings, {
          clusterAffinity: { fieldSelector: { matchExpressions: [{ key: 'region', operator: 'In', values: ['us'] }] } },
        }),
      ],
    });
    const daemon = world.elect(EVERY_SECOND);

    await soon(() => world.replicas(web)).toEqual({ ash: 4, birch: 2 });
    await soon(() => world.holders(settings)).toEqual(['cedar']);
    await statusWhere(repo, 'all healthy', ({ counts }) => counts.healthy === 2);
    const binding = await world.binding(web);
    expect(binding.spec.clusters).toEqual([
      { name: 'ash', replicas: 4 },
      { name: 'birch', replicas: 2 },
    ]);
    expect(binding.status).toMatchObject({
      schedulerObservedGeneration: binding.metadata.generation,
      conditions: [
        { type: 'Scheduled', status: 'True' },
        { type: 'FullyApplied', status: 'True' },
      ],
      aggregatedStatus: [
        { clusterName: 'ash', applied: true, health: 'Healthy', status: { replicas: 4, readyReplicas: 4 } },
        { clusterName: 'birch', applied: true, health: 'Healthy' },
      ],
    });
    expect(binding.metadata.managedFields).toContainEqual(
      expect.objectContaining({ manager: 'berth', operation: 'Apply' }),
    );
    expect(await hub.find(pathOf(web))).toBeUndefined();
    const ash = await hub.get(pathOf(cluster('ash')));
    expect(ash.spec).toMatchObject({ provider: 'aws', region: 'eu' });
    expect(conditionOf(ash, 'Ready').status).toBe('True');
    expect(ash.status.kubernetesVersion).toMatch(/^v1\./);
    expect(ash.status.apiEnablements.find(({ groupVersion }) => groupVersion === 'apps/v1').resources).toContainEqual({
      name: 'deployments',
      kind: 'Deployment',
    });
    const table = execFileSync(
      await findTool('kubectl'),
      ['--kubeconfig', hub.kubeconfig, '--cache-dir', world.sandbox.dir, 'get', 'rb', '-n', world.namespace],
      { encoding: 'utf8' },
    );
    expect(table).toMatch(/SCHEDULED +FULLYAPPLIED[\s\S]*web-deployment .* True +True/);
    if (!process.env.TEST_KARMADA_CRDS) expect(table).toMatch(/web-deployment +6 /);
    expect(statusOf(repo).revision).toBe(first);
    expect(repo.remote('show', 'berth/status:README.md')).toContain(`${world.namespace}/web`);

    await hub.merge(world.bindingPath(web), { metadata: { annotations: { team: 'payments' } } });
    const uids = await world.uids(web);
    const second = repo.push({ 'web.yaml': deployment('web', 9), 'settings.yaml': null });
    await soon(() => world.replicas(web)).toEqual({ ash: 6, birch: 3 });
    await soon(() => world.holders(settings)).toEqual([]);
    await soon(() => world.binding(settings)).toBeUndefined();
    await daemon.says('delivered', { revision: second });
    await statusWhere(
      repo,
      'the second push settled',
      ({ revision, counts }) => revision === second && counts.healthy === 1 && counts.bindings === 1,
    );
    expect(await world.uids(web)).toEqual(uids);
    const scaled = await world.binding(web);
    expect(scaled.metadata.annotations.team).toBe('payments');
    expect(scaled.status.schedulerObservedGeneration).toBe(binding.metadata.generation + 1);
    expect(repo.remote('log', '--format=%B', 'berth/status')).toMatch(/web.*ash 4.*ash 6/);
    await soon(async () =>
      (await hub.get(`/api/v1/namespaces/${world.namespace}/events`)).items.map(({ reason }) => reason),
    ).toContain('Moved');

    expect((await daemon.get('/readyz')).status).toBe(200);
    expect(await (await daemon.get('/')).text()).toContain('web');
    const metrics = await (await daemon.get('/metrics')).text();
    expect(metrics).toContain('berth_bindings{state="healthy"} 1');
    expect(metrics).toContain('berth_cluster_ready{cluster="ash"} 1');
    expect(metrics).toMatch(/berth_delivery_duration_seconds_count [12]/);
    expect((await daemon.get('/elsewhere')).status).toBe(404);

    await daemon.passes(1);
    const tip = repo.remote('rev-parse', 'berth/status');
    const writes = await world.watchWrites();
    await daemon.passes(2);
    expect((await daemon.stop()).status).toBe(0);
    const restarted = world.elect(['--once']);
    expect((await restarted.exited).status).toBe(0);
    expect(await writes()).toEqual([]);
    expect(repo.remote('rev-parse', 'berth/status')).toBe(tip);
  });

  test('over smart HTTP: refuses a bad commit, takes a force-push, and delivers while the status cannot be pushed', async ({
    world,
  }) => {
    const { repo, configMap, policy } = world;
    const token = 'git-token-0123456789';
    let refusePushes = false;
    const intercept = (request, response) =>
      refusePushes && request.url.includes('receive-pack') && response.writeHead(403).end();
    const server = await serveGit(repo.bare, { token, intercept });
    world.after(server.close);
    const [one, two] = [configMap('one'), configMap('two')];
    const good = repo.push({
      'clusters.yaml': world.clusters,
      'one.yaml': one,
      'two.yaml': two,
      'policy.yaml': policy('all', one, on('ash')),
    });
    const daemon = world.run(['--repo', server.url, '--interval', '200ms'], { env: { BERTH_GIT_TOKEN: token } });
    await statusAt(repo, good);

    const bad = repo.push({
      'one.yaml': configMap('one', { a: '2' }),
      'two.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: two\n data: {}\n',
    });
    const status = await statusWhere(repo, 'the refusal', ({ refused }) => refused === bad);
    expect(status.revision).toBe(good);
    expect(status.problems).toContainEqual(expect.objectContaining({ severity: 'error', file: 'two.yaml', line: 5 }));
    expect(await world.across(one, ({ data }) => data.a)).toEqual({ ash: '1' });
    expect(await world.holders(two)).toEqual(['ash']);

    refusePushes = true;
    repo.git('checkout', '-q', '--orphan', 'rewritten');
    repo.commit({ 'two.yaml': two });
    repo.git('branch', '-M', 'main');
    const forced = repo.push({});
    await soon(() => world.across(one, ({ data }) => data.a)).toEqual({ ash: '2' });
    await daemon.says('cannot push the status');

    repo.git('fetch', '-q', 'origin', 'berth/status');
    repo.git('checkout', '-q', '-b', 'berth/status', 'FETCH_HEAD');
    const theirs = repo.push({ 'NOTES.md': 'By hand.\n' });
    refusePushes = false;
    expect((await statusAt(repo, forced)).refused).toBeUndefined();
    expect(repo.remote('rev-list', 'berth/status')).toContain(theirs);
    expect(repo.remote('show', 'berth/status:NOTES.md')).toBe('By hand.');
    expect(daemon.output()).not.toContain(token);
  });

  test('changes no field, and brings a CRD and its instance in one commit', async ({ world }) => {
    const { repo, ash, object, configMap, policy } = world;
    const peers = [
      { namespaceSelector: { matchLabels: { team: 'a' } } },
      { ipBlock: { cidr: '10.0.0.0/8', except: ['10.1.0.0/16'] } },
    ];
    const fence = object('networking.k8s.io/v1', 'NetworkPolicy', 'fence', {
      spec: { podSelector: {}, policyTypes: ['Ingress'], ingress: [{ from: peers }] },
    });
    const size = { type: 'string', default: 'small', enum: ['small', 'large'] };
    const schema = {
      type: 'object',
      properties: { spec: { type: 'object', properties: { size }, 'x-kubernetes-preserve-unknown-fields': true } },
    };
    const widgets = crd('shop.example.com', 'Widget', { schema });
    const widget = object('shop.example.com/v1', 'Widget', 'first', {
      spec: { constructor: 'kept', ['__proto__']: 'too' },
    });
    const odd = configMap('odd', { text: 'a\u0085b\u007fc\u2028d\ufeffe\uffff 🚢', no: 'no' });
    const role = {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: 'Shop:Reader' },
      rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }],
    };
    const [longA, longB] = ['a', 'b'].map((end) => configMap(`${'x'.repeat(249)}${end}`));
    repo.push({
      'all.yaml': [...world.clusters, widget, fence, widgets, odd, role, longA, longB],
      'policies.yaml': [
        policy('all', [fence, widget, odd], on('ash')),
        clusterPolicy('wide', [widgets, role], on('ash')),
      ],
    });

    const { status, stderr } = await world.run(['--once']).exited;
    expect(status, stderr).toBe(0);
    expect((await ash.get(pathOf(fence))).spec).toEqual(fence.spec);
    expect((await ash.get(pathOf(widgets))).spec.versions).toEqual(widgets.spec.versions);
    expect(JSON.stringify((await ash.get(pathOf(widget))).spec)).toBe(
      '{"__proto__":"too","constructor":"kept","size":"small"}',
    );
    expect((await ash.get(pathOf(odd))).data).toEqual(odd.data);
    expect((await ash.get(pathOf(role))).rules).toEqual(role.rules);
    expect([await world.holders(longA), await world.holders(longB)]).toEqual([['ash'], ['ash']]);

    // The first run gave the cluster a new kind, which the second records.
    await world.run(['--once']).exited;
    const writes = await world.watchWrites();
    expect((await world.run(['--once']).exited).status).toBe(0);
    expect(await writes()).toEqual([]);
  });

  test('a cluster that joins on the hub gets its share and the Service, with no commit', async ({ world }) => {
    const { repo, hub, cedar, deployment, service, policy, multiService } = world;
    world.kubelets();
    const [web, front] = [deployment('web', 6), service('web')];
    const placement = { clusterAffinity: { labelSelector: { matchLabels: { tier: 'prod' } } }, ...weighted() };
    const revision = repo.push({
      'clusters.yaml': ['ash', 'birch', 'never'].map((name) => cluster(name, { region: 'eu' }, { tier: 'prod' })),
      'web.yaml': [web, front, multiService('web'), policy('web', web, placement)],
    });
    world.run(['--members', world.sandbox.kubeconfig(['ash', 'birch'])]);
    await soon(() => world.replicas(web)).toEqual({ ash: 3, birch: 3 });
    await soon(async () => conditionOf(await hub.get(pathOf(cluster('never'))), 'Ready')).toMatchObject({
      status: 'False',
      reason: 'NoCredentials',
    });

    await world.makeNamespace(hub);
    await hub.apply(world.secret('cedar', { token: cedar.token, caBundle: cedar.ca }));
    const access = { apiEndpoint: cedar.url, secretRef: { namespace: world.namespace, name: 'cedar' } };
    await hub.apply(cluster('cedar', access, { tier: 'prod' }));
    await soon(() => world.replicas(web)).toEqual({ ash: 2, birch: 2, cedar: 2 });
    await soon(() => world.holders(front)).toEqual(['ash', 'birch', 'cedar']);
    expect(repo.remote('rev-parse', 'main')).toBe(revision);

    await hub.merge(pathOf(cluster('ash')), {
      metadata: { labels: { tier: 'test', rack: 'r1' } },
      spec: { region: 'us' },
    });
    await soon(async () => (await hub.get(pathOf(cluster('ash')))).spec.region).toBe('eu');
    expect((await hub.get(pathOf(cluster('ash')))).metadata.labels).toMatchObject({ tier: 'prod', rack: 'r1' });

    await hub.remove(pathOf(cluster('cedar')));
    await soon(() => world.replicas(web)).toEqual({ ash: 3, birch: 3 });
  });

  test('remedies and actions that others wrote block and unblock an ingress', async ({ world }) => {
    const { repo, hub, service, policy, multiIngress } = world;
    const [front, ingress] = [service('web'), multiIngress('web', 'web')];
    repo.push({
      'all.yaml': [...world.clusters, front, ingress, policy('web', front, on('ash', 'birch'))],
      'remedy.yaml': remedy(['ash'], 'ServiceDomainNameResolutionReady'),
    });
    world.run();
    const ingressStatus = async () => (await hub.find(pathOf(ingress)))?.status;
    const blocked = async () => (await ingressStatus()).trafficBlockClusters ?? [];
    const ash = () => hub.get(pathOf(cluster('ash')));
    await soon(ingressStatus).toMatchObject({ serviceLocations: [{ name: 'web', clusters: ['ash', 'birch'] }] });

    await world.setCondition('ash', 'ServiceDomainNameResolutionReady', 'False');
    await soon(blocked).toEqual(['ash']);
    await soon(async () => (await ash()).status.remedyActions).toEqual(['TrafficControl']);
    expect(conditionOf(await ash(), 'ServiceDomainNameResolutionReady').status).toBe('False');
    expect(conditionOf(await ash(), 'Ready').status).toBe('True');

    await hub.merge(`${pathOf(cluster('birch'))}/status`, { status: { remedyActions: ['TrafficControl'] } });
    await soon(blocked).toEqual(['ash', 'birch']);
    await problemLike(repo, /keeps serving/);

    repo.push({ 'remedy.yaml': null });
    await soon(blocked).toEqual(['birch']);
    await soon(async () => (await ash()).status.remedyActions).toBeUndefined();
    await hub.merge(`${pathOf(cluster('birch'))}/status`, { status: { remedyActions: null } });
    await soon(blocked).toEqual([]);
  });

  test('measures capacity from nodes and pods, and keeps the last placement when nothing fits', async ({ world }) => {
    const { repo, hub, ash, birch, deployment, policy } = world;
    const node = (cpu) => ({
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name: 'worker' },
      status: { allocatable: { cpu, memory: '8Gi', pods: '110' }, conditions: [{ type: 'Ready', status: 'True' }] },
    });
    for (const [server, cpu] of [
      [ash, '7'],
      [birch, '2'],
    ]) {
      await server.send('POST', '/api/v1/nodes', node(cpu));
      world.after(() => server.remove('/api/v1/nodes/worker'));
    }
    const resources = { requests: { cpu: '1' } };
    await world.makeNamespace(ash);
    await ash.apply(
      world.object('v1', 'Pod', 'other', {
        spec: { nodeName: 'worker', containers: [{ name: 'a', image: 'a', resources }] },
      }),
    );
    const web = (replicas) => deployment('web', replicas, { container: { resources } });
    const replicaScheduling = {
      ...weighted().replicaScheduling,
      weightPreference: { dynamicWeight: 'AvailableReplicas' },
    };
    repo.push({
      'all.yaml': [...world.clusters, policy('web', web(4), { ...on('ash', 'birch'), replicaScheduling })],
      'web.yaml': web(4),
    });
    world.run();
    await soon(() => world.replicas(web(4))).toEqual({ ash: 3, birch: 1 });
    await soon(async () => (await hub.get(pathOf(cluster('ash')))).status).toMatchObject({
      nodeSummary: { totalNum: 1, readyNum: 1 },
      resourceSummary: { allocatable: { cpu: '7', memory: '8Gi' }, allocated: { cpu: '1', pods: '1' } },
    });

    await statusWhere(repo, 'it applied', ({ counts }) => counts.unhealthy === 1);
    const before = await world.binding(web(4));
    repo.push({ 'web.yaml': web(400) });
    await soon(async () => conditionOf(await world.binding(web(4)), 'Scheduled')).toMatchObject({
      status: 'False',
      reason: 'Unschedulable',
    });
    const after = await world.binding(web(4));
    expect(after.status.schedulerObservedGeneration).toBe(before.metadata.generation);
    expect(after.metadata.generation).toBeGreaterThan(before.metadata.generation);
    expect(await world.replicas(web(4))).toEqual({ ash: 3, birch: 1 });
    await soon(async () =>
      (await hub.get(`/api/v1/namespaces/${world.namespace}/events`)).items.map(({ reason }) => reason),
    ).toContain('ScheduleFailed');
    expect((await berth(['status', repo.bare])).stdout).toContain('web');
  });
});
