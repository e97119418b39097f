import type { CopyStatus } from '../api/binding.ts';
import { type Condition, findCondition } from '../api/common.ts';
import type { Address } from '../api/networking.ts';
import { groupOf, type KubeObject, valueAt } from '../api/object.ts';
import { isCrd } from '../api/roles.ts';
import { isBlank } from '../api/values.ts';
import type { CopyHealth, ObservedCopy } from '../gates/types.ts';

export interface Assessment {
  readonly health: CopyHealth;
  /** Why it is not healthy. */
  readonly reason?: string;
  /** False when the object shows nothing to judge it by, and counts as healthy because it exists. */
  readonly judged: boolean;
  readonly finished?: ObservedCopy['finished'];
  readonly status?: CopyStatus['status'];
}

/** Undefined where the object has no health to speak of. */
type Rule = (object: KubeObject) => boolean | undefined;

const count = (object: KubeObject, field: string): number => Number(valueAt(object, ['status', field]) ?? 0);
const wanted = (object: KubeObject): number => Number(valueAt(object, ['spec', 'replicas']) ?? 1);

function condition(object: KubeObject, type: string): Condition | undefined {
  const conditions = valueAt(object, ['status', 'conditions']);
  return Array.isArray(conditions) ? findCondition(conditions.filter(Boolean), type) : undefined;
}

const isTrue = (object: KubeObject, type: string): boolean => condition(object, type)?.status === 'True';

export function addressesOf(status: unknown): Address[] {
  const addresses = valueAt(status, ['loadBalancer', 'ingress']);
  return Array.isArray(addresses) ? addresses : [];
}

function statefulSet(object: KubeObject): boolean {
  const strategy = valueAt(object, ['spec', 'updateStrategy']);
  const partition = Number(valueAt(strategy, ['rollingUpdate', 'partition']) ?? 0);
  const toUpdate = valueAt(strategy, ['type']) === 'OnDelete' ? 0 : wanted(object) - partition;
  return count(object, 'readyReplicas') >= wanted(object) && count(object, 'updatedReplicas') >= toUpdate;
}

function daemonSet(object: KubeObject): boolean {
  const nodes = count(object, 'desiredNumberScheduled');
  const updatesItself = valueAt(object, ['spec', 'updateStrategy', 'type']) !== 'OnDelete';
  return (
    count(object, 'numberAvailable') >= nodes && (!updatesItself || count(object, 'updatedNumberScheduled') >= nodes)
  );
}

function job(object: KubeObject): boolean {
  const resting = valueAt(object, ['spec', 'suspend']) === true || valueAt(object, ['spec', 'parallelism']) === 0;
  const running = valueAt(object, ['status', 'ready']) === undefined ? count(object, 'active') : count(object, 'ready');
  return resting || isTrue(object, 'Complete') || running > 0;
}

const ROLLOUT = 'argoproj.io/Rollout';

/** Not every operator calls it `readyReplicas`. */
function readyCount(object: KubeObject): number {
  return Math.max(...['readyReplicas', 'availableReplicas', 'readyInstances'].map((field) => count(object, field)));
}

const hasAddress = (object: KubeObject): boolean => addressesOf(object.status).length > 0;

function rollout(object: KubeObject): boolean {
  const { phase = 'Healthy', observedGeneration } = (object.status ?? {}) as Record<string, unknown>;
  // Its controller writes the generation as text.
  const isBehind = Number(observedGeneration) < (object.metadata.generation ?? 0);
  return !isBehind && phase === 'Healthy' && readyCount(object) >= wanted(object);
}

const RULES = new Map<string, Rule>([
  [ROLLOUT, rollout],
  [
    'apps/Deployment',
    (object) =>
      count(object, 'updatedReplicas') >= wanted(object) &&
      count(object, 'availableReplicas') >= wanted(object) &&
      // Old pods count as available too, so a rollout is done only when they have gone.
      count(object, 'replicas') <= count(object, 'updatedReplicas'),
  ],
  ['apps/ReplicaSet', (object) => count(object, 'availableReplicas') >= wanted(object)],
  ['apps/StatefulSet', statefulSet],
  ['apps/DaemonSet', daemonSet],
  ['batch/Job', job],
  ['/Pod', (object) => isTrue(object, 'Ready') || valueAt(object, ['status', 'phase']) === 'Succeeded'],
  ['/Service', (object) => (valueAt(object, ['spec', 'type']) === 'LoadBalancer' ? hasAddress(object) : undefined)],
  ['/PersistentVolumeClaim', (object) => valueAt(object, ['status', 'phase']) === 'Bound'],
  ['networking.k8s.io/Ingress', hasAddress],
  ['apiextensions.k8s.io/CustomResourceDefinition', (object) => isTrue(object, 'Established')],
]);

