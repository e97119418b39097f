import { without } from '../api/values.ts';
import { layersOf } from '../plan/order/graph.ts';
import type { Inventory } from './inventory.ts';
import type { ProposedSource } from './proposal.ts';

/** `needed`, with each that is not kept replaced by what it needs in turn. */
export function throughLost<T>(
  needed: readonly T[],
  isKept: (one: T) => boolean,
  needsOf: (one: T) => readonly T[],
): T[] {
  const reached = new Set(needed);
  // This loop meets what it adds, so it follows a chain to its end.
  for (const one of reached) if (!isKept(one)) for (const next of needsOf(one)) reached.add(next);
  return [...reached].filter(isKept);
}

/** Leaves each of `sources` depending only on those that are written out, and on none that leads back to it. */
export function withSoundDependencies(
  { notCarried }: Inventory,
  sources: readonly ProposedSource[],
  proposals: readonly ProposedSource[],
): ProposedSource[] {
  const proposed = new Map(proposals.map((one) => [one.id, one]));
  const kept = new Set(sources.flatMap(({ id, refusal }) => (refusal ? [] : id)));
  const wishesOf = (id: string) => proposed.get(id)?.settings.dependsOn ?? [];
  const needs = new Map(sources.map(({ id }) => [id, throughLost(wishesOf(id), (one) => kept.has(one), wishesOf)]));
  const needsOf = (id: string) => needs.get(id) ?? [];
  const cycles = () => layersOf(kept, needsOf, () => 1).cycles;
  for (let found = cycles(); found.length > 0; found = cycles()) {
    for (const cycle of found) {
      const [last = '', first] = cycle.slice(-2);
      needs.set(
        last,
        needsOf(last).filter((id) => id !== first),
      );
      const chain = cycle.map((id) => proposed.get(id)?.subject).join(' → ');
      notCarried.add('dependsOn: these wait for each other, so the last step is left out.', chain);
    }
  }
  const awaited = new Set([...needs.values()].flat());
  return sources.map((source) => {
    const { wait, ...rest } = without(source.settings, ['dependsOn']);
    const dependsOn = needsOf(source.id);
    const order = {
      ...(dependsOn.length > 0 && { dependsOn }),
      ...(wait === false && awaited.has(source.id) && { wait }),
    };
    return { ...source, settings: { ...order, ...rest } };
  });
}
