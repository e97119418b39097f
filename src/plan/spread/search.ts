import { groupBy, sameItems, sumOf } from '../../lib/collections.ts';
import type { Option, Selection } from './selection.ts';

/** How many clusters one search may weigh, counted each time, once its first choice has failed. */
export const SEARCH_BOUND = 500_000;

export type SearchResult = 'found' | 'impossible' | 'gave up';

/**
 * Completes a selection from options in order of preference. The first descent is greedy and nearly always ends the
 * search. After a dead end it backtracks, dropping branches that cannot reach the goal and clusters that are no
 * better than one that has failed.
 */
export function search(selection: Selection, options: readonly Option[]): SearchResult {
  let backtracking = false;
  let effort = 0;
  const isUseful = (option: Option) => selection.admits(option) && selection.gainsFrom(option);

  const descend = (offered: readonly Option[], from: number): boolean => {
    if (selection.complete) return true;
    let pool = offered;
    let start = from;
    while (effort <= SEARCH_BOUND && selection.slots > 0) {
      if (backtracking) {
        effort += pool.length - start;
        pool = pool.slice(start).filter(isUseful);
        start = 0;
        if (!canReach(selection, pool)) break;
      }
      while (start < pool.length && !isUseful(pool[start] as Option)) start++;
      const next = pool[start];
      if (!next) break;
      selection.add(next);
      if (descend(pool, start + 1)) return true;
      selection.remove(next);
      pool = pool.slice(start + 1).filter((other) => !isNoBetter(other, next));
      start = 0;
    }
    backtracking = true;
    return false;
  };

  if (descend(options, 0)) return 'found';
  return effort > SEARCH_BOUND ? 'gave up' : 'impossible';
}

function isNoBetter(option: Option, failed: Option): boolean {
  return (
    option.capacity <= failed.capacity && option.groups.every((own, at) => sameItems(own, failed.groups[at] ?? []))
  );
}

/** Something that is missing, and the most of it that some options could bring. */
interface SpreadShortfall {
  readonly missing: number;
  most(options: readonly Option[]): number;
}

/** False only when no choice from the pool can complete the selection. */
function canReach(selection: Selection, pool: readonly Option[]): boolean {
  const shortfalls = shortfallsOf(selection).filter(({ missing }) => missing > 0);
  if (shortfalls.some(({ missing, most }) => most(pool) < missing)) return false;
  return selection.dimensions.every(({ used, max }, at) => {
    if (max === Infinity) return true;
    // Only so many more groups may be opened, and a cluster is of no use until its own are.
    const behind = groupBy(pool, (option): string | undefined => selection.newGroups(option, at)[0]);
    const open = behind.get(undefined) ?? [];
    behind.delete(undefined);
    return shortfalls.every(
      ({ missing, most }) => most(open) + sumOfLargest([...behind.values()].map(most), max - used.size) >= missing,
    );
  });
}

function shortfallsOf(selection: Selection): SpreadShortfall[] {
  const { slots } = selection;
  const groupShortfalls = selection.dimensions.map(({ used, min }, at): SpreadShortfall => {
    const most = (options: readonly Option[]) => {
      const gains = options.map((option) => selection.newGroups(option, at));
      const sizes = gains.map(({ length }) => length);
      return Math.min(new Set(gains.flat()).size, sumOfLargest(sizes, slots));
    };
    return { missing: min - used.size, most };
  });
  const capacities = (options: readonly Option[]) => options.map(({ capacity }) => capacity);
  return [
    { missing: selection.missingClusters, most: (options) => Math.min(options.length, slots) },
    { missing: selection.missingRoom, most: (options) => sumOfLargest(capacities(options), slots) },
    ...groupShortfalls,
  ];
}

function sumOfLargest(values: number[], count: number): number {
  return sumOf(count < values.length ? values.sort((a, b) => b - a).slice(0, count) : values, Number);
}
