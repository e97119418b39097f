import { expect, test } from 'vitest';
import { karmadaWarnings } from '../../src/plan/karmada.ts';
import {
  AGGREGATED,
  cluster,
  clusters,
  configMap,
  DEPLOYMENTS,
  DYNAMIC,
  deployment,
  EQUAL,
  karmada,
  object,
  on,
  planOf,
  policy,
  spread,
  term,
  weights,
} from './support.ts';

const fleet = clusters('ash', 'birch');
const web = deployment('web', 2);
const also = (selector) => policy({}, { resourceSelectors: [DEPLOYMENTS, { ...DEPLOYMENTS, ...selector }] });
const overflowing = { clusterAffinities: [{ ...term('own', 'ash'), overflowAffinities: [term('rented', 'birch')] }] };
const scheduling = (placement, more) => ({ replicaScheduling: { ...placement.replicaScheduling, ...more } });

test.each([
  ['resourceSelectors[1] matches no object. Did you mean web?', also({ name: 'wbe' })],
  ['matches no object. Did you mean Deployment?', also({ kind: 'deployment' })],
  ['matches no object. That kind has apiVersion apps/v1 here.', also({ apiVersion: 'v1' })],
  ['ConfigMap shop/stray: no policy selects it', [policy(), configMap('stray')]],
  ['clusterNames[1] names the cluster brich, which does not exist. Did you mean birch?', policy(on('ash', 'brich'))],
  ['targetCluster.clusterNames[0] names the cluster elm, which does not exist.', policy(weights({ ash: 1, elm: 1 }))],
  [
    'Remedy r: spec.clusterAffinity.clusterNames[0] names the cluster elm',
    [policy(), karmada('Remedy', 'r', on('elm'))],
  ],
  ['spec.association has no effect', policy({}, { association: true })],
  ['spec.activationPreference has no effect', policy({}, { activationPreference: 'Lazy' })],
  [
    'spec.failover.cluster.statePreservation has no effect',
    policy({}, { failover: { cluster: { statePreservation: { rules: [] } } } }),
  ],
  ['overflowAffinities has no effect', policy({ ...EQUAL, ...overflowing })],
  ['overflowAffinities has no effect', policy(overflowing, { assigner: 'even' })],
  ['staticWeightList has no effect in Berth: the assigner even', policy(weights({ ash: 1 }), { assigner: 'even' })],
  ['dynamicWeight has no effect', policy(scheduling(DYNAMIC, AGGREGATED.replicaScheduling))],
  ['replicaDivisionPreference has no effect', policy(scheduling(AGGREGATED, { replicaSchedulingType: 'Duplicated' }))],
  [
    'spec.ttlSecondsAfterFinished has the cluster delete the finished Job',
    [
      also({ apiVersion: 'batch/v1', kind: 'Job' }),
      object('batch/v1', 'Job', 'migrate', { spec: { ttlSecondsAfterFinished: 0 } }),
    ],
  ],
  ['spec.proxyHeader has no effect', [policy(), cluster('elm', { proxyHeader: { exclude: 'yes' } })]],
  ['spec.resourceModels has no effect', [policy(), cluster('elm', { resourceModels: [{ exclude: 1 }] })]],
  [
    'names no PriorityClass of the repository, and counts as 0.',
    policy({}, { schedulePriority: { priorityClassSource: 'KubePriorityClass', priorityClassName: 'high' } }),
  ],
  [
    'needs the ConfigMap gone, which is not in the repository',
    [
      policy({}, { propagateDeps: true }),
      deployment('api', 1, { pod: { volumes: [{ configMap: { name: 'gone' } }] } }),
    ],
  ],
  [
    'spec.workloads[0] is no object that Berth places.',
    [policy(), karmada('WorkloadRebalancer', 'again', { workloads: [{ ...DEPLOYMENTS, name: 'web' }] })],
  ],
])('%s', (text, objects) => {
  expect(planOf(fleet, web, objects).warnings).toEqual([expect.stringContaining(text)]);
});

test('a sound repository has none, whatever its own keys are called', () => {
  const elm = cluster('elm', { labels: { exclude: 'yes' } });
  const labelled = policy({ clusterAffinity: { labelSelector: { matchLabels: { exclude: 'yes' } } } });
  expect(planOf(fleet, elm, web, labelled).warnings).toEqual([]);
  expect(planOf(fleet, web, policy({ ...DYNAMIC, ...overflowing })).warnings).toEqual([]);
});

test.each([
  [policy(spread(['zone', 2])), ['needs a spreadByField: cluster beside it']],
  [policy(spread(['zone', 2], ['cluster', 2])), []],
  [policy({}, { failover: { application: { decisionConditions: {} } } }), ['it needs propagateDeps: true']],
  [cluster('eu.west'), ['and no dot']],
  [karmada('ClusterTaintPolicy', 'down', { taints: [{ key: 'down', effect: 'NoSchedule' }] }), []],
  [
    karmada('ClusterTaintPolicy', 'down', { taints: [{ key: 'down', effect: 'NoExecute' }] }),
    ['needs --allow-no-execute-taint-policy'],
  ],
])('what Karmada would refuse is named: %#', (object, texts) => {
  const messages = karmadaWarnings([{ object }]).map(({ message }) => message);
  expect(messages).toEqual(texts.map((text) => expect.stringContaining(text)));
});
