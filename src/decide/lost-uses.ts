import { type Binding, bindingsByKey, recordedClusters } from '../api/binding.ts';
import { keyOf } from '../api/object.ts';
import { placedAt } from '../api/stored.ts';
import { typeOf } from '../api/workloads.ts';
import type { Draft } from '../gates/types.ts';
import { findNamed, groupBy, NONE } from '../lib/collections.ts';
import { DEPENDENCY_TYPES } from '../plan/dependencies.ts';

/**
 * Tells whether a workload may have pods that use other config than its binding says. That is so when the binding was
 * recalled or rebuilt, or when it may have an unrecorded copy beside config on a cluster that is still `unsurveyed`.
 */
export function lostUses(
  bindings: readonly Binding[],
  stored: readonly Binding[],
  unsurveyed: readonly string[],
): ((draft: Pick<Draft, 'resource' | 'planned' | 'earlier'>) => boolean) | undefined {
  if (bindings === stored && unsurveyed.length === 0) return undefined;
  const inStore = bindings === stored ? undefined : bindingsByKey(stored);
  const config = groupBy(
    bindings.filter(({ spec }) => DEPENDENCY_TYPES.has(typeOf(spec.resource))),
    ({ spec }) => spec.resource.namespace,
  );
  return ({ resource, planned, earlier }) => {
    const nearby = config.get(resource.namespace);
    if (!nearby) return false;
    const isJoined = (name: string) =>
      !earlier || (findNamed(planned?.clusters ?? NONE, name) && !recordedClusters(earlier).includes(name));
    const hasConfig = (name: string) => nearby.some((binding) => recordedClusters(binding).includes(name));
    if (unsurveyed.some((name) => isJoined(name) && hasConfig(name))) return true;
    if (!earlier || !inStore) return false;
    const known = inStore.get(keyOf(resource));
    return (
      !known || placedAt(known) < placedAt(earlier) || recordedClusters(known).length < recordedClusters(earlier).length
    );
  };
}
