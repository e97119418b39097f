import { describe, expect, test } from 'vitest';
import {
  cluster,
  clusters,
  configMap,
  DEPLOYMENTS,
  deployment,
  EQUAL,
  Hub,
  karmada,
  object,
  on,
  planOf,
  policy,
  policyFor,
  selecting,
  template,
} from './support.ts';

const fleet = clusters('ash', 'birch', 'cedar');
const web = deployment('web', 2, { labels: { app: 'web' } });
const byLabel = { ...DEPLOYMENTS, labelSelector: { matchLabels: { app: 'web' } } };

describe('which policy', () => {
  const everywhere = { kind: 'ClusterPropagationPolicy' };
  test.each([
    ["a policy of the object's namespace comes first", { priority: -5 }, { ...everywhere, priority: 9 }],
    ['its priority is lower', { priority: 9 }, { priority: 1, resourceSelectors: [selecting(web)] }],
    ['its priority is lower', {}, { priority: -1 }],
    ['its selector is less exact', { resourceSelectors: [selecting(web)] }, { resourceSelectors: [byLabel] }],
    ['its selector is less exact', { resourceSelectors: [DEPLOYMENTS, byLabel] }, {}],
    ['its name sorts later', { name: 'a' }, { name: 'b' }],
  ])('the loser is told that %s, in either order', (why, winner, loser) => {
    const policies = [policy(on('ash'), { name: 'z', ...winner }), policy(on('birch'), { name: 'y', ...loser })];
    for (const order of [policies, policies.toReversed()]) {
      const result = planOf(fleet, web, order);
      expect(result.where()).toBe('ash 2');
      expect(result.explain().policies).toMatchObject([{ won: true }, { won: false, why }]);
    }
  });

  test('a better policy takes an object over', () => {
    const hub = new Hub();
    const low = policy(on('ash'), { name: 'low', priority: 1 });
    hub.plan([fleet, web, low]);
    const result = hub.plan([fleet, web, low, policy(on('birch'), { name: 'high', priority: 9 })]);
    expect([result.where(), result.binding().cause]).toEqual(['birch 2', 'its policy changed']);
  });

  test.each([
    [true, { ...selecting(web), labelSelector: { matchLabels: { app: 'other' } } }],
    [true, { ...DEPLOYMENTS, labelSelector: { matchExpressions: [{ key: 'tier', operator: 'DoesNotExist' }] } }],
    [false, { ...DEPLOYMENTS, labelSelector: { matchExpressions: [{ key: 'constructor', operator: 'Exists' }] } }],
    [false, { ...DEPLOYMENTS, apiVersion: 'apps/v1beta1' }],
    [false, { ...DEPLOYMENTS, namespace: 'other' }],
  ])('selects: %s, by %j', (selects, selector) => {
    expect(planOf(fleet, web, policy({}, { resourceSelectors: [selector] })).plan.bindings).toHaveLength(+selects);
  });
});

describe('bindings', () => {
  test('a cluster-scoped object gets a ClusterResourceBinding, from a ClusterPropagationPolicy only', () => {
    const role = object('rbac.authorization.k8s.io/v1', 'ClusterRole', 'system:Reader', {}, { namespace: undefined });
    const spec = { name: 'roles', resourceSelectors: [selecting(role)] };
    expect(planOf(fleet, role, policy({}, spec)).plan.bindings).toEqual([]);
    const [{ record }] = planOf(fleet, role, policy({}, { ...spec, kind: 'ClusterPropagationPolicy' })).plan.bindings;
    expect(record).toMatchObject({ kind: 'ClusterResourceBinding', metadata: { name: 'system.reader-clusterrole' } });
  });

  test('long names with one prefix, and one kind in two groups, get distinct names that last', () => {
    const objects = [
      ...['a', 'b'].map((end) => configMap('x'.repeat(249) + end)),
      ...['one.example/v1', 'two.example/v1'].map((apiVersion) => object(apiVersion, 'Widget', 'w')),
    ];
    const placing = policy({}, { resourceSelectors: objects.map(selecting) });
    const hub = new Hub();
    const names = (list) => hub.plan([fleet, placing, list]).plan.bindings.map(({ record }) => record.metadata.name);
    const first = names(objects);
    expect(new Set(first).size).toBe(4);
    expect(first.every(({ length }) => length <= 253)).toBe(true);
    expect(names(objects.toSpliced(2, 1))).toEqual(first.slice(1));
  });

  test('suspension reaches the binding and its dependencies, and placement goes on', () => {
    const app = deployment('web', 2, { pod: { volumes: [{ name: 'v', configMap: { name: 'settings' } }] } });
    const suspension = { dispatchingOnClusters: { clusterNames: ['ash'] } };
    const result = planOf(fleet, app, configMap('settings'), policy(on('ash'), { suspension, propagateDeps: true }));
    expect(result.where()).toBe('ash 2');
    expect(result.plan.bindings.map(({ record }) => record.spec.suspension)).toEqual([suspension, suspension]);
  });

  test('dependentOverrides holds an object until its override exists', () => {
    const placing = policy(on('ash'), { dependentOverrides: ['mirror'] });
    expect(planOf(fleet, web, placing).binding().message).toContain('waits for the override policy mirror');
    expect(planOf(fleet, web, placing, karmada('OverridePolicy', 'mirror', {})).where()).toBe('ash 2');
  });
});

