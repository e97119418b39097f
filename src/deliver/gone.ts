import type { Binding } from '../api/binding.ts';
import { keyOf, type ResourceRef } from '../api/object.ts';
import { copyId } from '../gates/types.ts';

/** Those of the bindings' leaving copies that `isGone` vouches for. */
export function goneCopies(
  bindings: readonly Binding[],
  isGone: (cluster: string, key: string, resource: ResourceRef) => boolean,
): Set<string> {
  const gone = new Set<string>();
  for (const { spec } of bindings) {
    for (const { fromCluster } of spec.gracefulEvictionTasks ?? []) {
      const key = keyOf(spec.resource);
      if (isGone(fromCluster, key, spec.resource)) gone.add(copyId(fromCluster, key));
    }
  }
  return gone;
}
