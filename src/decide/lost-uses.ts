import { type Binding, bindingsByKey, recordedClusters } from '../api/binding.ts';
import { keyOf } from '../api/object.ts';
import { placedAt } from '../api/stored.ts';
import { typeOf } from '../api/workloads.ts';
import { groupBy, NONE } from '../lib/collections.ts';
import { DEPENDENCY_TYPES } from '../plan/dependencies.ts';
import type { Placements } from '../plan/types.ts';

/**
 * A binding that was recalled or rebuilt may not say what its workload's pods use by now. This gives what else they
 * may use: the config of their namespace that has left the plan.
 */
export function lostUses(
  bindings: readonly Binding[],
  stored: readonly Binding[],
  plan: Pick<Placements, 'bindings'>,
): ((earlier: Binding) => readonly string[]) | undefined {
  if (bindings === stored) return undefined;
  const planned = new Set(plan.bindings.map(({ key }) => key));
  const dropped = bindings
    .map(({ spec }) => spec.resource)
    .filter((resource) => DEPENDENCY_TYPES.has(typeOf(resource)) && !planned.has(keyOf(resource)));
  if (dropped.length === 0) return undefined;
  const [inStore, byNamespace] = [bindingsByKey(stored), groupBy(dropped, ({ namespace }) => namespace)];
  return (earlier) => {
    const { resource } = earlier.spec;
    const known = inStore.get(keyOf(resource));
    const isLost =
      !known ||
      placedAt(known) < placedAt(earlier) ||
      recordedClusters(known).length < recordedClusters(earlier).length;
    return (isLost && byNamespace.get(resource.namespace)?.map(keyOf)) || NONE;
  };
}
