import { describe, expect, test } from 'vitest';
import { podUnits } from '../../src/plan/requests.ts';
import {
  aimedAt,
  CONTAINER,
  cluster,
  clusters,
  DEPLOYMENTS,
  DYNAMIC,
  deployment,
  EQUAL,
  from,
  Hub,
  karmada,
  object,
  on,
  planOf,
  policy,
  template,
  weights,
  withRoom,
} from './support.ts';

const quota = (overall, { name = 'team', ...spec } = {}) =>
  karmada('FederatedResourceQuota', name, { overall, ...spec });
const sized = (name, replicas, resources, metadata) =>
  deployment(name, replicas, { pod: { containers: [{ ...CONTAINER, resources }] }, ...metadata });
const cpus = (name, replicas, cpu) => sized(name, replicas, { requests: { cpu } });
const patch = (cluster, path, value, resourceSelectors = [DEPLOYMENTS]) =>
  karmada('OverridePolicy', `patch-${cluster}`, {
    resourceSelectors,
    targetCluster: { clusterNames: [cluster] },
    overriders: { plaintext: [{ path, operator: 'replace', value }] },
  });
const CPU = '/spec/template/spec/containers/0/resources/requests/cpu';
const drained = (name) => cluster(name, { taints: [{ key: 'drain', effect: 'NoExecute' }] });
const used = ({ plan }) => Object.fromEntries(plan.quotas[0].resources.map(({ name, used }) => [name, used]));
const errors = ({ plan }) => plan.problems.filter(({ severity }) => severity === 'error');
const TWO = clusters('ash', 'birch');
const DIVIDED = [...TWO, policy(EQUAL)];

describe('what is counted', () => {
  test('every copy, with what overrides make of it', () => {
    const web = sized('web', 2, { requests: { cpu: '250m' }, limits: { memory: '1Gi', 'nvidia.com/gpu': 1 } });
    const names = 'cpu requests.cpu memory limits.memory pods count/pods requests.nvidia.com/gpu nvidia.com/gpu';
    const overall = Object.fromEntries(names.split(' ').map((name) => [name, '1T']));
    const overrides = [patch('ash', '/spec/replicas', 3), patch('birch', CPU, '1')];
    expect(used(planOf(TWO, policy(), web, overrides, quota(overall)))).toEqual({
      cpu: '2750m',
      'requests.cpu': '2750m',
      memory: '5Gi',
      'limits.memory': '5Gi',
      pods: '5',
      'count/pods': '5',
      'requests.nvidia.com/gpu': '5',
      'nvidia.com/gpu': '5',
    });
  });

  test('limits are summed as requests are, and overhead adds none', () => {
    const limited = (cpu, more) => ({ resources: { limits: { cpu } }, ...more });
    const pod = {
      initContainers: [limited(1, { restartPolicy: 'Always' }), limited(4)],
      containers: [limited(2)],
      overhead: { cpu: '100m', memory: '1Mi' },
    };
    expect([...podUnits(pod, 'limits')]).toEqual([['cpu', 5100]]);
    expect([...podUnits({ ...pod, ...limited(9) }, 'limits')]).toEqual([['cpu', 9100]]);
    expect([...podUnits({ containers: [{}], ...limited(9) }, 'requests')]).toEqual([['cpu', 9000]]);
  });

  test('a Pod once a cluster, a Job up to its completions, and nothing of another namespace', () => {
    const pod = object('v1', 'Pod', 'probe', template());
    const job = object('batch/v1', 'Job', 'batch', { spec: { parallelism: 9, completions: 2, template: template() } });
    const all = policy(
      {},
      {
        kind: 'ClusterPropagationPolicy',
        resourceSelectors: [pod, job, deployment('x')].map(({ apiVersion, kind }) => ({ apiVersion, kind })),
      },
    );
    expect(used(planOf(TWO, all, pod, job, deployment('far', 50, { namespace: 'other' }), quota({ cpu: 6 })))).toEqual({
      cpu: '6',
    });
    expect(planOf(TWO, all, pod, quota({ pods: 1 })).where('probe')).toBe('QuotaExceeded');
  });

  test('a negative request that an override makes frees nothing', () => {
    expect(used(planOf(TWO, policy(), deployment('web', 2), patch('ash', CPU, '-5'), quota({ cpu: 9 })))).toEqual({
      cpu: '2',
    });
  });

  test('what is not counted is named', () => {
    const agent = object('apps/v1', 'DaemonSet', 'agent', { spec: { template: template() } });
    const all = policy({}, { resourceSelectors: [DEPLOYMENTS, { apiVersion: 'apps/v1', kind: 'DaemonSet' }] });
    const staticAssignments = [{ clusterName: 'brich', hard: { cpu: 1 } }];
    const { warnings } = planOf(
      TWO,
      all,
      agent,
      sized('web', 1, {}),
      quota({ cpu: 9, secrets: 3 }, { staticAssignments }),
    );
    expect(warnings).toEqual([
      expect.stringContaining('counts no cpu for Deployment shop/web'),
      expect.stringContaining('does not count the pods of DaemonSet shop/agent'),
      expect.stringContaining('spec.overall has secrets, which Berth does not count'),
      expect.stringMatching(/names the cluster brich, which does not exist.*birch/),
    ]);
  });
});

