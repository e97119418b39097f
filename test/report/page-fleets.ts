import {
  CLUSTERS,
  cluster,
  configMap,
  deployment,
  many,
  named,
  on,
  override,
  policy,
  REVISION,
  reportOf,
  secret,
} from './fixtures.ts';

export const MARKUP = '</script><img src=x onerror="document.title=1">';
const SICK = { health: 'Unhealthy', status: { replicas: 2, readyReplicas: 1 } };
const READY = [{ type: 'Ready', status: 'True' }];
const sized = (cpu) => ({ conditions: READY, resourceSummary: { allocatable: { cpu, pods: '100' } } });

/** Has a sick copy, a Secret, a lost cluster, a cluster that is too small, and markup wherever a user's text goes. */
export function smallFleet(rest = {}) {
  const objects = [
    ...CLUSTERS,
    cluster('dogwood', { provider: MARKUP, region: MARKUP }, sized('8')),
    cluster('elm', { provider: 'metal' }, sized('500m')),
    deployment('web', 8, { resources: { requests: { cpu: '1' } } }),
    deployment('api', 4),
    configMap('api'),
    secret('db', { password: 'hunter22' }),
    named('batch/v1', 'CronJob', 'forgotten', { spec: { schedule: '@daily' } }),
    override('Secret', 'ash', { plaintext: [{ path: '/stringData/extra', operator: 'add', value: 'swordfish' }] }),
    policy(),
    policy(on('ash', 'birch'), 'api'),
    policy({ replicaScheduling: { replicaSchedulingType: 'Divided', replicaDivisionPreference: 'Aggregated' } }, 'web'),
  ];
  const conditions = [{ type: 'Ready', status: 'False', reason: 'ClusterNotReachable' }];
  const clusters = [
    cluster('ash', {}, { conditions: READY }),
    cluster('birch', {}, { remedyActions: ['TrafficControl'] }),
    cluster('cedar', {}, { conditions }),
  ];
  const copy = (name, place) => (name === 'api' && place === 'birch' ? { ...SICK, appliedMessage: MARKUP } : {});
  const problems = [{ severity: 'warning', file: MARKUP, message: MARKUP }];
  return reportOf(objects, { live: { clusters, bindings: [] }, copy, problems, ...rest });
}

/** A commit has taken 12 of 23 objects away, and that is held. */
export function heldFleet() {
  const objects = (count) => [...CLUSTERS, policy({}), ...many(count, (name) => deployment(name, 2))];
  const { live, state } = reportOf(objects(23));
  return reportOf(objects(11), { live, stored: { state } });
}

export const longName = (index) => `production-europe-west-${String(index).padStart(2, '0')}`;

/** On 60 clusters whose names differ only at their ends. `web` is on ten of them. */
export function wideFleet(rest = {}) {
  const names = many(60, (_name, index) => longName(index));
  const clusters = names.map((name, index) =>
    cluster(name, { provider: index < 30 ? 'aws' : 'gcp' }, { conditions: READY }),
  );
  return reportOf(
    [...clusters, deployment('web', 10), configMap('web'), policy(), policy(on(...names.slice(0, 10)), 'web')],
    rest,
  );
}

/** Copies of one stored binding, since planning so many would take longer than all the page's tests. */
export function largeFleet(count) {
  const { live, ...report } = wideFleet();
  const [{ spec, ...binding }] = live.bindings;
  const copies = many(count - live.bindings.length, (name) => ({
    ...binding,
    spec: { ...spec, resource: { ...spec.resource, name } },
  }));
  return { ...report, live: { ...live, bindings: [...live.bindings, ...copies] } };
}

export const rollout = (policy, state, [first, second], message) => ({
  policy,
  namespace: 'shop',
  revision: REVISION,
  version: 'new',
  state,
  stage: state === 'Complete' ? undefined : 'canary',
  message,
  stages: [
    { name: 'canary', state: first, clusters: ['ash'], updated: ['ash'] },
    {
      name: 'rest',
      state: second,
      clusters: ['birch', 'cedar'],
      updated: second === 'Passed' ? ['birch', 'cedar'] : [],
    },
  ],
});
