import { describe, groupOf } from '../api/object.ts';
import { isCrd, isNamespace } from '../api/roles.ts';
import type { Plan } from '../plan/types.ts';
import type { Draft, Leaver } from './draft.ts';

const RUNS_PODS = new Set(['DaemonSet', 'CronJob', 'Pod']);

function isWorkload({ resource, planned, earlier }: Draft): boolean {
  return RUNS_PODS.has(resource.kind) || (planned?.record ?? earlier)?.spec.replicas !== undefined;
}

/** Whether deleting the first object would take the second with it. */
function contains({ resource: outer }: Draft, inner: Draft['resource']): boolean {
  if (isNamespace(outer)) return inner.namespace === outer.name;
  return outer.name.slice(outer.name.indexOf('.') + 1) === groupOf(inner.apiVersion);
}

const isContainer = ({ resource }: Draft): boolean => isNamespace(resource) || isCrd(resource);

const leaverFrom = ({ leavers }: Draft, cluster: string): Leaver | undefined =>
  leavers.find(({ task }) => task.fromCluster === cluster);

/** A Namespace or CRD that opted in to deletion is still only released while something in it is to stay. */
export function spareContainers(leaving: readonly Draft[], plan: Plan): void {
  for (const draft of leaving.filter(isContainer)) {
    for (const leaver of draft.leavers) {
      const cluster = leaver.task.fromCluster;
      leaver.release ||=
        leaving.some((other) => contains(draft, other.resource) && leaverFrom(other, cluster)?.release) ||
        plan.bindings.some(
          ({ resource, clusters }) => contains(draft, resource) && clusters.some(({ name }) => name === cluster),
        );
    }
  }
}

/**
 * Workloads leave a cluster first, then what they may use, then Namespaces and CRDs. A pod can use anything in its
 * namespace without naming it, such as a Service or a Role, so everything there waits.
 */
export function orderDepartures(leaving: readonly Draft[]): void {
  const workloadIn = new Map<string, Draft>();
  for (const draft of leaving.filter(isWorkload)) {
    for (const { task } of draft.leavers.filter(({ release }) => !release)) {
      workloadIn.set(`${task.fromCluster}/${draft.resource.namespace ?? ''}`, draft).set(`${task.fromCluster}/`, draft);
    }
  }
  for (const draft of leaving.filter((candidate) => !isWorkload(candidate))) {
    const { resource } = draft;
    const namespace = isNamespace(resource) ? resource.name : (resource.namespace ?? '');
    for (const leaver of draft.leavers) {
      const cluster = leaver.task.fromCluster;
      const first =
        isContainer(draft) && !leaver.release
          ? leaving.find((other) => contains(draft, other.resource) && leaverFrom(other, cluster))
          : workloadIn.get(`${cluster}/${namespace}`);
      if (first) leaver.waitingFor ??= `${describe(first.resource)} to leave ${cluster}`;
    }
  }
}