describe('growth', () => {
  test('the workload that grows is held, by resource and amount, until there is room', () => {
    const hub = new Hub();
    const plan = (api, web, cpu = 8) =>
      hub.plan([DIVIDED, deployment('api', api), deployment('web', web), quota({ cpu })].flat());
    plan(2, 4);
    const held = plan(6, 4);
    expect([held.where('api'), held.where()]).toEqual(['QuotaExceeded: ash 1, birch 1', 'ash 2, birch 2']);
    expect(held.binding('api').message).toBe(
      'It would pass the FederatedResourceQuota shop/team: cpu would be 10 of 8 (2 over).',
    );
    expect(held.render('ash', 'api').manifest.spec.replicas).toBe(1);
    expect(errors(held)).toEqual([]);
    expect(held.explain('api').quotas[0].resources).toEqual([
      { name: 'cpu', hard: '8', used: '6', wanted: '10', own: '2' },
    ]);
    expect(plan(6, 2).where('api')).toBe('ash 3, birch 3');
  });

  test('every quota of a namespace holds', () => {
    const { message } = planOf(
      DIVIDED,
      deployment('web', 4),
      quota({ cpu: 99 }),
      quota({ pods: 3 }, { name: 'pods' }),
    ).binding();
    expect(message).toContain('shop/pods: pods would be 4 of 3 (1 over)');
  });

  test('a new cluster gets no copy that does not fit, and no config for it', () => {
    const hub = new Hub();
    const config = object('v1', 'ConfigMap', 'settings');
    const web = deployment('web', 2, { pod: { volumes: [{ name: 'v', configMap: { name: 'settings' } }] } });
    const rest = [policy({}, { propagateDeps: true }), web, config, quota({ cpu: 5 })];
    hub.plan([TWO, rest]);
    const grown = hub.plan([clusters('alder'), TWO, rest]);
    expect([grown.where(), grown.where('settings')]).toEqual(['QuotaExceeded: ash 2, birch 2', 'ash, birch']);
  });

  test('what is held takes no room on a cluster from others', () => {
    const all = policy(DYNAMIC, { kind: 'ClusterPropagationPolicy' });
    const later = deployment('later', 8, { namespace: 'zoo' });
    const result = planOf(withRoom({ ash: 10 }), all, deployment('web', 9), later, quota({ cpu: 2 }));
    expect([result.where(), result.where('later')]).toEqual(['QuotaExceeded', 'ash 8']);
  });

  test.each([
    ['in its manifest', [cpus('web', 4, 2)]],
    ['by an override', [cpus('web', 4, 1), patch('ash', CPU, '3')]],
    ['by an override of its count', [cpus('web', 4, 1), patch('ash', '/spec/replicas', 9)]],
  ])('what makes running copies too large, %s, is an error and is not rendered', (_, change) => {
    const hub = new Hub({ restarts: false });
    hub.plan([DIVIDED, cpus('web', 4, 1), quota({ cpu: 6 })]);
    for (const result of [1, 2].map(() => hub.plan([DIVIDED, change, quota({ cpu: 6 })]))) {
      expect(errors(result)).toMatchObject([{ resource: { name: 'web' }, message: expect.stringContaining('of 6') }]);
      expect([result.where(), used(result).cpu]).toEqual(['QuotaExceeded: ash 2, birch 2', '4']);
      expect(result.render('birch')).toHaveProperty('held');
    }
    expect(hub.plan([DIVIDED, change, quota({ cpu: 20 })]).render('birch')).toHaveProperty('manifest');
  });

  test('requests that rise in the commit that brings the quota are growth', () => {
    const hub = new Hub();
    hub.plan([DIVIDED, cpus('web', 4, 1)]);
    expect(hub.plan([DIVIDED, cpus('web', 4, 2), quota({ cpu: 6 })]).render('ash')).toHaveProperty('held');
  });

  test('a change that is not delivered frees nothing', () => {
    const hub = new Hub();
    const rest = [DIVIDED, quota({ cpu: 4 })].flat();
    hub.plan([rest, deployment('web', 4)]);
    const broken = patch('ash', '/spec/missing/field', 1, [{ ...DEPLOYMENTS, name: 'web' }]);
    expect(hub.plan([rest, deployment('web', 0), broken, deployment('api', 4)]).where('api')).toBe('QuotaExceeded');
  });
});

