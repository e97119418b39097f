import { textAt } from '../../api/fault.ts';
import { type KubeObject, valueAt } from '../../api/object.ts';
import { conditionIn, recordsAt, statusAt } from './verdict.ts';

/** Where pods differ, the first of these is named, so that the answer does not depend on their order. */
const CAUSES = [
  'InvalidImageName',
  'ErrImageNeverPull',
  'ImagePullBackOff',
  'CreateContainerConfigError',
  'CreateContainerError',
  'OOMKilled',
  'CrashLoopBackOff',
  'ContainerFailed',
  'Evicted',
  'Unschedulable',
  'SchedulingGated',
];

/** A kubelet goes back and forth between an attempt and its back-off. */
const BACK_OFFS = new Map([
  ['ErrImagePull', 'ImagePullBackOff'],
  ['RegistryUnavailable', 'ImagePullBackOff'],
  ['ImageInspectError', 'ImagePullBackOff'],
  ['RunContainerError', 'CrashLoopBackOff'],
]);

function containerCause(container: Record<string, unknown>, restarts: boolean): string | undefined {
  if (container.ready === true) return undefined;
  const waiting = textAt(container, 'state', 'waiting', 'reason');
  const cause = BACK_OFFS.get(waiting) ?? waiting;
  if (cause !== 'CrashLoopBackOff' && CAUSES.includes(cause)) return cause;
  // A container that keeps crashing is in turn running, terminated and waiting.
  const ended = valueAt(container, ['state', 'terminated']) ?? valueAt(container, ['lastState', 'terminated']);
  if (textAt(ended, 'reason') === 'OOMKilled') return 'OOMKilled';
  if (!valueAt(ended, ['exitCode'])) return cause;
  return restarts ? 'CrashLoopBackOff' : 'ContainerFailed';
}

function causesIn(pod: KubeObject): (string | undefined)[] {
  const policy = textAt(pod, 'spec', 'restartPolicy') || 'Always';
  // An evicted pod of a Deployment lingers long after it was replaced.
  const isReplaced = policy === 'Always' && statusAt(pod, 'phase') === 'Failed';
  if (pod.metadata.deletionTimestamp || isReplaced || statusAt(pod, 'phase') === 'Succeeded') return [];
  if (statusAt(pod, 'reason') === 'Evicted') return ['Evicted'];
  const containers = ['initContainerStatuses', 'containerStatuses'].flatMap((list) => recordsAt(pod.status, list));
  return [
    conditionIn(pod.status, 'PodScheduled', 'False')?.reason,
    ...containers.map((container) => containerCause(container, policy !== 'Never')),
  ];
}

/** What keeps these pods from being ready, in Kubernetes' word for it. */
export function causeAmong(pods: readonly KubeObject[]): string | undefined {
  const found = new Set(pods.flatMap(causesIn));
  return CAUSES.find((cause) => found.has(cause));
}

const REFUSALS = [
  [/exceeded quota/, 'exceeded quota'],
  [/failed quota/, 'a quota needs requests or limits'],
  [/violates PodSecurity/, 'violates PodSecurity'],
  [/admission webhook|calling webhook|ValidatingAdmissionPolicy/, 'refused at admission'],
  [/error looking up service account/, 'no such ServiceAccount'],
] as const;

/** Why pods cannot be created. The server's message is only sorted, never quoted. */
export function creationCause(message: string): string {
  const refusal = REFUSALS.find(([pattern]) => pattern.test(message));
  return refusal ? `FailedCreate: ${refusal[1]}` : 'FailedCreate';
}

/** What a Pod or a workload says by itself of its pods' trouble. */
export function ownCause(object: KubeObject, type: string): string | undefined {
  if (type === 'Pod.') return causeAmong([object]);
  const failure = conditionIn(object.status, 'ReplicaFailure', 'True');
  return failure?.reason === 'FailedCreate' ? creationCause(textAt(failure, 'message')) : undefined;
}
