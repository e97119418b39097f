import { describe, expect, test } from 'vitest';
import { service, together, workload } from './apps.ts';
import { HUBS, KarmadaHub } from './karmada-hub.ts';
import {
  AGGREGATED,
  cluster,
  clusters,
  configMap,
  DYNAMIC,
  Hub,
  karmada,
  object,
  on,
  planOf,
  selecting,
  spread,
  term,
  withRoom,
} from './support.ts';

const NAMES = ['ash', 'birch', 'cedar', 'elm'];
const APPS = ['web', 'api', 'cart', 'pay', 'mail', 'docs'];
const fleet = clusters(...NAMES);
const ONE = spread(['cluster', 1, 1]);
const RBAC = 'rbac.authorization.k8s.io/v1';

const namesOf = (result, { kind, metadata }) => result.binding(metadata.name, kind).clusters.map(({ name }) => name);
const tainted = (name, effect) =>
  NAMES.map((each) => cluster(each, each === name ? { taints: [{ key: 'k', effect }] } : {}));

/** A workload, followed by one of everything that is there for it. */
function app(name) {
  const target = { apiVersion: 'apps/v1', kind: 'Deployment', name };
  const selector = { matchLabels: { app: name } };
  const pod = {
    serviceAccountName: name,
    imagePullSecrets: [{ name }],
    volumes: [{ configMap: { name } }, { persistentVolumeClaim: { claimName: name } }],
  };
  const ingress = { defaultBackend: { service: { name } }, tls: [{ secretName: `${name}-tls` }] };
  return [
    workload(name, { pod }),
    service(name, name, { labels: { app: name } }),
    ...['ConfigMap', 'Secret', 'ServiceAccount', 'PersistentVolumeClaim'].map((kind) => object('v1', kind, name)),
    object('autoscaling/v2', 'HorizontalPodAutoscaler', name, { spec: { scaleTargetRef: target } }),
    object('keda.sh/v1alpha1', 'ScaledObject', name, { spec: { scaleTargetRef: { name } } }),
    object('policy/v1', 'PodDisruptionBudget', name, { spec: { selector } }),
    object('networking.k8s.io/v1', 'NetworkPolicy', name, { spec: { podSelector: selector } }),
    object('networking.k8s.io/v1', 'Ingress', name, { spec: ingress }),
    object('v1', 'Secret', `${name}-tls`),
    object('gateway.networking.k8s.io/v1', 'HTTPRoute', name, { spec: { rules: [{ backendRefs: [{ name }] }] } }),
    object('monitoring.coreos.com/v1', 'ServiceMonitor', name, { spec: { selector } }),
    object(RBAC, 'RoleBinding', name, {
      subjects: [{ kind: 'ServiceAccount', name }],
      roleRef: { kind: 'Role', name },
    }),
    object(RBAC, 'Role', name),
  ];
}

function expectTogether(result, [leader, ...rest]) {
  const where = namesOf(result, leader);
  expect(rest.map((each) => `${each.kind} ${namesOf(result, each)}`)).toEqual(
    rest.map(({ kind }) => `${kind} ${where}`),
  );
  return where;
}

