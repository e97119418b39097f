import type { Target } from '../api/binding.ts';
import { describe } from '../api/object.ts';
import { defined, sortedSet } from '../lib/collections.ts';
import type { ClusterSet } from './fleet/cluster-info.ts';
import type { PolicySettings } from './rules.ts';
import { namesOf } from './targets.ts';
import type { Departure, PlannedBinding } from './types.ts';

/** The clusters of an object that goes wherever others go, as well as where its own policy puts it. */
export function unionOf(
  own: readonly Target[],
  leaders: readonly PlannedBinding[],
  fleet: ClusterSet,
): readonly Target[] {
  if (leaders.length === 0) return own;
  const names = new Set(namesOf(own));
  for (const { clusters } of leaders) for (const { name } of clusters) names.add(name);
  return [...names].sort().map((name) => fleet.byName.get(name)?.target(undefined) ?? { name });
}

/** With several leaders, the careful choice of each: suspended where any is, and preserved if any is. */
export function inheritedSettings(leaders: readonly PlannedBinding[], suspends: boolean): PolicySettings {
  const specs = leaders.map(({ record }) => record.spec);
  const resolutions = specs.map(({ conflictResolution }) => conflictResolution);
  return defined({
    conflictResolution: resolutions.includes('Overwrite') ? 'Overwrite' : resolutions.find(Boolean),
    preserveResourcesOnDeletion: specs.some((spec) => spec.preserveResourcesOnDeletion) || undefined,
    suspension: suspends ? inheritedSuspension(leaders) : undefined,
  });
}

function inheritedSuspension(leaders: readonly PlannedBinding[]): PolicySettings['suspension'] {
  if (leaders.length > 0 && leaders.every(({ record }) => record.spec.suspension?.dispatching)) {
    return { dispatching: true };
  }
  const clusterNames = sortedSet(
    leaders.flatMap(({ record: { spec }, clusters }) =>
      spec.suspension?.dispatching ? namesOf(clusters) : (spec.suspension?.dispatchingOnClusters?.clusterNames ?? []),
    ),
  );
  return clusterNames.length > 0 ? { dispatchingOnClusters: { clusterNames } } : undefined;
}

/** A follower leaves for its leader's reason, but always gracefully: others may still be using it. */
export function followingDeparture(cluster: string, leaders: readonly PlannedBinding[]): Departure {
  for (const { resource, departures } of leaders) {
    const reason = departures.find((departure) => departure.cluster === cluster)?.reason;
    if (reason) return { cluster, reason, message: `${describe(resource)} left ${cluster}.`, purgeMode: 'Gracefully' };
  }
  const message = `Nothing on ${cluster} needs it any more.`;
  return { cluster, reason: 'PlacementChanged', message, purgeMode: 'Gracefully' };
}