describe('which clusters', () => {
  const places = [
    cluster('ash', { zones: ['z1', 'z2'], provider: 'aws', labels: { env: 'prod' } }),
    cluster('birch', { zone: 'z1', provider: 'gcp', labels: { env: 'prod' } }),
    cluster('cedar'),
  ];
  const field = (key, operator, ...values) => ({ fieldSelector: { matchExpressions: [{ key, operator, values }] } });
  test.each([
    [field('zone', 'In', 'z1'), 'ash 2, birch 2'],
    [field('zone', 'NotIn', 'z2'), 'birch 2, cedar 2'],
    [field('provider', 'NotIn', 'aws'), 'birch 2, cedar 2'],
    [field('region', 'In', 'eu'), 'NoClusterFit'],
    [{ labelSelector: { matchLabels: { env: 'prod' } }, exclude: ['ash'] }, 'birch 2'],
    [{ ...field('zone', 'In', 'z1'), clusterNames: ['ash', 'cedar'] }, 'ash 2'],
  ])('%j gives %s', (clusterAffinity, expected) => {
    expect(planOf(places, web, policy({ clusterAffinity })).where()).toBe(expected);
  });

  test.each([
    [{ key: 'gpu', value: 'big' }, true],
    [{ key: 'gpu', operator: 'Exists' }, true],
    [{ operator: 'Exists' }, true],
    [{ key: 'gpu', value: 'small' }, false],
    [{ key: 'gpu', operator: 'Exists', effect: 'NoExecute' }, false],
  ])('the toleration %j lets work in: %s', (toleration, tolerated) => {
    const ash = cluster('ash', { taints: [{ key: 'gpu', value: 'big', effect: 'NoSchedule' }] });
    expect(planOf(ash, web, policy({ clusterTolerations: [toleration] })).binding().scheduled).toBe(tolerated);
  });

  test('a typo keeps the last placement', () => {
    const hub = new Hub();
    hub.plan([fleet, web, policy(on('ash'))]);
    const result = hub.plan([fleet, deployment('web', 5), policy(on('ahs'))]);
    expect([result.where(), result.binding().departures]).toEqual(['NoClusterFit: ash 2', []]);
  });

  const serving = (groupVersion, kind) => ({ apiEnablements: [{ groupVersion, resources: [{ name: 'x', kind }] }] });
  test('a listed API has to include the kind, but a list that goes short removes nothing', () => {
    const [has, lacks] = [serving('apps/v1', 'Deployment'), serving('v1', 'Secret')];
    const hub = new Hub();
    const objects = [cluster('ash', { status: has }), cluster('birch', { status: lacks }), fleet[2], web, policy()];
    expect(hub.plan(objects).where()).toBe('ash 2, cedar 2');
    expect(hub.plan(objects.with(0, cluster('ash', { status: lacks }))).where()).toBe('ash 2, cedar 2');
  });

  test('a kind is served wherever the same plan sends its CRD', () => {
    const spec = { group: 'example.com', names: { kind: 'Widget' }, versions: [{ name: 'v1' }] };
    const crd = object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'z', { spec }, { namespace: undefined });
    const widget = object('example.com/v1', 'Widget', 'web');
    const listed = ['ash', 'birch'].map((name) => cluster(name, { status: serving(crd.apiVersion, crd.kind) }));
    const forCrd = policyFor(crd, on('birch'), { kind: 'ClusterPropagationPolicy' });
    expect(planOf(listed, widget, crd, forCrd, policyFor(widget)).where()).toBe('birch');
  });
});