describe.each(HUBS)('planning %s', (_, Kind) => {
  test('under maxGroups, everything that is there for a workload goes with it, also after a drain', () => {
    const hub = new Kind();
    const apps = APPS.map(app);
    const objects = apps.flatMap((each) => together(each, ONE));
    const first = hub.plan([fleet, objects]);
    const homes = apps.map((each) => expectTogether(first, each));
    expect(homes.map(({ length }) => length)).toEqual(APPS.map(() => 1));
    expect(new Set(homes.flat()).size).toBeGreaterThan(1);
    expect(first.warnings).toEqual([]);

    const drained = hub.plan([tainted(homes[0][0], 'NoExecute'), objects]);
    for (const each of apps) expect(expectTogether(drained, each)).not.toEqual(homes[0]);
    expect(drained.binding('web', 'Service').cause).toBe('it follows Deployment shop/web');
    expect(drained.explain('web', 'Service').follows).toMatchObject([{ kind: 'Deployment', name: 'web' }]);
  });

  test('they follow a workload that outgrows its cluster, and one that is rebalanced', () => {
    const hub = new Kind();
    const objects = (replicas) => together([workload('web', { replicas }), service('web')], { ...DYNAMIC, ...ONE });
    expect(hub.plan([withRoom({ ash: 4, birch: 2 }), objects(2)]).where('web', 'Service')).toBe('ash');
    expect(hub.plan([withRoom({ ash: 4, birch: 9 }), objects(6)]).where('web', 'Service')).toBe('birch');

    const terms = { clusterAffinities: [term('first', 'ash'), term('second', 'birch')], ...DYNAMIC };
    const fallback = together([workload('web', { replicas: 6 }), service('web')], terms);
    expect(hub.plan([withRoom({ ash: 4, birch: 9 }), fallback]).where('web', 'Service')).toBe('birch');
    const rebalance = new Set([hub.plan([withRoom({ ash: 9, birch: 9 }), fallback]).binding('web', 'Deployment').key]);
    expect(hub.plan([withRoom({ ash: 9, birch: 9 }), fallback], { rebalance }).where('web', 'Service')).toBe('ash');
  });

  test('config goes to an overflow tier with the pods', () => {
    const tiers = {
      clusterAffinities: [{ ...term('own', 'ash'), overflowAffinities: [term('rented', 'birch', 'elm')] }],
    };
    const objects = together([workload('web', { replicas: 6, config: 'c' }), configMap('c')], {
      ...AGGREGATED,
      ...tiers,
    });
    expect(new Kind().plan([withRoom({ ash: 4, birch: 9, elm: 1 }), objects]).where('c')).toBe('ash, birch');
  });

  test('what several workloads share goes with each of them', () => {
    const sharing = APPS.map((name) => workload(name, { app: 'shop', config: 'c' }));
    const result = new Kind().plan([fleet, together([...sharing, configMap('c'), service('shop')], ONE)]);
    const used = [...new Set(sharing.flatMap((each) => namesOf(result, each)))].sort();
    expect(used.length).toBeGreaterThan(1);
    expect([result.where('c'), result.where('shop')]).toEqual([used.join(', '), used.join(', ')]);
  });

  test.each(APPS)('the headless and per-pod Services of the StatefulSet %s go with it', (name) => {
    const selector = { 'statefulset.kubernetes.io/pod-name': `${name}-0` };
    const objects = [
      workload(name, { kind: 'StatefulSet', spec: { serviceName: `${name}-peers` } }),
      object('v1', 'Service', `${name}-peers`, { spec: { clusterIP: 'None' } }),
      object('v1', 'Service', `${name}-0`, { spec: { selector } }),
    ];
    expectTogether(new Kind().plan([fleet, together(objects, ONE)]), objects);
  });

  test.each(APPS)(
    'the Service and config of the Rollout %s go with it, though no setting describes its kind',
    (name) => {
      const rollout = { ...workload(name, { config: name, kind: 'Rollout' }), apiVersion: 'argoproj.io/v1alpha1' };
      const objects = [rollout, service(name), configMap(name)];
      expect(expectTogether(new Kind().plan([fleet, together(objects, ONE)]), objects)).toHaveLength(1);
    },
  );

  test.each(NAMES)("a Service's own policy picks %s, where another has put the pods", (name) => {
    const hub = new Kind();
    const terms = { clusterAffinities: NAMES.map((each) => term(each, each)) };
    const own = [together([service('web')], ONE), together([configMap('c')], terms)];
    hub.plan([fleet, ...own]);
    const result = hub.plan([fleet, ...own, together([workload('web', { config: 'c' })], on(name))]);
    expect([result.where('web', 'Service'), result.where('c')]).toEqual([name, name]);
  });

  test('new config reaches a cordoned cluster that keeps the pods', () => {
    const hub = new Kind();
    const objects = (config) => together([workload('web', { config }), configMap(config)], on('ash', 'birch'));
    hub.plan([fleet, objects('c-1')]);
    expect(hub.plan([tainted('ash', 'NoSchedule'), objects('c-2')]).where('c-2')).toBe('ash, birch');
  });

  test('config stays with a workload that cannot move', () => {
    const hub = new Kind();
    const objects = (name) => together([workload('web', { config: 'c' }), configMap('c')], { ...DYNAMIC, ...on(name) });
    hub.plan([withRoom({ ash: 4, birch: 1 }), objects('ash')]);
    const result = hub.plan([withRoom({ ash: 4, birch: 1 }), objects('birch')]);
    expect([result.where(), result.where('c')]).toEqual(['Unschedulable: ash 2', 'ash, birch']);
  });

  test('anti-affinity does not part a Service from the workload whose label it shares', () => {
    const labels = { group: 'g' };
    const objects = [workload('web', { labels }), service('web', 'web', { labels })];
    const placement = { ...ONE, workloadAffinity: { antiAffinity: { groupByLabelKey: 'group' } } };
    expect(expectTogether(new Kind().plan([fleet, together(objects, placement)]), objects)).toHaveLength(1);
  });

  test('where they were apart, the Service moves and the pods stay', () => {
    const hub = new Kind();
    const [web, front] = [workload('web'), service('web')];
    hub.plan([fleet, together([web], on('birch')), together([front], on('elm'))]);
    const result = hub.plan([fleet, together([web, front], ONE)]);
    expect([result.where('web', 'Deployment'), result.where('web', 'Service')]).toEqual(['birch 2', 'birch']);
  });

  test('a policy that picks nothing still puts a Service on all of its clusters', () => {
    const objects = together([workload('web'), service('web')], { ...AGGREGATED, ...spread(['cluster', 1, 2]) });
    const result = new Kind().plan([withRoom({ ash: 4, birch: 2 }), objects]);
    expect([result.where('web', 'Deployment'), result.where('web', 'Service')]).toEqual(['ash 2', 'ash, birch']);
    expect(result.warnings).toEqual([]);
  });

  const pods = together([workload('web', { config: 'c' })], on('ash', 'birch'));
  const ingress = object('networking.k8s.io/v1', 'Ingress', 'door', {
    spec: { rules: [{ http: { paths: ['web', 'api'].map((name) => ({ backend: { service: { name } } })) } }] },
  });
  test.each([
    [
      'Service shop/web: is on elm without the pods that it selects, and not on ash, birch',
      [[[service('web')], on('elm')]],
    ],
    [
      'Service shop/web: is on elm without the pods that it selects, and not on birch',
      [[[service('web')], on('ash', 'elm')]],
    ],
    [
      'Service shop/web: is on elm without the pods that it selects. Select',
      [[[service('web')], on('ash', 'birch', 'elm')]],
    ],
    ['Deployment shop/web: is on birch without its ConfigMap c.', [[[configMap('c')], on('ash')]]],
    [
      'Ingress shop/door: is on birch without its backend, the Service api.',
      [
        [[ingress, service('web')], on('ash', 'birch')],
        [[service('api')], on('ash')],
      ],
    ],
  ])('%s', (text, groups) => {
    const result = new Kind().plan([fleet, pods, ...groups.map((group) => together(...group))]);
    expect(result.warnings).toEqual([expect.stringContaining(text)]);
  });

  test('there is no warning for a MultiClusterService, for optional config, or for config that an override swaps', () => {
    const sides = { providerClusters: [{ name: 'ash' }], consumerClusters: [{ name: 'elm' }] };
    const exported = [service('web'), karmada('MultiClusterService', 'web', { types: ['CrossCluster'], ...sides })];
    const optional = workload('api', { pod: { volumes: [{ configMap: { name: 'c', optional: true } }] } });
    const swap = karmada('OverridePolicy', 'swap', {
      resourceSelectors: [selecting(pods[0])],
      targetCluster: { clusterNames: ['birch'] },
      overriders: {
        plaintext: [{ path: '/spec/template/spec/volumes/0/configMap/name', operator: 'replace', value: 'd' }],
      },
    });
    const objects = [pods, exported, together([optional], on('elm')), together([configMap('c')], on('ash')), swap];
    expect(new Kind().plan([fleet, ...objects]).warnings).toEqual([]);
  });
});

