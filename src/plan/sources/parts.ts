import { findNamed } from '../../lib/collections.ts';
import { idIn } from '../item.ts';
import type { Placements, PlannedBinding } from '../types.ts';

/** One for each source that places the object. */
export const partsOf = (binding: PlannedBinding): readonly PlannedBinding[] => binding.parts ?? [binding];

/** Each source's bindings by themselves, as they are shown. */
export const bindingsBySource = ({ bindings }: Pick<Placements, 'bindings'>): PlannedBinding[] =>
  bindings.flatMap(partsOf);

export const idOfPart = ({ sourceName, key }: PlannedBinding): string => idIn(sourceName, key);

/** The part that has a say on a cluster: the one that is placed there, or that leaves it. */
export function partOn(binding: PlannedBinding | undefined, cluster: string): PlannedBinding | undefined {
  if (!binding || (!binding.parts && !binding.within)) return binding;
  const parts = partsOf(binding);
  return (
    parts.find(({ clusters }) => findNamed(clusters, cluster)) ??
    parts.find(({ within, departures }) => !within && departures.some((one) => one.cluster === cluster)) ??
    parts.find(({ within }) => within?.includes(cluster))
  );
}

export const sourceText = (sourceName: string | undefined): string =>
  sourceName === undefined ? 'the root' : `the source ${sourceName}`;
