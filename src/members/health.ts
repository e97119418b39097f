import type { CopyStatus } from '../api/binding.ts';
import { shareOf } from '../api/divided.ts';
import type { KubeObject } from '../api/object.ts';
import { typeOf } from '../api/workloads.ts';
import type { ObservedCopy } from '../gates/types.ts';
import { defined } from '../lib/collections.ts';
import { ANALYSIS_RULES, ARGO_ROLLOUTS_RULES } from './health/argo-rollouts.ts';
import { CERT_MANAGER_RULES } from './health/cert-manager.ts';
import { FLUX_RULES } from './health/flux.ts';
import { GATEWAY_RULES } from './health/gateway-api.ts';
import { addressesOf, anyKind, KUBERNETES_RULES } from './health/kubernetes.ts';
import { ownCause } from './health/pod-cause.ts';
import { conditionIn, countOf, type HealthRule, readyCount, statusAt } from './health/verdict.ts';

export interface Assessment
  extends Pick<ObservedCopy, 'health' | 'reason' | 'trouble' | 'awaitsCause' | 'patienceMs' | 'finished'> {
  /** False when the object shows nothing to judge it by, and counts as healthy because it exists. */
  readonly judged: boolean;
  readonly status?: CopyStatus['status'];
}

export const NOT_SEEN = 'its controller has not seen this version';

/** By `typeOf`. */
const RULES = new Map(
  [KUBERNETES_RULES, GATEWAY_RULES, CERT_MANAGER_RULES, ARGO_ROLLOUTS_RULES, FLUX_RULES].flatMap(
    Object.entries<HealthRule>,
  ),
);

const SHORT_WAIT = [...Object.keys({ ...GATEWAY_RULES, ...ANALYSIS_RULES }), 'APIService.apiregistration.k8s.io'];

/** Kinds that may stay unhealthy for reasons outside them, such as a cluster with no metrics or no load balancer. */
const PATIENCE_MS = new Map<string, number>([
  ['HorizontalPodAutoscaler.autoscaling', 0],
  ...SHORT_WAIT.map((type) => [type, 300_000] as const),
]);

/** `ownRule` is the one in berth.yaml, which takes the place of Berth's. */
export function assess(object: KubeObject, replicas: number | undefined, ownRule?: HealthRule): Assessment {
  const type = typeOf(object);
  const verdict = (ownRule ?? RULES.get(type) ?? anyKind)(object, replicas);
  const status = summary(object, replicas);
  const patienceMs = verdict?.is === 'Unseen' ? 0 : ownRule ? undefined : PATIENCE_MS.get(type);
  const facts = { judged: verdict !== undefined, finished: finishOf(object, type), status, patienceMs };
  const waiting = (reason: string): Assessment => ({ ...facts, health: 'Progressing', reason });
  if (object.metadata.deletionTimestamp) return waiting('it is being deleted');
  if (!verdict || verdict.is === 'Healthy') return { ...facts, health: 'Healthy' };
  if (verdict.is === 'Unseen' || verdict.is === 'Behind') return waiting(NOT_SEEN);
  const cause = ownCause(object, type);
  if (verdict.is === 'Failed') {
    const { failure } = verdict;
    return withCause({ ...facts, health: 'Failed', reason: failure, trouble: { failure } }, cause);
  }
  const readiness = status?.replicas ? `${status.readyReplicas} of ${status.replicas} ready` : 'it is not ready';
  return withCause(waiting(readiness), verdict.cause ?? cause);
}

export function withCause<T extends Assessment>(assessment: T, cause: string | undefined): T {
  if (!cause) return assessment;
  return { ...assessment, reason: `${assessment.reason} (${cause})`, trouble: { ...assessment.trouble, cause } };
}

/** A Job's FailureTarget and SuccessCriteriaMet come while its pods still run, so they do not count. */
function finishOf(object: KubeObject, type: string): Assessment['finished'] {
  if (type === 'Job.batch')
    return (['Complete', 'Failed'] as const).find((end) => conditionIn(object.status, end, 'True'));
  if (type !== 'Pod.') return undefined;
  const phase = statusAt(object, 'phase');
  return phase === 'Succeeded' ? 'Complete' : phase === 'Failed' ? 'Failed' : undefined;
}

/** An autoscaler has the same condition when it is held at its minimum, or to a rate. */
function isLimited({ status }: KubeObject): boolean | undefined {
  const condition = conditionIn(status, 'ScalingLimited');
  return condition && condition.status === 'True' && condition.reason === 'TooManyReplicas';
}

function summary(object: KubeObject, replicas: number | undefined): CopyStatus['status'] {
  const share = shareOf(object);
  if (share) return defined({ ...share, scalingLimited: isLimited(object) });
  const ingress = addressesOf(object.status).map(({ ip, hostname }) => (ip ? { ip } : { hostname }));
  if (ingress.length > 0) return { loadBalancer: { ingress } };
  if (object.kind === 'DaemonSet') {
    return { replicas: countOf(object, 'desiredNumberScheduled'), readyReplicas: countOf(object, 'numberReady') };
  }
  if (replicas === undefined) return undefined;
  return { replicas, readyReplicas: object.kind === 'Job' ? countOf(object, 'ready') : readyCount(object) };
}