test('a Service stays with pods whose volumes keep them from failing over', () => {
  const hub = new Hub();
  const outage = karmada('ClusterTaintPolicy', 'outage', {
    addOnConditions: [{ conditionType: 'Ready', operator: 'In', statusValues: ['False'] }],
    taints: [{ key: 'outage', effect: 'NoExecute' }],
  });
  const db = [workload('db', { kind: 'StatefulSet', spec: { volumeClaimTemplates: [{}] } }), service('db')];
  const web = [workload('web'), service('web')];
  const terms = { clusterAffinities: [term('first', 'ash'), term('second', 'birch')] };
  const objects = [fleet, outage, together(db, terms), together(web, terms)];
  hub.plan(objects);
  hub.setReady(false, 'ash');
  hub.plan(objects);
  hub.wait(3600);
  const result = hub.plan(objects);
  expect(namesOf(result, db[0])).toEqual(['ash']);
  expect(namesOf(result, db[1])).toContain('ash');
  expect(expectTogether(result, web)).toEqual(['birch']);
});

test.each(APPS)(
  'the Namespace of %s, and the binding of a ServiceAccount that propagateDeps sends, go with it',
  (name) => {
    const [web, , , , account, ...rest] = app(name);
    const objects = [web, ...rest.slice(-2), object('v1', 'Namespace', 'shop', {}, { namespace: undefined })];
    const placed = together(objects, ONE, { kind: 'ClusterPropagationPolicy', propagateDeps: true });
    expectTogether(planOf(fleet, account, placed), objects);
  },
);

