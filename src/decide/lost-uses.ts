import { type Binding, bindingsByKey, recordedClusters } from '../api/binding.ts';
import { keyOf, type ResourceRef } from '../api/object.ts';
import { placedAt } from '../api/stored.ts';
import { typeOf } from '../api/workloads.ts';
import { groupBy, NONE } from '../lib/collections.ts';
import { DEPENDENCY_TYPES } from '../plan/dependencies.ts';

/**
 * Tells whether a workload may have pods that use other config than its binding says. That is so when the binding was
 * recalled or rebuilt, or when there is none and a cluster that has config in its namespace is still `unsurveyed`.
 */
export function lostUses(
  bindings: readonly Binding[],
  stored: readonly Binding[],
  unsurveyed: readonly string[],
): ((resource: ResourceRef, earlier: Binding | undefined) => boolean) | undefined {
  if (bindings === stored && unsurveyed.length === 0) return undefined;
  const inStore = bindingsByKey(stored);
  const config = groupBy(
    bindings.filter(({ spec }) => DEPENDENCY_TYPES.has(typeOf(spec.resource))),
    ({ spec }) => spec.resource.namespace,
  );
  const isUnsurveyed = (binding: Binding) => recordedClusters(binding).some((name) => unsurveyed.includes(name));
  return (resource, earlier) => {
    const nearby = config.get(resource.namespace) ?? NONE;
    if (!earlier || nearby.length === 0) return nearby.some(isUnsurveyed);
    const known = inStore.get(keyOf(resource));
    return (
      !known || placedAt(known) < placedAt(earlier) || recordedClusters(known).length < recordedClusters(earlier).length
    );
  };
}
