import { z } from 'zod';
import type { Condition } from '../../api/common.ts';
import type { Address } from '../../api/networking.ts';
import { groupOf, type KubeObject, valueAt } from '../../api/object.ts';
import { parseStored } from '../../api/stored.ts';
import { isBlank } from '../../api/values.ts';
import {
  BEHIND,
  byCondition,
  conditionIn,
  countOf,
  failed,
  HEALTHY,
  type HealthRule,
  type HealthVerdict,
  healthyIf,
  isBehind,
  progressing,
  readyCount,
  reasonOf,
  recordsAt,
  statusAt,
  wantedBy,
} from './verdict.ts';

const isTrue = ({ status }: KubeObject, type: string): boolean => conditionIn(status, type, 'True') !== undefined;

export function addressesOf(status: unknown): Address[] {
  const addresses = valueAt(status, ['loadBalancer', 'ingress']);
  return Array.isArray(addresses) ? addresses : [];
}

const hasAddress = (object: KubeObject): boolean => addressesOf(object.status).length > 0;

/** A status says nothing until its controller has seen the latest spec. */
function isCurrent(object: KubeObject): boolean {
  const summing = conditionIn(object.status, 'Ready') ?? conditionIn(object.status, 'Stalled');
  const observedGeneration = summing?.observedGeneration ?? statusAt(object, 'observedGeneration');
  // These controllers always report a generation, so none means that they have yet to look.
  if (typeof observedGeneration !== 'number') return groupOf(object.apiVersion) !== 'apps';
  return !isBehind(object, { observedGeneration });
}

/** A rule by Kubernetes' conventions. `failureOf` finds what says that a version will not turn healthy by itself. */
function conventional(
  isReady: (object: KubeObject, replicas: number | undefined) => boolean | undefined,
  failureOf?: (object: KubeObject) => Condition | string | undefined,
): HealthRule {
  return (object, replicas) => {
    const ready = isReady(object, replicas);
    const failure = conditionIn(object.status, 'Stalled', 'True') ?? failureOf?.(object);
    if (ready === undefined && !failure) return undefined;
    if (!isCurrent(object)) return BEHIND;
    if (failure) return failed(typeof failure === 'string' ? failure : reasonOf(failure));
    return healthyIf(ready === true);
  };
}

const inPhase = (phase: string) => (object: KubeObject) => (statusAt(object, 'phase') === phase ? phase : undefined);

function deployment(object: KubeObject): boolean {
  const updated = countOf(object, 'updatedReplicas');
  // Old pods count as available too, so a rollout is done only when they have gone.
  return (
    Math.min(updated, countOf(object, 'availableReplicas')) >= wantedBy(object) &&
    countOf(object, 'replicas') <= updated
  );
}

function statefulSet(object: KubeObject): boolean {
  const strategy = valueAt(object, ['spec', 'updateStrategy']);
  const partition = Number(valueAt(strategy, ['rollingUpdate', 'partition']) ?? 0);
  const toUpdate = valueAt(strategy, ['type']) === 'OnDelete' ? 0 : wantedBy(object) - partition;
  return countOf(object, 'readyReplicas') >= wantedBy(object) && countOf(object, 'updatedReplicas') >= toUpdate;
}

function daemonSet(object: KubeObject): boolean {
  const nodes = countOf(object, 'desiredNumberScheduled');
  const updatesItself = valueAt(object, ['spec', 'updateStrategy', 'type']) !== 'OnDelete';
  return (
    countOf(object, 'numberAvailable') >= nodes &&
    (!updatesItself || countOf(object, 'updatedNumberScheduled') >= nodes)
  );
}

function job(object: KubeObject): boolean {
  const resting = valueAt(object, ['spec', 'suspend']) === true || valueAt(object, ['spec', 'parallelism']) === 0;
  const running = countOf(object, statusAt(object, 'ready') === undefined ? 'active' : 'ready');
  return resting || isTrue(object, 'Complete') || running > 0;
}

/** autoscaling/v1 has no field for conditions. */
const V1_CONDITIONS = 'autoscaling.alpha.kubernetes.io/conditions';
const BAD_AUTOSCALER = ['InvalidSelector', 'AmbiguousSelector', 'InvalidMetricSourceType'];

function autoscaler(object: KubeObject): HealthVerdict | undefined {
  const annotated = parseStored(z.array(z.unknown()), object.metadata.annotations?.[V1_CONDITIONS]);
  const status = object.apiVersion === 'autoscaling/v1' ? { conditions: annotated } : object.status;
  if (isBehind(object, object.status)) return BEHIND;
  // Its controller looks only now and then, and meanwhile its target runs as it is.
  if (recordsAt(status, 'conditions').length === 0) return undefined;
  const able = byCondition(object, conditionIn(status, 'AbleToScale'));
  const inactive = conditionIn(status, 'ScalingActive', 'False');
  // It rests, as it should, while its target is at zero.
  if (able !== HEALTHY || !inactive || inactive.reason === 'ScalingDisabled') return able;
  const reason = reasonOf(inactive);
  return BAD_AUTOSCALER.includes(reason) ? failed(reason) : progressing(reason);
}

/** For a kind that has no rule of its own. */
export const anyKind = conventional((object, replicas) => {
  if (conditionIn(object.status, 'Ready')) return isTrue(object, 'Ready');
  // Controllers leave out a count of zero. Only with no status at all is there nothing to go by.
  if (replicas === undefined || isBlank(object.status)) return undefined;
  return readyCount(object) >= replicas;
});

export const KUBERNETES_RULES: Record<string, HealthRule> = {
  'Deployment.apps': conventional(deployment, ({ status }) => conditionIn(status, 'Progressing', 'False')),
  'ReplicaSet.apps': conventional((object) => countOf(object, 'availableReplicas') >= wantedBy(object)),
  'StatefulSet.apps': conventional(statefulSet),
  'DaemonSet.apps': conventional(daemonSet),
  'Job.batch': conventional(
    job,
    ({ status }) => conditionIn(status, 'Failed', 'True') ?? conditionIn(status, 'FailureTarget', 'True'),
  ),
  'Pod.': conventional(
    (object) => isTrue(object, 'Ready') || statusAt(object, 'phase') === 'Succeeded',
    inPhase('Failed'),
  ),
  'Service.': conventional((object) =>
    valueAt(object, ['spec', 'type']) === 'LoadBalancer' ? hasAddress(object) : undefined,
  ),
  'PersistentVolumeClaim.': conventional((object) => statusAt(object, 'phase') === 'Bound', inPhase('Lost')),
  'Ingress.networking.k8s.io': conventional(hasAddress),
  'CustomResourceDefinition.apiextensions.k8s.io': conventional(
    (object) => isTrue(object, 'Established'),
    ({ status }) => conditionIn(status, 'NamesAccepted', 'False') ?? conditionIn(status, 'NonStructuralSchema', 'True'),
  ),
  'APIService.apiregistration.k8s.io': (object) => byCondition(object, conditionIn(object.status, 'Available')),
  'HorizontalPodAutoscaler.autoscaling': autoscaler,
};