describe('propagateDeps', () => {
  const pod = {
    serviceAccountName: 'runner',
    imagePullSecrets: [{ name: 'pull' }],
    initContainers: [{ name: 'init', envFrom: [{ configMapRef: { name: 'boot' } }] }],
    containers: [{ name: 'app', env: [{ name: 'A', valueFrom: { secretKeyRef: { name: 'token', key: 'a' } } }] }],
    volumes: [
      { name: 'a', persistentVolumeClaim: { claimName: 'data' } },
      { name: 'b', secret: { secretName: 'keys' } },
      { name: 'c', projected: { sources: [{ configMap: { name: 'files' } }] } },
      { name: 'd', configMap: { name: 'extra', optional: true } },
    ],
  };
  const needed = [
    ...['boot', 'files'].map((name) => configMap(name)),
    ...['keys', 'pull', 'token'].map((name) => object('v1', 'Secret', name)),
    object('v1', 'PersistentVolumeClaim', 'data'),
    object('v1', 'ServiceAccount', 'runner'),
  ];

  test.each([
    deployment('web', 1, { pod }),
    object('v1', 'Pod', 'web', template(pod)),
    object('batch/v1', 'CronJob', 'web', { spec: { jobTemplate: { spec: { template: template(pod) } } } }),
  ])('sends along what a $kind refers to', (app) => {
    const result = planOf(fleet, app, needed, policyFor(app, on('birch'), { propagateDeps: true }));
    expect(needed.map(({ metadata }) => result.where(metadata.name))).toEqual(needed.map(() => 'birch'));
    expect(result.warnings).toEqual([]);
    expect(planOf(fleet, app, needed, policyFor(app, on('birch'))).plan.bindings).toHaveLength(1);
  });

  test("sends an Ingress's TLS Secrets", () => {
    const ingress = object('networking.k8s.io/v1', 'Ingress', 'web', { spec: { tls: [{ secretName: 'keys' }] } });
    const result = planOf(fleet, ingress, needed, policyFor(ingress, on('ash'), { propagateDeps: true }));
    expect(result.where('keys')).toBe('ash');
  });

  test('a shared one is wherever any user or its own policy puts it, and its Namespace follows', () => {
    const uses = { volumes: [{ name: 'v', configMap: { name: 'settings' } }] };
    const [one, two] = ['one', 'two'].map((name) => deployment(name, 1, { pod: uses }));
    const settings = configMap('settings');
    const namespace = object('v1', 'Namespace', 'shop', {}, { namespace: undefined });
    const deps = { propagateDeps: true };
    const base = [fleet, namespace, settings, one, policyFor(one, on('ash'), deps), policyFor(settings, on('cedar'))];
    const hub = new Hub();
    expect(hub.plan([...base, two, policyFor(two, on('birch'), deps)]).where('settings')).toBe('ash, birch, cedar');
    const result = hub.plan(base);
    expect([result.where('settings'), result.where('shop')]).toEqual(['ash, cedar', 'ash, cedar']);
    expect(result.binding('settings').departures).toMatchObject([{ cluster: 'birch', purgeMode: 'Gracefully' }]);
  });
});

describe('kinds', () => {
  const job = object('batch/v1', 'Job', 'web', { spec: { parallelism: 3, completions: 10, template: template() } });
  const specs = (result) => result.binding().clusters.map(({ name }) => result.render(name).manifest.spec);

  test("a divided Job's completions follow its parallelism, and a duplicated one's stay whole", () => {
    const divided = specs(planOf(fleet, job, policyFor(job, { ...EQUAL, ...on('ash', 'birch') })));
    expect(divided.map(({ parallelism, completions }) => `${parallelism}/${completions}`).sort()).toEqual([
      '1/3',
      '2/7',
    ]);
    expect(specs(planOf(fleet, job, policyFor(job, on('ash'))))).toEqual([job.spec]);
  });

  test('a custom kind goes whole until berth.yaml says where its replicas and pods are', () => {
    const pool = object('example.com/v1', 'Pool', 'web', { spec: { size: 6, pods: template() } });
    const placing = policyFor(pool, {
      replicaScheduling: { weightPreference: { dynamicWeight: 'AvailableReplicas' } },
    });
    const objects = [cluster('ash', { cpu: 8 }), cluster('birch', { cpu: 4 }), pool, placing];
    expect(planOf(...objects).where()).toBe('ash, birch');
    const kinds = [
      { apiVersion: pool.apiVersion, kind: 'Pool', replicasPath: '/spec/size', podTemplatePath: '/spec/pods' },
    ];
    const hub = new Hub({ config: { kinds } });
    expect(specs(hub.plan(objects)).map(({ size }) => size)).toEqual([4, 2]);

    const broken = hub.plan(objects.with(2, { ...pool, spec: { ...pool.spec, size: 'six' } }));
    expect(broken.where()).toBe('SchedulerError: ash 4, birch 2');
    expect(specs(broken).map(({ size }) => size)).toEqual([4, 2]);
  });

  test('a missing replica count is 1', () => {
    expect(planOf(fleet, deployment('web'), policy(on('ash'))).where()).toBe('ash 1');
  });
});
