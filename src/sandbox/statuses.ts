import { type KubeObject, valueAt } from '../api/object.ts';

/** The status that a real cluster would report, or undefined where it would report none. */
type StatusOf = (object: KubeObject, ready: boolean, address: string) => object | undefined;

function numberAt(object: KubeObject, ...path: string[]): number | undefined {
  return valueAt(object, path) as number | undefined;
}

function condition(object: KubeObject, type: string, isTrue: boolean, reason: string): object {
  return { type, status: isTrue ? 'True' : 'False', reason, lastTransitionTime: object.metadata.creationTimestamp };
}

/** A workload that turns unready loses every pod. One that changes while unready keeps those that it had. */
function podCounts(object: KubeObject, ready: boolean): { replicas: number; up: number } {
  const replicas = numberAt(object, 'spec', 'replicas') ?? 1;
  if (ready) return { replicas, up: replicas };
  const before = numberAt(object, 'status', 'readyReplicas') ?? 0;
  const failed = before === replicas && numberAt(object, 'status', 'observedGeneration') === object.metadata.generation;
  return { replicas, up: failed ? 0 : Math.max(0, Math.min(before, replicas - 1)) };
}

function replicated(object: KubeObject, ready: boolean) {
  const { replicas, up } = podCounts(object, ready);
  const observedGeneration = object.metadata.generation;
  return { observedGeneration, replicas, updatedReplicas: replicas, readyReplicas: up, availableReplicas: up };
}

const deployment: StatusOf = (object, ready) => {
  const counts = replicated(object, ready);
  const done = counts.readyReplicas === counts.replicas;
  return {
    ...counts,
    unavailableReplicas: counts.replicas - counts.readyReplicas,
    conditions: [
      condition(object, 'Available', done, done ? 'MinimumReplicasAvailable' : 'MinimumReplicasUnavailable'),
      condition(object, 'Progressing', true, done ? 'NewReplicaSetAvailable' : 'ReplicaSetUpdated'),
    ],
  };
};

/** What a Deployment reports once its new pods have stayed unready for `progressDeadlineSeconds`. */
export function pastDeadline(object: KubeObject): object {
  const unready = deployment(object, false, '') as { conditions: object[] };
  const stuck = condition(object, 'Progressing', false, 'ProgressDeadlineExceeded');
  return { ...unready, conditions: [unready.conditions[0], stuck] };
}

const statefulSet: StatusOf = (object, ready) => {
  const counts = replicated(object, ready);
  const revision = `${object.metadata.name}-${object.metadata.generation}`;
  return { ...counts, currentReplicas: counts.replicas, currentRevision: revision, updateRevision: revision };
};

/** As on a cluster of one node. */
const daemonSet: StatusOf = (object, ready) => ({
  observedGeneration: object.metadata.generation,
  desiredNumberScheduled: 1,
  currentNumberScheduled: 1,
  updatedNumberScheduled: 1,
  numberMisscheduled: 0,
  numberReady: ready ? 1 : 0,
  numberAvailable: ready ? 1 : 0,
  numberUnavailable: ready ? 0 : 1,
});

const job: StatusOf = (object, ready) => {
  if (valueAt(object, ['spec', 'suspend']) || valueAt(object, ['status', 'completionTime'])) return undefined;
  const startTime = object.metadata.creationTimestamp;
  if (!ready) return { startTime, active: numberAt(object, 'spec', 'parallelism') ?? 1, ready: 0 };
  return {
    startTime,
    completionTime: startTime,
    active: 0,
    ready: 0,
    succeeded: numberAt(object, 'spec', 'completions') ?? 1,
    conditions: ['SuccessCriteriaMet', 'Complete'].map((type) => condition(object, type, true, 'CompletionsReached')),
  };
};

const claim: StatusOf = (object, ready) =>
  ready
    ? {
        phase: 'Bound',
        accessModes: valueAt(object, ['spec', 'accessModes']),
        capacity: valueAt(object, ['spec', 'resources', 'requests']),
      }
    : { phase: 'Pending' };

const ingress: StatusOf = (_object, ready, ip) => ({ loadBalancer: { ingress: ready ? [{ ip }] : [] } });

const service: StatusOf = (object, ready, ip) =>
  valueAt(object, ['spec', 'type']) === 'LoadBalancer' ? ingress(object, ready, ip) : undefined;

export const FOLLOWED_KINDS = [
  { apiVersion: 'apps/v1', kind: 'Deployment', statusOf: deployment },
  { apiVersion: 'apps/v1', kind: 'StatefulSet', statusOf: statefulSet },
  { apiVersion: 'apps/v1', kind: 'DaemonSet', statusOf: daemonSet },
  { apiVersion: 'batch/v1', kind: 'Job', statusOf: job },
  { apiVersion: 'v1', kind: 'PersistentVolumeClaim', statusOf: claim },
  { apiVersion: 'v1', kind: 'Service', statusOf: service },
  { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', statusOf: ingress },
];