/** A status says nothing until its controller has seen the latest spec. */
function isCurrent(object: KubeObject): boolean {
  const summing = condition(object, 'Ready') ?? condition(object, 'Stalled');
  const observed = summing?.observedGeneration ?? valueAt(object, ['status', 'observedGeneration']);
  // These controllers always report a generation, so none means that they have yet to look.
  if (typeof observed !== 'number') return groupOf(object.apiVersion) !== 'apps';
  return observed >= (object.metadata.generation ?? 0);
}

/** What says that a version will not turn healthy by itself. */
function failureOf(object: KubeObject, type: string): string | undefined {
  const when = (name: string, status: string) => [condition(object, name)].find((found) => found?.status === status);
  const failed =
    when('Stalled', 'True') ??
    (type === 'batch/Job' ? (when('Failed', 'True') ?? when('FailureTarget', 'True')) : undefined) ??
    (type === 'apps/Deployment' || type === ROLLOUT ? when('Progressing', 'False') : undefined) ??
    (isCrd(object) ? when('NamesAccepted', 'False') : undefined);
  // Only the reason is kept, since a controller's message may quote anything.
  if (failed) return failed.reason || failed.type;
  const phase = valueAt(object, ['status', 'phase']);
  return ['/Pod Failed', '/PersistentVolumeClaim Lost', `${ROLLOUT} Degraded`].includes(`${type} ${phase}`)
    ? String(phase)
    : undefined;
}

/** A Job's FailureTarget and SuccessCriteriaMet come while its pods still run, so they do not count. */
function finishOf(object: KubeObject, type: string): Assessment['finished'] {
  if (type === 'batch/Job') return (['Complete', 'Failed'] as const).find((end) => isTrue(object, end));
  if (type !== '/Pod') return undefined;
  const phase = valueAt(object, ['status', 'phase']);
  return phase === 'Succeeded' ? 'Complete' : phase === 'Failed' ? 'Failed' : undefined;
}

export function assess(object: KubeObject, replicas: number | undefined): Assessment {
  const type = `${groupOf(object.apiVersion)}/${object.kind}`;
  const generic: Rule = () => {
    if (condition(object, 'Ready')) return isTrue(object, 'Ready');
    // Controllers leave out a count of zero. Only with no status at all is there nothing to go by.
    if (replicas === undefined || isBlank(object.status)) return undefined;
    return readyCount(object) >= replicas;
  };
  const [isReady, failure] = [(RULES.get(type) ?? generic)(object), failureOf(object, type)];
  const judged = isReady !== undefined || failure !== undefined;
  const [status, finished] = [summary(object, replicas), finishOf(object, type)];
  const is = (health: CopyHealth, reason?: string): Assessment => ({ health, reason, judged, finished, status });
  if (object.metadata.deletionTimestamp) return is('Progressing', 'it is being deleted');
  if (judged && !isCurrent(object)) return is('Progressing', 'its controller has not seen this version');
  if (failure) return is('Failed', failure);
  if (isReady !== false) return is('Healthy');
  return is(
    'Progressing',
    status?.replicas ? `${status.readyReplicas} of ${status.replicas} ready` : 'it is not ready',
  );
}

function summary(object: KubeObject, replicas: number | undefined): CopyStatus['status'] {
  const ingress = addressesOf(object.status).map(({ ip, hostname }) => (ip ? { ip } : { hostname }));
  if (ingress.length > 0) return { loadBalancer: { ingress } };
  if (object.kind === 'DaemonSet') {
    return { replicas: count(object, 'desiredNumberScheduled'), readyReplicas: count(object, 'numberReady') };
  }
  if (replicas === undefined) return undefined;
  return { replicas, readyReplicas: object.kind === 'Job' ? count(object, 'ready') : readyCount(object) };
}
