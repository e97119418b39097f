import { runsToCompletion } from '../../api/ordering.ts';
import { findNamed, NONE } from '../../lib/collections.ts';
import { idIn } from '../../plan/item.ts';
import type { Prerequisite } from '../../plan/order/types.ts';
import type { RolloutUnit } from '../../plan/rollouts/units.ts';
import type { Placements, PlannedBinding } from '../../plan/types.ts';

const NO_KEYS: ReadonlySet<string> = new Set();

/**
 * A migration runs on one cluster and holds the new image on all. If that cluster is in a later stage, each would
 * wait for the other, so such a Job runs when the first cluster is given the version.
 */
export function earlyJobs(
  { members, source }: RolloutUnit,
  plan: Placements,
  partOf: (id: string) => PlannedBinding | undefined,
): ReadonlySet<string> {
  const early = new Set<string>();
  const clustersOf = (key: string) => partOf(idIn(source, key))?.clusters ?? NONE;
  for (const key of plan.order ? members.keys() : NONE) {
    const needed = new Set<Prerequisite>(plan.order?.get(idIn(source, key))?.needs);
    for (const { members: others, after } of needed) {
      for (const earlier of after) needed.add(earlier);
      for (const other of others.filter(
        (one) => members.get(one.key) === one.source && runsToCompletion(one.source.object),
      )) {
        if (clustersOf(key).some(({ name }) => !findNamed(clustersOf(other.key), name))) early.add(other.key);
      }
    }
  }
  return early.size > 0 ? early : NO_KEYS;
}
