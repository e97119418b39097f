import { type Binding, recordedClusters } from '../api/binding.ts';
import { ORDER_ANNOTATION, RUNS_ANNOTATION } from '../api/progress.ts';
import { PLANNED_ANNOTATION } from '../api/rollout-record.ts';
import type { FleetState } from '../api/state.ts';
import { MEMORY_ANNOTATION, MOVING_ANNOTATION, PARTS_ANNOTATION, SURGE_ANNOTATION } from '../api/stored.ts';
import { entryOf, findNamed } from '../lib/collections.ts';
import { withWholePlacement } from '../plan/rollouts/retained.ts';
import { sortedTargets } from '../plan/targets.ts';

type Renames = NonNullable<FleetState['renamed']>;

export const currentName = (renamed: Renames | undefined, name: string): string => entryOf(renamed, name) ?? name;

/** A binding as it would be had its clusters always had their present names, so that a rename moves nothing. */
export function withCurrentNames(binding: Binding, renamed: Renames): Binding {
  const now = (name: string) => currentName(renamed, name);
  if (recordedClusters(withWholePlacement(binding)).every((name) => now(name) === name)) return binding;
  const { metadata, spec, status } = binding;
  const clusters = [...sortedTargets((spec.clusters ?? []).map((to) => ({ ...to, name: now(to.name) })))];
  const tasks = (spec.gracefulEvictionTasks ?? [])
    .map((task) => ({ ...task, fromCluster: now(task.fromCluster) }))
    .filter(({ fromCluster }) => !findNamed(clusters, fromCluster));
  const annotations = { ...metadata.annotations };
  for (const key of [
    MEMORY_ANNOTATION,
    PARTS_ANNOTATION,
    PLANNED_ANNOTATION,
    ORDER_ANNOTATION,
    RUNS_ANNOTATION,
    MOVING_ANNOTATION,
    SURGE_ANNOTATION,
  ].filter((each) => annotations[each])) {
    // A user may have given an affinity term or a source the name of a cluster.
    annotations[key] = (annotations[key] as string).replace(
      /"(?:affinity|source|phase|reason)":"[^"]*"|"([^"]*)"/g,
      (whole, name) => (name ? `"${now(name)}"` : whole),
    );
  }
  const aggregatedStatus = status?.aggregatedStatus?.map((copy) => ({ ...copy, clusterName: now(copy.clusterName) }));
  return {
    ...binding,
    metadata: { ...metadata, annotations },
    spec: { ...spec, clusters, gracefulEvictionTasks: tasks },
    status: status && { ...status, aggregatedStatus },
  };
}
