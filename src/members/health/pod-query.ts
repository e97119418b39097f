import { labelSelectorSchema, stringMap } from '../../api/common.ts';
import { textAt } from '../../api/fault.ts';
import { type KubeObject, valueAt } from '../../api/object.ts';
import { typeOf } from '../../api/workloads.ts';
import type { Client } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { Resource } from '../../kube/paths.ts';
import { causeAmong, creationCause } from './pod-cause.ts';

/** How to find the pods of a workload's current version. */
export interface PodQuery {
  readonly namespace: string;
  readonly owner?: string;
  readonly labelSelector: string;
  /** Set for a Deployment, whose pods carry the hash of the ReplicaSet with this revision. */
  readonly deploymentRevision?: string;
  /** When the workload or its status was last written. */
  readonly changedAt: number;
}

const PODS: Resource = { apiVersion: 'v1', kind: 'Pod', plural: 'pods' };
const EVENTS: Resource = { apiVersion: 'v1', kind: 'Event', plural: 'events' };
const REPLICA_SETS: Resource = { apiVersion: 'apps/v1', kind: 'ReplicaSet', plural: 'replicasets' };
const REVISION = 'deployment.kubernetes.io/revision';
const TEMPLATE_HASH = 'pod-template-hash';

/** By `typeOf`: the label that names a pod's version, and where the workload has its current value. */
const VERSION_LABELS: Record<string, readonly [label: string, ...path: string[]]> = {
  'StatefulSet.apps': ['controller-revision-hash', 'status', 'updateRevision'],
  'DaemonSet.apps': ['pod-template-generation', 'metadata', 'annotations', 'deprecated.daemonset.template.generation'],
  'Rollout.argoproj.io': ['rollouts-pod-template-hash', 'status', 'currentPodHash'],
};

function selectorOf(workload: KubeObject): string {
  const written = valueAt(workload.spec, ['selector']);
  const { matchLabels = {}, matchExpressions = [] } = labelSelectorSchema.safeParse(written).data ?? {
    matchLabels: stringMap.safeParse(written).data,
  };
  const terms = [
    ...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`),
    ...matchExpressions.map(({ key, operator, values = [] }) =>
      operator.endsWith('In')
        ? `${key} ${operator.toLowerCase()} (${values})`
        : operator === 'Exists'
          ? key
          : `!${key}`,
    ),
  ];
  // A custom kind that can be scaled has it in its status, as text.
  return terms.join() || textAt(workload.status, 'selector') || textAt(workload.status, 'labelSelector');
}

/** Undefined for what is no workload. A Service has a selector too, but no pods of its own. */
export function podQueryOf(object: KubeObject, hasReplicas: boolean): PodQuery | undefined {
  const { namespace, uid, annotations, creationTimestamp, managedFields = [] } = object.metadata;
  const isWorkload = hasReplicas || ['template', 'replicas'].some((field) => valueAt(object.spec, [field]));
  const selector = isWorkload && selectorOf(object);
  if (!namespace || !selector) return undefined;
  const type = typeOf(object);
  const [label, ...path] = VERSION_LABELS[type] ?? [];
  const version = label && textAt(object, ...path);
  const times = [creationTimestamp, ...managedFields.map((entry) => textAt(entry, 'time'))];
  return {
    namespace,
    owner: uid,
    labelSelector: version ? `${selector},${label}=${version}` : selector,
    deploymentRevision: type === 'Deployment.apps' ? (annotations?.[REVISION] ?? '') : undefined,
    changedAt: Math.max(...times.map((time) => Date.parse(time ?? '') || 0)),
  };
}

const createdAt = ({ metadata }: KubeObject): string => metadata.creationTimestamp ?? '';
const hashOf = (object: KubeObject | undefined) => object?.metadata.labels?.[TEMPLATE_HASH];
const unlessForbidden = (error: unknown): KubeObject[] | Promise<never> =>
  hasStatus(error, 403) ? [] : Promise.reject(error);

/** Asks the cluster why a workload's pods are not ready. It reads one page of each list. */
export async function findCause(client: Client, query: PodQuery): Promise<string | undefined> {
  const { namespace, owner, labelSelector, deploymentRevision } = query;
  const list = async (resource: Resource, selectors: { labelSelector?: string; fieldSelector?: string }) => {
    const { value } = await client.pages(resource, { namespace, ...selectors }).next();
    return (value.items as KubeObject[]).sort((a, b) => createdAt(b).localeCompare(createdAt(a)));
  };

  if (deploymentRevision !== undefined) {
    const sets = await list(REPLICA_SETS, { labelSelector }).catch(unlessForbidden);
    const isCurrent = ({ metadata }: KubeObject) =>
      metadata.annotations?.[REVISION] === deploymentRevision &&
      textAt(metadata, 'ownerReferences', 0, 'uid') === owner;
    const hash = hashOf(sets.find(isCurrent));
    if (hash) return causeAmong(await list(PODS, { labelSelector: `${labelSelector},${TEMPLATE_HASH}=${hash}` }));
    // Credentials that may list only pods go by the newest of them.
    const pods = await list(PODS, { labelSelector });
    return causeAmong(pods.filter((pod) => hashOf(pod) === hashOf(pods[0])));
  }

  const pods = await list(PODS, { labelSelector });
  const cause = causeAmong(pods);
  if (cause) return cause;
  // Only a Deployment has a condition for pods that cannot be created. An Event stays after one has been.
  const fieldSelector = `involvedObject.uid=${owner},reason=FailedCreate`;
  const events = await list(EVENTS, { fieldSelector }).catch(unlessForbidden);
  const refusal = events.find((event) => textAt(event, 'lastTimestamp') > (pods[0] ? createdAt(pods[0]) : ''));
  return refusal && creationCause(textAt(refusal, 'message'));
}
