import type { Binding } from '../api/binding.ts';
import { keyOf } from '../api/object.ts';
import type { ChangeSet } from '../decide/types.ts';
import type { Copies, ObservedCopy } from '../gates/types.ts';
import { findNamed, obtain } from '../lib/collections.ts';
import type { PlacementChange } from '../report/effects.ts';

/** The counts that the daemon last reported of autoscaled objects. No copy is at a version that has yet to be merged. */
export function reportedCopies(bindings: readonly Binding[]): Copies {
  const copies = new Map<string, Map<string, ObservedCopy>>();
  for (const { spec, status } of bindings) {
    const reported = status?.aggregatedStatus ?? [];
    if (!reported.some((copy) => copy.status?.autoscaled)) continue;
    for (const { clusterName, status: counts } of reported) {
      const autoscaler = counts?.autoscaled ? { maxReplicas: counts.maxReplicas ?? Infinity } : undefined;
      const copy: ObservedCopy = { applied: true, health: 'Unknown', status: counts, autoscaler };
      obtain(copies, clusterName, () => new Map()).set(keyOf(spec.resource), copy);
    }
  }
  return copies;
}

/** Adds to a change what its clusters are raised to while an autoscaled copy leaves. */
export function withSurge(changes: readonly PlacementChange[], { bindings }: ChangeSet): PlacementChange[] {
  const works = new Map(bindings.map((change) => [change.key, change.works]));
  return changes.map((change) => {
    const raised =
      works
        .get(keyOf(change.resource))
        ?.filter(({ floor, cluster }) => floor !== undefined && findNamed(change.after, cluster)) ?? [];
    return raised.length > 0
      ? { ...change, autoscaled: raised.map(({ cluster, floor }) => ({ name: cluster, replicas: floor })) }
      : change;
  });
}