describe('a namespace that is over its quota', () => {
  const over = (...objects) => {
    const hub = new Hub();
    hub.plan(objects);
    hub.plan([...objects, quota({ cpu: 2 })]);
    return (...next) => hub.plan([...next, quota({ cpu: 2 })]);
  };

  test('keeps all that runs', () => {
    const result = over(DIVIDED, deployment('web', 6))(DIVIDED, deployment('web', 6));
    expect(result.where()).toBe('ash 3, birch 3');
    expect(result.plan.quotas[0].resources).toEqual([{ name: 'cpu', hard: '2', used: '6', over: true }]);
  });

  test('is drained, also while a workload waits to grow', () => {
    const plan = over(DIVIDED, deployment('web', 6));
    expect(plan(DIVIDED, deployment('web', 20)).where()).toBe('QuotaExceeded: ash 3, birch 3');
    const result = plan(drained('ash'), cluster('birch'), policy(EQUAL), deployment('web', 20));
    expect(result.where()).toBe('QuotaExceeded: birch 6');
    expect(result.binding().departures).toMatchObject([{ cluster: 'ash', reason: 'TaintUntolerated' }]);
  });

  test('moves, shrinks and renames', () => {
    const plan = over(DIVIDED, deployment('web', 6));
    expect(plan(TWO, policy(weights({ ash: 5, birch: 1 })), deployment('web', 6)).where()).toBe('ash 5, birch 1');
    expect(plan(DIVIDED, deployment('web', 4)).where()).toBe('ash 2, birch 2');
    expect(plan(DIVIDED, deployment('site', 4)).where('site')).toBe('ash 2, birch 2');
  });

  test('gives what it frees to none that waits', () => {
    const plan = over(DIVIDED, deployment('web', 6));
    plan(DIVIDED, deployment('web', 6), deployment('api', 2));
    expect(plan(DIVIDED, deployment('web', 4), deployment('api', 2)).where('api')).toBe('QuotaExceeded');
  });

  test('stays where it is when a move would add to the total', () => {
    const plan = over(TWO, policy(on('ash')), deployment('web', 2));
    const result = plan(TWO, policy(on('birch')), deployment('web', 2), patch('birch', CPU, '4'));
    expect([result.where(), errors(result)]).toEqual(['QuotaExceeded: ash 2', []]);
  });
});

describe('static assignments', () => {
  const staticAssignments = [
    { clusterName: 'ash', hard: { cpu: 3 } },
    { clusterName: 'birch', hard: { cpu: '500m' } },
  ];
  const assigned = quota({ cpu: 4 }, { staticAssignments });
  const hardOn = (result, name) => result.render(name, 'team').manifest.spec.hard;

  test('give each named cluster its own ResourceQuota, whatever its taints, and its Namespace', () => {
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } };
    const result = planOf(drained('ash'), clusters('birch', 'cedar'), namespace, assigned);
    expect([result.where('team'), result.where('shop'), result.warnings]).toEqual(['ash, birch', 'ash, birch', []]);
    expect([hardOn(result, 'ash'), hardOn(result, 'birch')]).toEqual([{ cpu: '3' }, { cpu: '500m' }]);
  });

  const QUOTAS = [{ apiVersion: 'v1', kind: 'ResourceQuota' }];
  const raised = { staticAssignments: [{ clusterName: 'ash', hard: { cpu: 99 } }] };
  test.each([
    ['a quota of the same name', quota({ cpu: 99 }, raised), 1],
    ['a quota of another name', quota({ cpu: 99 }, { name: 'more' }), 0],
    ['a ResourceQuota of the same name', object('v1', 'ResourceQuota', 'team', { spec: { hard: { cpu: 99 } } }), 1],
    ['an override', patch('ash', '/spec/hard', {}, QUOTAS), 0],
    ['a policy', policy(on('birch'), { name: 'away', resourceSelectors: QUOTAS }), 0],
  ])("a tenant cannot lift the root's quota with %s", (_, attempt, refusals) => {
    const hub = new Hub({ config: { sources: [{ name: 'shop', path: 'shop', namespaces: ['shop'] }] } });
    const result = hub.plan([from('shop', attempt, deployment('web', 3)), TWO, assigned]);
    expect([result.where('team'), hardOn(result, 'ash'), result.where()]).toEqual([
      'ash, birch',
      { cpu: '3' },
      'QuotaExceeded',
    ]);
    expect(errors(result).map(({ source }) => source)).toEqual(Array(refusals).fill('shop'));
  });
});

test("a tenant's quota holds only its own, and another source's those on its clusters", () => {
  const fleet = ['dev', 'prod'].map((env) => cluster(env, { labels: { env } }));
  const sources = [aimedAt('dev'), aimedAt('prod'), { ...aimedAt('team', 'prod'), path: 'team', namespaces: ['shop'] }];
  const plan = (owner) =>
    new Hub({ config: { sources } }).plan([
      fleet,
      from(owner, quota({ cpu: 0 })),
      ...sources.map(({ name }) => from(name, deployment(name, 1))),
    ]);
  const held = (owner) =>
    plan(owner).plan.bindings.flatMap(({ scheduled, resource }) => (scheduled ? [] : resource.name));
  expect([held('team'), held('prod'), held('dev')]).toEqual([['team'], ['prod', 'team'], ['dev']]);
});