test('a companion goes to no cluster that lacks its kind, or that a plugin refuses', () => {
  const apiEnablements = [{ groupVersion: 'apps/v1', resources: [{ name: 'deployments', kind: 'Deployment' }] }];
  const objects = together([workload('web', { config: 'c' }), configMap('c')], { ...ONE, ...DYNAMIC });
  const small = cluster('birch', { cpu: 1 });
  expect(planOf(cluster('ash', { cpu: 9, status: { apiEnablements } }), small, objects).where('c')).toBe('birch');
  const filter = ({ resource, cluster }) => resource.kind !== 'ConfigMap' || cluster.name !== 'ash';
  const result = new Hub({ plugins: [{ name: 'picky', filter }] }).plan([cluster('ash', { cpu: 9 }), small, objects]);
  expect([result.where(), result.where('c')]).toEqual(['ash 2', 'birch']);
});

test("a binding that Karmada makes before its workload's is not placed until that one is", () => {
  const apps = APPS.map(app);
  const objects = [fleet, apps.flatMap((each) => together(each, ONE))];
  const hub = new KarmadaHub();
  hub.lagging = ({ kind }) => kind === 'Deployment';
  const early = hub.plan(objects);
  expect(early.plan.bindings).toEqual([]);
  expect(early.warnings).toContain(
    'Service shop/web: is not placed until Karmada has a binding for Deployment shop/web, which it goes with.',
  );
  hub.lagging = () => false;
  const result = hub.plan(objects);
  for (const each of apps) expect(expectTogether(result, each)).toHaveLength(1);
  expect(result.warnings).toEqual([]);
});

test('it does not wait where its policy leaves no choice, or where another of its workloads is placed', () => {
  const hub = new KarmadaHub();
  hub.lagging = ({ name }) => name === 'api';
  const sharing = [workload('web', { config: 'c' }), workload('api', { config: 'c' }), configMap('c')];
  const result = hub.plan([fleet, together(sharing, ONE), together([service('front', 'api')], on('ash'))]);
  expect([result.where('front'), namesOf(result, sharing[2])]).toEqual(['ash', namesOf(result, sharing[0])]);
});
