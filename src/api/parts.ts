import { defined, remembered } from '../lib/collections.ts';
import type { Binding } from './binding.ts';
import {
  MEMORY_ANNOTATION,
  memoryText,
  PARTS_ANNOTATION,
  POLICY_ANNOTATION,
  partRecordsOf,
  SOURCE_ANNOTATION,
  withCounts,
} from './stored.ts';
import { without } from './values.ts';

/** A stored binding as one for each source that places its object. Most have one, and are their own. */
export const storedParts = remembered((binding: Binding): readonly Binding[] => {
  const parts = partRecordsOf(binding);
  if (!parts) return [binding];
  const { metadata, spec, status } = binding;
  const claimed = new Set(parts.flatMap(({ clusters }) => clusters));
  return parts.map((part, index): Binding => {
    const { source, policy, memory, replicas, placement = spec.placement, counts, unschedulable } = part;
    const own = new Set(part.clusters);
    // A copy that no source wants any more is shown with the first.
    const shows = (name: string) => own.has(name) || (index === 0 && !claimed.has(name));
    const annotations = defined({
      ...without(metadata.annotations, [PARTS_ANNOTATION]),
      [SOURCE_ANNOTATION]: source,
      [POLICY_ANNOTATION]: policy,
      [MEMORY_ANNOTATION]: memory && memoryText(memory),
    }) as Record<string, string>;
    const clusters = [...withCounts(spec.clusters?.filter(({ name }) => shows(name)) ?? [], counts)];
    const gracefulEvictionTasks = spec.gracefulEvictionTasks?.filter(({ fromCluster }) => shows(fromCluster));
    return {
      ...binding,
      metadata: { ...metadata, annotations },
      spec: { ...spec, replicas, placement, clusters, gracefulEvictionTasks },
      status: status && {
        ...status,
        conditions: status.conditions?.filter(({ type }) => type !== 'Scheduled' || unschedulable),
        aggregatedStatus: status.aggregatedStatus?.filter(({ clusterName }) => shows(clusterName)),
      },
    };
  });
});

/** The source of a binding that has only one. Undefined for the root. */
export const sourceOf = (binding: Binding | undefined): string | undefined =>
  binding?.metadata.annotations?.[SOURCE_ANNOTATION];
