import type { Config } from '../api/config.ts';
import { TIERS, tierOf } from '../api/order.ts';
import type { Source } from '../api/source.ts';
import { ownsNamespace } from '../api/tenancy.ts';
import { append, defined, entryOf, groupBy, NONE } from '../lib/collections.ts';
import { partsOf } from '../plan/sources/parts.ts';
import type { PlannedBinding } from '../plan/types.ts';
import type { Deletion, Objection } from './hold.ts';
import { ownerOf } from './owners.ts';
import { recentlyRemoved } from './recent-removals.ts';
import type { Draft, GateContext } from './types.ts';

type Budget = Config['removals'];

/** The deletions that would take too much off a cluster, counted together with those of the last ten minutes. */
export function beyondBudget(
  open: readonly Deletion[],
  owner: Source | undefined,
  context: GateContext,
  wasOverBudget: (deletion: Deletion) => boolean,
): Objection | undefined {
  const { drafts, desired, stored, now } = context;
  const isOwn = ({ sourceName, resource }: PlannedBinding) =>
    !owner || sourceName === owner.name || (context.reach && ownsNamespace(owner, resource.namespace));
  const staysPlaced = ({ planned, resource, keptFor }: Draft) =>
    tierOf(resource) > TIERS.policy &&
    (keptFor !== undefined ? !owner : planned && partsOf(planned).some((part) => !part.source?.isOld && isOwn(part)));
  if (!drafts.some(staysPlaced)) {
    return {
      deletions: open,
      reason: `The commit leaves ${owner ? `the source ${owner.name} ` : ''}no workloads at all.`,
    };
  }
  const removals = budgetOf(owner, desired.repository.config);
  const budgets = [removals, (owner ? entryOf(stored.state.budgets, owner.name) : stored.state.budget) ?? removals];
  const recorded = recordedOn(context, owner);
  const removed = stored.state.removed?.filter((set) => set.owner === owner?.name);
  const excesses = new Map<string, string[]>();
  const stillHeld: string[] = [];
  const deletions: Deletion[] = [];

  for (const [cluster, leaving] of groupBy(open, ({ step }) => step.cluster)) {
    const recent = recentlyRemoved(removed, cluster, leaving, now);
    const excessOf = (noun: 'objects' | 'workloads') => {
      const counts = (draft: Draft) => noun === 'objects' || draft.isWorkload;
      const count = leaving.filter(({ draft }) => counts(draft)).length;
      const total = (recorded.get(cluster) ?? []).filter(counts).length + recent[noun];
      const budget = count > 0 && budgets.find((each) => exceeds(count + recent[noun], total, each));
      if (!budget) return undefined;
      const limit = `more than ${budget.maxObjects} ${noun} and more than ${budget.maxPercent}% of ${owner ? `the source ${owner.name}'s on a cluster` : "a cluster's"}`;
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

export const budgetOf = (owner: Source | undefined, { removals }: Config): Budget =>
  owner?.removals ? { ...removals, ...defined(owner.removals) } : removals;

/** What each cluster has of one owner's, apart from the copies whose removal has passed. */
function recordedOn(context: GateContext, owner: Source | undefined): Map<string, Draft[]> {
  const recorded = new Map<string, Draft[]>();
  for (const draft of context.drafts) {
    const { clusters = NONE, gracefulEvictionTasks = NONE } = draft.earlier?.spec ?? {};
    const count = (cluster: string) => ownerOf(draft, cluster, context) === owner && append(recorded, cluster, draft);
    for (const { name } of clusters) count(name);
    for (const task of gracefulEvictionTasks) if (task.suppressDeletion !== false) count(task.fromCluster);
  }
  return recorded;
}
