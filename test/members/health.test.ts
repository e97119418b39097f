import { expect, test } from 'vitest';
import { assess } from '../../src/members/health.ts';

const of = (apiVersion, kind) => (spec, status) => ({
  apiVersion,
  kind,
  metadata: { name: 'one', generation: 2 },
  spec,
  status,
});
const current = (make) => (spec, status) => make(spec, { observedGeneration: 2, ...status });
const [deployment, statefulSet, daemonSet] = ['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) =>
  current(of('apps/v1', kind)),
);
const [job, service, claim] = [of('batch/v1', 'Job'), of('v1', 'Service'), of('v1', 'PersistentVolumeClaim')];
const [ingress, gadget] = [of('networking.k8s.io/v1', 'Ingress'), of('example.com/v1', 'Gadget')];
const condition = (type, status, rest = {}) => ({ conditions: [{ type, status, ...rest }] });
const THREE = { replicas: 3 };
const ROLLED_OUT = { replicas: 3, updatedReplicas: 3, availableReplicas: 3, readyReplicas: 3 };
const ON_EVERY_NODE = { desiredNumberScheduled: 2, numberAvailable: 2, updatedNumberScheduled: 2 };
const ADDRESS = { loadBalancer: { ingress: [{ ip: '203.0.113.1' }] } };
const partitioned = { ...THREE, updateStrategy: { rollingUpdate: { partition: 2 } } };

test.each([
  ['a Deployment that has rolled out', deployment(THREE, ROLLED_OUT)],
  ['a Deployment at zero', deployment({ replicas: 0 }, {})],
  ['a StatefulSet that is ready', statefulSet(THREE, ROLLED_OUT)],
  ['a StatefulSet updated up to its partition', statefulSet(partitioned, { ...ROLLED_OUT, updatedReplicas: 1 })],
  ['a DaemonSet on every node', daemonSet({}, ON_EVERY_NODE)],
  ['a Job that is complete', job({}, condition('Complete', 'True'))],
  ['a Job with a ready pod', job({}, { active: 1, ready: 1 })],
  ['a ClusterIP Service', service({ type: 'ClusterIP' }, {})],
  ['a load balancer with an address', service({ type: 'LoadBalancer' }, ADDRESS)],
  ['an Ingress with an address', ingress({}, ADDRESS)],
  ['a bound claim', claim({}, { phase: 'Bound' })],
  ['any kind that is Ready', gadget({}, condition('Ready', 'True', { observedGeneration: 2 }))],
  ['a kind with no status', of('v1', 'ConfigMap')()],
])('%s is healthy', (_, object) => expect(assess(object, object.spec?.replicas).health).toBe('Healthy'));

test.each([
  ['a Deployment whose status is of an earlier spec', deployment(THREE, { ...ROLLED_OUT, observedGeneration: 1 })],
  ['a Deployment that no controller has seen', of('apps/v1', 'Deployment')({ replicas: 0 }, {})],
  ['a Deployment that is short of a pod', deployment(THREE, { ...ROLLED_OUT, availableReplicas: 2 })],
  ['a Deployment that old pods keep available', deployment(THREE, { ...ROLLED_OUT, replicas: 4 })],
  ['a StatefulSet in mid-update', statefulSet(THREE, { ...ROLLED_OUT, updatedReplicas: 1 })],
  ['a DaemonSet that misses a node', daemonSet({}, { ...ON_EVERY_NODE, numberAvailable: 1 })],
  ['a Job whose pod is pending', job({}, { active: 1, ready: 0 })],
  ['a load balancer with no address', service({ type: 'LoadBalancer' }, {})],
  ['an Ingress with no address', ingress({}, { loadBalancer: {} })],
  ['a pending claim', claim({}, { phase: 'Pending' })],
  ['any kind that is not Ready', gadget({}, condition('Ready', 'False'))],
  ['any kind that was Ready a spec ago', gadget({}, condition('Ready', 'True', { observedGeneration: 1 }))],
  ['the same, by its status', gadget({}, { ...condition('Ready', 'True'), observedGeneration: 1 })],
])('%s is on its way', (_, object) =>
  expect(assess(object, object.spec?.replicas)).toMatchObject({ health: 'Progressing', reason: expect.any(String) }),
);

const DEADLINE = condition('Progressing', 'False', { reason: 'ProgressDeadlineExceeded' });

test.each([
  ['ProgressDeadlineExceeded', deployment(THREE, { ...ROLLED_OUT, replicas: 4, ...DEADLINE })],
  ['BackoffLimitExceeded', job({}, { ...condition('Failed', 'True', { reason: 'BackoffLimitExceeded' }), ready: 1 })],
  ['FailureTarget', job({}, { ...condition('FailureTarget', 'True'), ready: 1 })],
  ['InvalidChart', gadget({}, condition('Stalled', 'True', { reason: 'InvalidChart', observedGeneration: 2 }))],
  ['Lost', claim({}, { phase: 'Lost' })],
])('%s is a failure', (reason, object) =>
  expect(assess(object, object.spec?.replicas)).toMatchObject({ health: 'Failed', reason }),
);

test.each([
  deployment(THREE, { ...DEADLINE, observedGeneration: 1 }),
  gadget({}, condition('Stalled', 'True', { observedGeneration: 1 })),
])("an earlier version's failure is not this one's: $kind", (object) =>
  expect(assess(object, object.spec?.replicas).health).toBe('Progressing'),
);

test.each([
  ['Rollout', { replicas: 3, updatedReplicas: 3 }, 'Progressing'],
  ['Rollout', undefined, 'Progressing'],
  ['Rollout', { readyReplicas: 3, phase: 'Paused' }, 'Progressing'],
  ['Rollout', { readyReplicas: 3, phase: 'Healthy', observedGeneration: '1' }, 'Progressing'],
  ['Rollout', { phase: 'Degraded' }, 'Failed'],
  ['Rollout', { readyReplicas: 3, phase: 'Healthy', observedGeneration: '2' }, 'Healthy'],
  ['Pool', { replicas: 3 }, 'Progressing'],
  ['Pool', { availableReplicas: 3 }, 'Healthy'],
])('an absent count is 0: a %s of 3 with the status %j is %s', (kind, status, health) => {
  const metadata = { name: 'web', generation: 2 };
  const object = { apiVersion: 'argoproj.io/v1alpha1', kind, metadata, spec: { replicas: 3 }, status };
  expect(assess(object, 3).health).toBe(health);
});

const pod = (phase) => of('v1', 'Pod')({}, { phase });

test.each([
  ['Complete', job({}, condition('Complete', 'True'))],
  ['Failed', job({}, condition('Failed', 'True'))],
  [undefined, job({}, { ...condition('FailureTarget', 'True'), active: 1 })],
  [undefined, job({}, { ...condition('SuccessCriteriaMet', 'True'), active: 1 })],
  ['Complete', pod('Succeeded')],
  ['Failed', pod('Failed')],
  [undefined, pod('Running')],
  [undefined, gadget({}, condition('Complete', 'True'))],
])('finished is %s, even during a deletion: %j', (finished, object) => {
  const deleted = { ...object, metadata: { ...object.metadata, deletionTimestamp: '2026-01-01T00:00:00Z' } };
  expect([object, deleted].map((each) => assess(each, undefined).finished)).toEqual([finished, finished]);
});
