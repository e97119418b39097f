import { expect, test } from 'vitest';
import { errorsOf, objectsOf, problemsOf, read, SAVED_AS } from './support.ts';

const document = (apiVersion, kind, spec, annotations = '{}') =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: web\n  namespace: shop\n  annotations: ${annotations}\nspec:\n  ${spec.join('\n  ')}\n`;
const WEB = 'scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}';
const KARMADA = 'autoscaling.karmada.io/v1alpha1';
const federated = (...spec) => document(KARMADA, 'FederatedHPA', [WEB, ...spec]);
const cron = (rule, target = WEB) =>
  document(KARMADA, 'CronFederatedHPA', [target, 'rules:', `- {name: day, ${rule}}`]);
const DIVIDE = '{berth.dev/divide: "true"}';
const TO_FEDERATED = `scaleTargetRef: {apiVersion: ${KARMADA}, kind: FederatedHPA, name: web}`;

const SOUND = [
  federated(
    'minReplicas: 2',
    'maxReplicas: 9',
    'metrics:',
    '- {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}',
    '- {type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 500m}}}',
    'behavior: {scaleDown: {stabilizationWindowSeconds: 60, policies: [{type: Pods, value: 1, periodSeconds: 30}]}}',
  ),
  cron(
    'schedule: "0 8 * * 1-5", timeZone: Europe/Dublin, targetMinReplicas: 4, successfulHistoryLimit: 3',
    TO_FEDERATED,
  ),
].join('---\n');

test.each(Object.entries(SAVED_AS))('both kinds are read the same with %s', async (_name, save) => {
  const [plain, saved] = await Promise.all([read({ 'a.yaml': SOUND }), read({ 'a.yaml': save(SOUND) })]);
  expect([problemsOf(saved), objectsOf(saved).length]).toEqual([[], 2]);
  expect(objectsOf(saved)).toEqual(objectsOf(plain));
});

test.each([
  [federated('minReplicas: 2'), /spec.maxReplicas is required/],
  [federated('maxReplica: 2'), /Did you mean maxReplicas/],
  [federated('minReplicas: 0', 'maxReplicas: 2'), /a.yaml:9.*spec.minReplicas/],
  [federated('minReplicas: 5', 'maxReplicas: 2'), /spec.minReplicas is 5, above maxReplicas \(2\)/],
  [federated('maxReplicas: 2', 'metrics: [{type: Pods}]'), /metrics\[0\].pods is required with type: Pods/],
  [
    federated('maxReplicas: 2', 'metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization}}}]'),
    /averageUtilization is required/,
  ],
  [
    federated(
      'maxReplicas: 2',
      'metrics: [{type: Pods, pods: {metric: {name: a}, target: {type: AverageValue, averageValue: lots}}}]',
    ),
    /Write a quantity/,
  ],
  [cron('schedule: "0 0 8 * * *", targetReplicas: 1'), /a rule takes no seconds/],
  [cron('schedule: "TZ=UTC 0 8 * * *", targetReplicas: 1'), /Put the time zone in timeZone/],
  [cron('schedule: "0 8 31 2 *", targetReplicas: 1'), /No date matches/],
  [cron('schedule: "@daily", timeZone: Europe/Dubln, targetReplicas: 1'), /Europe\/Dublin/],
  [cron('schedule: "@daily", targetMinReplicas: 1'), /targetReplicas is required to scale a Deployment/],
  [cron('schedule: "@daily", targetReplicas: 1', TO_FEDERATED), /targetMinReplicas or targetMaxReplicas is required/],
  [
    cron('schedule: "@daily", targetMinReplicas: 1', 'scaleTargetRef: {kind: FederatedHPA, name: web}'),
    /apiVersion has to be autoscaling.karmada.io/,
  ],
  [
    cron('schedule: "@daily", targetReplicas: 1', 'scaleTargetRef: {kind: HorizontalPodAutoscaler, name: web}'),
    /Name a workload or a FederatedHPA/,
  ],
  [
    `${cron('schedule: "@daily", targetReplicas: 1')}  - {name: day, schedule: "@hourly", targetReplicas: 2}\n`,
    /repeats "day"/,
  ],
  [document('autoscaling/v2', 'HorizontalPodAutoscaler', [WEB, 'maxReplicas: "9"'], DIVIDE), /Remove the quotes/],
  [document('autoscaling/v2', 'HorizontalPodAutoscaler', [WEB], DIVIDE), /maxReplicas is required/],
  [document('policy/v1', 'PodDisruptionBudget', ['minAvailable: "2"'], DIVIDE), /Remove the quotes/],
  [
    document('policy/v1', 'PodDisruptionBudget', ['minAvailable: 2'], '{berth.dev/divide: "yes"}'),
    /Write "true" or "false"/,
  ],
  [document('v1', 'Service', ['ports: []'], DIVIDE), /is only for a HorizontalPodAutoscaler or a PodDisruptionBudget/],
])('a mistake is an error that names its cause (%#)', async (text, message) => {
  expect(errorsOf(await read({ 'a.yaml': text })).join('\n')).toMatch(message);
});
