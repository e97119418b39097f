import { type Binding, bindingsByKey, recordedClusters } from '../api/binding.ts';
import { KINDS } from '../api/kinds.ts';
import { FIELD_MANAGER, ON_REMOVAL_ANNOTATION } from '../api/marks.ts';
import { byName, keyOf, type ResourceRef, timestamp } from '../api/object.ts';
import { placedAt } from '../api/stored.ts';
import { faultOf } from '../gates/stored-format.ts';
import type { GateContext } from '../gates/types.ts';
import { defined, findNamed, sumOf } from '../lib/collections.ts';
import { distinctBindingName } from '../plan/names.ts';
import type { Placements } from '../plan/types.ts';
import type { FoundCopy, FoundObject } from './types.ts';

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
 * The bindings, as they would be if they recorded the copies that were found. The planner starts from all of them.
 * Once there is a `plan`, a copy is taken on only where that is safe: a record is a licence to remove.
 */
export function withFound(
  stored: readonly Binding[],
  found: readonly FoundObject[],
  now: number,
  plan?: Pick<Placements, 'bindings'>,
): readonly Binding[] {
  if (found.length === 0) return stored;
  const bindings = bindingsByKey(stored);
  const planned = new Map(plan?.bindings.map(({ key, clusters }) => [key, clusters]));
  for (const object of found) {
    const key = keyOf(object.resource);
    const [binding, targets] = [bindings.get(key), planned.get(key)];
    const recorded = binding ? recordedClusters(binding) : [];
    const unrecorded = object.copies.filter(({ cluster }) => !recorded.includes(cluster));
    const isOwn = ({ origin }: FoundCopy) =>
      origin === 'file' || (origin === 'marked' && (binding ?? targets) !== undefined);
    const counted = unrecorded.filter((copy) => !plan || isOwn(copy) || findNamed(targets ?? [], copy.cluster));
    if (counted.length === 0 || (binding && faultOf(binding))) continue;
    if (binding && !isOutdated(binding, object)) bindings.set(key, withLeavers(binding, counted.filter(isOwn), now));
    else bindings.set(key, rebuilt(binding ?? newBinding(object, plan !== undefined), object, counted));
  }
  return [...bindings.values()];
}

export const markedCopies = (found: readonly FoundObject[]): GateContext['marked'] =>
  found.flatMap(({ resource, copies }) =>
    copies
      .filter(({ origin }) => origin === 'marked')
      .map(({ cluster, replicas }) => ({ resource, cluster, replicas })),
  );

/** If all that a binding records is there, another copy is one that was left behind. If not, the binding is old. */
function isOutdated(binding: Binding, { copies, lacking = [], writtenAt = Infinity }: FoundObject): boolean {
  // Git's times are in whole seconds.
  if (writtenAt + 1000 <= placedAt(binding)) return false;
  // With no cluster, it may have been made before any copy was seen, and these may be all that there are.
  if (!binding.spec.clusters?.length) return true;
  return binding.spec.clusters.some(
    ({ name, replicas }) =>
      lacking.includes(name) || copies.some((copy) => copy.cluster === name && copy.replicas !== replicas),
  );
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

/** From what runs. A cluster that cannot be seen keeps what was recorded of it. */
function rebuilt(binding: Binding, { copies, lacking = [] }: FoundObject, added: readonly FoundCopy[]): Binding {
  const targetOf = ({ cluster, replicas }: FoundCopy) => defined({ name: cluster, replicas });
  const kept = (binding.spec.clusters ?? [])
    .filter(({ name }) => !lacking.includes(name))
    .map((target) => copies.filter(({ cluster }) => cluster === target.name).map(targetOf)[0] ?? target);
  const clusters = [...kept, ...added.map(targetOf)].sort(byName);
  const counted = clusters.some(({ replicas }) => replicas !== undefined);
  const replicas = binding.spec.replicas ?? (counted ? sumOf(clusters, (target) => target.replicas) : undefined);
  return { ...binding, spec: { ...binding.spec, clusters, replicas } };
}

/** One with no name leaves the choice of it to the planner. */
function newBinding({ resource, onRemoval }: FoundObject, named: boolean): Binding {
  const bare = bareBinding(resource, onRemoval);
  return named ? bare : { ...bare, metadata: { ...bare.metadata, name: '' } };
}
