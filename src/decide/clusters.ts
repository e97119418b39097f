import { recordedClusters } from '../api/binding.ts';
import { type ClusterStatus, ROUTE_FIELDS } from '../api/cluster.ts';
import { findCondition, mergeConditions } from '../api/common.ts';
import { isKind } from '../api/kinds.ts';
import { timestamp } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { Sourced } from '../api/repository.ts';
import { isPaused, type Pause, type Stored } from '../api/state.ts';
import { FORMAT, FORMAT_ANNOTATION, recordFault } from '../api/stored.ts';
import { withValue } from '../api/values.ts';
import { GATES } from '../gates/table.ts';
import type { Desired, Hold } from '../gates/types.ts';
import { defined, sameItems } from '../lib/collections.ts';
import { boundClusters } from '../plan/networking.ts';
import { REMEDY_APPLIED } from '../plan/remedies.ts';
import type { Placements, PlannedCluster } from '../plan/types.ts';
import type { ClusterChange, Observed } from './types.ts';

/** The commit's objects, where a Cluster that waits at a gate keeps the address and Secret that are stored for it. */
export function admitClusters(desired: Desired, stored: Stored): { repository: Desired['repository']; holds: Hold[] } {
  const checks = GATES.flatMap((gate) => gate.clusters?.(desired, stored) ?? []);
  const holds: Hold[] = [];
  const objects = desired.repository.objects.map((source): Sourced => {
    const { object } = source;
    if (!isKind(object, 'Cluster')) return source;
    const waits = checks.flatMap((check) => check(object) ?? []);
    if (waits.length === 0) return source;
    holds.push(...waits.flatMap(({ hold }) => hold ?? []));
    const earlier = stored.clusters.find(({ metadata }) => metadata.name === object.metadata.name)?.spec;
    const route = Object.fromEntries(ROUTE_FIELDS.map((field) => [field, earlier?.[field]]));
    return { ...source, object: { ...object, spec: defined({ ...object.spec, ...route }) } };
  });
  // What is worked out from a commit's objects is kept by the identity of their list.
  const { config, objects: written } = desired.repository;
  return { repository: { config, objects: sameItems(objects, written) ? written : objects }, holds };
}

export function clusterChanges(
  plan: Placements,
  { stored, probed = stored.clusters, karmada }: Observed,
  pauses: readonly Pause[],
  now: number,
): { changes: ClusterChange[]; problems: Problem[] } {
  const earlierOf = new Map(stored.clusters.map((cluster) => [cluster.metadata.name, cluster]));
  const statuses = new Map(probed.map(({ metadata, status }) => [metadata.name, status]));
  const isInUse = (name: string) =>
    stored.bindings.some(
      (binding) => recordedClusters(binding).includes(name) || boundClusters(binding).some((to) => to.name === name),
    );
  const problems: Problem[] = [];
  const changes = plan.clusters.map((planned): ClusterChange => {
    const { name, declaration, removed, inGit } = planned;
    const earlier = earlierOf.get(name);
    const fault = earlier && recordFault(earlier);
    if (fault) {
      problems.push({ severity: 'error', message: `The stored Cluster ${name} is left as it is, because it ${fault}` });
      return { name, earlier };
    }
    // With no hub, Git is the whole inventory.
    const hasLeft = removed || (!inGit && !stored.state.hub);
    if (hasLeft && !isPaused(pauses, name) && !isInUse(name)) return { name, earlier, remove: true };
    return {
      name,
      earlier,
      declaration:
        declaration && !isPaused(pauses)
          ? withValue(declaration, ['metadata', 'annotations', FORMAT_ANNOTATION], String(FORMAT))
          : undefined,
      status: karmada ? undefined : statusWithRemedies(statuses.get(name), planned, now),
    };
  });
  return { changes, problems };
}

function statusWithRemedies(status: ClusterStatus | undefined, planned: PlannedCluster, now: number): ClusterStatus {
  const { remedyActions, cluster } = planned;
  const condition = findCondition(cluster.status?.conditions, REMEDY_APPLIED);
  const conditions = mergeConditions(status?.conditions, condition ? [condition] : [], timestamp(now));
  // An empty list that someone else stored stays, so that it causes no write.
  const none = status?.remedyActions?.length ? undefined : status?.remedyActions;
  return {
    ...status,
    ...(conditions.length > 0 && { conditions }),
    remedyActions: remedyActions.length > 0 ? [...remedyActions] : none,
  };
}
