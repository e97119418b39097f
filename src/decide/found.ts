import { type Binding, bindingsByKey } from '../api/binding.ts';
import { KINDS } from '../api/kinds.ts';
import { FIELD_MANAGER, ON_REMOVAL_ANNOTATION } from '../api/marks.ts';
import { byName, keyOf, type ResourceRef, timestamp } from '../api/object.ts';
import { defined, findNamed, groupBy, sumOf } from '../lib/collections.ts';
import { distinctBindingName } from '../plan/names.ts';
import type { Placements } from '../plan/types.ts';
import type { FoundCopy } from './types.ts';

/** A binding for an object that no policy placed, with just enough for the gates. */
export function bareBinding(resource: ResourceRef, onRemoval: string | undefined): Binding {
  return {
    apiVersion: KINDS.ResourceBinding.apiVersion,
    kind: resource.namespace ? 'ResourceBinding' : 'ClusterResourceBinding',
    metadata: {
      name: distinctBindingName(resource),
      namespace: resource.namespace,
      annotations: onRemoval === undefined ? undefined : { [ON_REMOVAL_ANNOTATION]: onRemoval },
    },
    spec: { resource },
  };
}

/**
 * The stored bindings, as they would be if they recorded the copies that were found. The planner starts from all of
 * them. Once there is a `plan`, a copy that Berth did not make counts only where the plan adopts it.
 */
export function withFound(
  stored: readonly Binding[],
  found: readonly FoundCopy[],
  now: number,
  plan?: Placements,
): readonly Binding[] {
  if (found.length === 0) return stored;
  const bindings = bindingsByKey(stored);
  const targets = new Map(plan?.bindings.map(({ key, clusters }) => [key, clusters]));
  const counts = ({ own, resource, cluster }: FoundCopy) =>
    own || !plan || findNamed(targets.get(keyOf(resource)) ?? [], cluster);
  for (const [key, copies] of groupBy(found.filter(counts), ({ resource }) => keyOf(resource))) {
    const binding = bindings.get(key);
    bindings.set(key, binding ? withLeavers(binding, copies, now) : bindingOf(copies, plan !== undefined));
  }
  return [...bindings.values()];
}

function withLeavers(binding: Binding, copies: readonly FoundCopy[], now: number): Binding {
  const tasks = copies.map(({ cluster, replicas }) => ({
    fromCluster: cluster,
    replicas,
    producer: FIELD_MANAGER,
    reason: 'NotRecorded',
    creationTimestamp: timestamp(now),
  }));
  const gracefulEvictionTasks = [...(binding.spec.gracefulEvictionTasks ?? []), ...tasks];
  return { ...binding, spec: { ...binding.spec, gracefulEvictionTasks } };
}

/** One with no name leaves the choice of it to the planner. */
function bindingOf(copies: readonly [FoundCopy, ...FoundCopy[]], named: boolean): Binding {
  const [{ resource, onRemoval, replicas: counted }] = copies;
  const { metadata, ...rest } = bareBinding(resource, onRemoval);
  const clusters = copies.map(({ cluster, replicas }) => defined({ name: cluster, replicas })).sort(byName);
  const replicas = counted === undefined ? undefined : sumOf(copies, (copy) => copy.replicas);
  return { ...rest, metadata: named ? metadata : { ...metadata, name: '' }, spec: { resource, clusters, replicas } };
}
