import { describe } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { Sourced } from '../../api/repository.ts';
import type { Item } from '../item.ts';
import { warning } from '../words.ts';
import type { Links } from './links.ts';

interface ArrivalTests {
  /** It has never been placed, and its rules leave a choice of clusters. */
  isUndecided(companion: Item): boolean;
  isBound(leader: Item): boolean;
  /** A policy in Git selects it, so Karmada will make its binding. */
  isSelected(leader: Item): boolean;
}

/**
 * The companions whose bindings Karmada has made before any of their leaders', by key, each with its warning. Placed
 * now, one would have to move a moment later, and many such moves would be held as removals.
 */
export function earlyCompanions(
  links: Links,
  { isUndecided, isBound, isSelected }: ArrivalTests,
): Map<string, Problem> {
  const early = new Map<string, Problem>();
  const hasArrived = (leader: Item) => isBound(leader) && !early.has(leader.key);
  for (const [key, { companion, leaders }] of links) {
    const awaited = isUndecided(companion) && !leaders.some(hasArrived) && leaders.find(isSelected);
    if (!awaited) continue;
    const text = `is not placed until Karmada has a binding for ${describe(awaited.resource)}, which it goes with.`;
    early.set(key, warning(companion.source as Sourced, text));
  }
  return early;
}
