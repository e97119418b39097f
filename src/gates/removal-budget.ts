import type { Config } from '../api/config.ts';
import { TIERS, tierOf } from '../api/order.ts';
import { append, groupBy, NONE } from '../lib/collections.ts';
import type { Deletion, Objection } from './hold.ts';
import { recentlyRemoved } from './recent-removals.ts';
import type { Draft, GateContext } from './types.ts';

type Budget = Config['removals'];

/** The deletions that would take too much off a cluster, counted together with those of the last ten minutes. */
export function beyondBudget(
  open: readonly Deletion[],
  { drafts, desired, stored, now }: GateContext,
  wasOverBudget: (deletion: Deletion) => boolean,
): Objection | undefined {
  if (!drafts.some(({ planned, resource }) => planned && !planned.source?.isOld && tierOf(resource) > TIERS.policy)) {
    return { deletions: open, reason: 'The commit leaves no workloads at all.' };
  }
  const { removals } = desired.repository.config;
  const budgets = [removals, stored.state.budget ?? removals];
  const recorded = recordedOn(drafts);
  const excesses = new Map<string, string[]>();
  const stillHeld: string[] = [];
  const deletions: Deletion[] = [];

  for (const [cluster, leaving] of groupBy(open, ({ step }) => step.cluster)) {
    const recent = recentlyRemoved(stored.state.removed, cluster, leaving, now);
    const excessOf = (noun: 'objects' | 'workloads') => {
      const counts = (draft: Draft) => noun === 'objects' || draft.isWorkload;
      const count = leaving.filter(({ draft }) => counts(draft)).length;
      const total = (recorded.get(cluster) ?? []).filter(counts).length + recent[noun];
      const budget = count > 0 && budgets.find((each) => exceeds(count + recent[noun], total, each));
      if (!budget) return undefined;
      const limit = `more than ${budget.maxObjects} ${noun} and more than ${budget.maxPercent}% of a cluster's`;
      const before = recent[noun] > 0 ? ` after ${recent[noun]} in the last ten minutes` : '';
      const note = budget === removals ? '' : ', which was the budget until now';
      return { limit: limit + note, count: `${count} from ${cluster}${before}` };
    };
    const excess = excessOf('objects') ?? excessOf('workloads');
    if (excess) append(excesses, excess.limit, excess.count);
    // Neither objects that arrive later nor a partial revert may let the rest through unapproved.
    else if (leaving.some(wasOverBudget)) stillHeld.push(cluster);
    else continue;
    for (const deletion of leaving) deletions.push(deletion);
  }
  const reasons = [...excesses].map(([limit, counts]) => `It would remove ${limit}: ${counts.sort().join(', ')}.`);
  if (stillHeld.length > 0)
    reasons.push(`A removal from ${stillHeld.sort().join(', ')} was held, and is not approved.`);
  return deletions.length > 0 ? { deletions, reason: reasons.join(' ') } : undefined;
}

function exceeds(count: number, total: number, { maxObjects, maxPercent }: Budget): boolean {
  return count > maxObjects && count * 100 > maxPercent * total;
}

/** What each cluster has, apart from the copies whose removal has passed. */
function recordedOn(drafts: readonly Draft[]): Map<string, Draft[]> {
  const recorded = new Map<string, Draft[]>();
  for (const draft of drafts) {
    const { clusters = NONE, gracefulEvictionTasks = NONE } = draft.earlier?.spec ?? {};
    for (const { name } of clusters) append(recorded, name, draft);
    for (const task of gracefulEvictionTasks)
      if (task.suppressDeletion !== false) append(recorded, task.fromCluster, draft);
  }
  return recorded;
}
