import { type Binding, bindingsByKey, recordedClusters } from '../api/binding.ts';
import type { Cluster } from '../api/cluster.ts';
import { isKind } from '../api/kinds.ts';
import { type KubeObject, keyOf } from '../api/object.ts';
import { activePauses, type Pause } from '../api/state.ts';
import { placedAt } from '../api/stored.ts';
import { faultOf } from '../gates/stored-format.ts';
import type { Desired } from '../gates/types.ts';
import { NONE } from '../lib/collections.ts';
import type { Identities } from './identity.ts';
import { currentName, withCurrentNames } from './renames.ts';
import type { FoundCopy, FoundObject, Observed } from './types.ts';

/** What a decision takes as given, once names and lost records have been sorted out. */
export interface StartingPoint {
  readonly repository: Desired['repository'];
  readonly clusters: readonly Cluster[];
  readonly bindings: readonly Binding[];
  readonly found: readonly FoundObject[];
  readonly pauses: readonly Pause[];
}

export function startingPoint(
  { config, objects }: Desired['repository'],
  { stored, probed = stored.clusters, remembered = NONE, found = NONE }: Observed,
  { state: { renamed }, twins, ignored }: Identities,
  now: number,
): StartingPoint {
  const isOffered = ({ metadata }: KubeObject) => !ignored.has(metadata.name);
  const newest = withNewest(stored.bindings, remembered);
  // Under its other name, a server seems to have copies that nothing records.
  const isDistinct = ({ cluster }: FoundCopy) => !twins.has(cluster) && currentName(renamed, cluster) === cluster;
  return {
    repository: {
      config,
      objects:
        ignored.size > 0 ? objects.filter(({ object }) => !isKind(object, 'Cluster') || isOffered(object)) : objects,
    },
    clusters: ignored.size > 0 ? probed.filter(isOffered) : probed,
    bindings: renamed ? newest.map((binding) => withCurrentNames(binding, renamed)) : newest,
    found: found.map((object) => ({ ...object, copies: object.copies.filter(isDistinct) })),
    pauses: activePauses(stored.pauses, now).map((pause) =>
      pause.cluster ? { ...pause, cluster: currentName(renamed, pause.cluster) } : pause,
    ),
  };
}

/** The store may have lost a binding, or have been restored from a backup. */
export function withNewest(stored: readonly Binding[], remembered: readonly Binding[]): readonly Binding[] {
  if (remembered.length === 0) return stored;
  const bindings = bindingsByKey(stored);
  for (const binding of remembered) {
    const key = keyOf(binding.spec.resource);
    const known = bindings.get(key);
    const isNewer = known ? placedAt(binding) > placedAt(known) && !faultOf(known) : recordedClusters(binding).length;
    if (isNewer && !faultOf(binding)) bindings.set(key, binding);
  }
  return [...bindings.values()];
}
