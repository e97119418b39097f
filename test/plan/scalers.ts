import { CONTAINER, karmada, object } from './support.ts';

export const WEB = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
export const FEDERATED = { apiVersion: 'autoscaling.karmada.io/v1alpha1', kind: 'FederatedHPA', name: 'web' };
export const DIVIDE = { annotations: { 'berth.dev/divide': 'true' } };
export const KINDS = [
  { apiVersion: 'apps/v1', kind: 'Deployment' },
  { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' },
  { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget' },
  { apiVersion: 'keda.sh/v1alpha1', kind: 'ScaledObject' },
];

export function web(replicas, image = 'web:1') {
  const template = { metadata: { labels: { app: 'web' } }, spec: { containers: [{ ...CONTAINER, image }] } };
  return object('apps/v1', 'Deployment', 'web', { spec: { ...(replicas !== undefined && { replicas }), template } });
}

export const federated = (minReplicas, maxReplicas, spec = {}, name = 'web') =>
  karmada('FederatedHPA', name, { scaleTargetRef: WEB, minReplicas, maxReplicas, ...spec });

export const autoscaler = (minReplicas, maxReplicas, metadata = {}, spec = {}) =>
  object(
    'autoscaling/v2',
    'HorizontalPodAutoscaler',
    'web',
    { spec: { scaleTargetRef: WEB, minReplicas, maxReplicas, ...spec } },
    metadata,
  );

export const scaledObject = () =>
  object('keda.sh/v1alpha1', 'ScaledObject', 'web', { spec: { scaleTargetRef: { name: 'web' } } });

export const budget = (spec, metadata = {}) =>
  object(
    'policy/v1',
    'PodDisruptionBudget',
    'web',
    { spec: { selector: { matchLabels: { app: 'web' } }, ...spec } },
    metadata,
  );

/** Rules by their schedule. A number is `targetReplicas`. */
export function cron(rules, scaleTargetRef = WEB) {
  const ruleOf = ([schedule, rule], index) => ({
    name: `rule-${index}`,
    schedule,
    ...(typeof rule === 'number' ? { targetReplicas: rule } : rule),
  });
  return karmada('CronFederatedHPA', 'web', { scaleTargetRef, rules: Object.entries(rules).map(ruleOf) });
}

/** Such as `2-8` for an autoscaler's spec, or a budget's one value. */
export const numbersOf = ({ minReplicas, maxReplicas, minAvailable, maxUnavailable }) =>
  maxReplicas ? `${minReplicas}-${maxReplicas}` : (minAvailable ?? maxUnavailable);
