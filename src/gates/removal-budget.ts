import { recordedClusters } from '../api/binding.ts';
import type { Config } from '../api/config.ts';
import { TIERS, tierOf } from '../api/order.ts';
import { HELD_ANNOTATION } from '../api/stored.ts';
import { groupBy } from '../lib/collections.ts';
import { type Deletion, holdOver, waitForApproval } from './hold.ts';
import { isKept } from './purge-mode.ts';
import type { Gate, GateContext } from './types.ts';

const budgetText = ({ maxObjects, maxPercent }: Config['removals']): string => `${maxObjects} objects, ${maxPercent}%`;

const wasHeld = ({ step }: Deletion): boolean => step.task?.suppressDeletion === true;

/**
 * Holds deletions that would take too much off a cluster. What has passed is not judged again, so that an approved
 * set stays approved while it is carried out, whatever restarts in between.
 */
export const removalBudget: Gate = {
  steps(context) {
    const { approvals = [], repository } = context.desired;
    const isApproved = (deletions: readonly Deletion[]) => approvals.includes(holdOver(deletions, '').id);
    let open = context.drafts.flatMap((draft) =>
      draft.leaving
        .filter((step) => step.verb === 'remove' && !isKept(step) && step.task?.suppressDeletion !== false)
        .map((step) => ({ draft, step })),
    );
    // An approval may arrive together with other removals, which are then judged on their own.
    if (isApproved(open.filter(wasHeld))) open = open.filter((deletion) => !wasHeld(deletion));
    if (open.length === 0) return undefined;
    const { held, reason } = judge(open, context);
    if (isApproved(held)) return undefined;
    const annotations = { [HELD_ANNOTATION]: budgetText(repository.config.removals) };
    const wait = { ...waitForApproval(holdOver(held, reason)), annotations };
    const steps = new Set(held.map(({ step }) => step));
    return (step) => (steps.has(step) ? wait : undefined);
  },
};

function judge(open: Deletion[], { drafts, desired }: GateContext): { held: Deletion[]; reason: string } {
  if (!drafts.some(({ planned, resource }) => planned && tierOf(resource) > TIERS.policy)) {
    return { held: open, reason: 'The commit leaves no workloads at all.' };
  }
  const budget = desired.repository.config.removals;
  const recorded = groupBy(
    drafts.flatMap(({ earlier }) => (earlier ? recordedClusters(earlier) : [])),
    String,
  );
  // Objects that arrive after a hold began would shrink its share and let it through unapproved.
  const isStillHeld = (deletion: Deletion) =>
    wasHeld(deletion) && deletion.draft.earlier?.metadata.annotations?.[HELD_ANNOTATION] === budgetText(budget);
  const over = new Map(
    [...groupBy(open, ({ step }) => step.cluster)].filter(
      ([cluster, all]) =>
        all.length > budget.maxObjects &&
        (all.some(isStillHeld) || all.length * 100 > budget.maxPercent * (recorded.get(cluster)?.length ?? 0)),
    ),
  );
  const counts = [...over].map(([cluster, all]) => `${all.length} from ${cluster}`).sort();
  return {
    held: open.filter(({ step }) => over.has(step.cluster)),
    reason: `It would remove more than ${budget.maxObjects} objects and more than ${budget.maxPercent}% of a cluster's: ${counts.join(', ')}.`,
  };
}
