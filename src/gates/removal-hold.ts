import type { Source } from '../api/source.ts';
import { isPaused } from '../api/state.ts';
import { HELD_ANNOTATION } from '../api/stored.ts';
import { isSeparate } from '../api/tenancy.ts';
import { entryOf, groupBy, NONE, remembered } from '../lib/collections.ts';
import { strandingData } from './claims.ts';
import { type Deletion, holdOver, waitForApproval } from './hold.ts';
import { replacedConfig } from './in-use.ts';
import { approvalsOf, ownerOf } from './owners.ts';
import { isKept } from './purge-mode.ts';
import { copySetsOf, isAmong, withRecent } from './recent-removals.ts';
import { beyondBudget, budgetOf } from './removal-budget.ts';
import type { Gate, GateContext, Step, Wait } from './types.ts';

/** Of one owner's deletions. */
interface Judgement {
  readonly owner?: Source;
  readonly held: readonly Deletion[];
  /** Those of them that the budget holds. Only an approval lets them go. */
  readonly overBudget: readonly Deletion[];
  readonly reason: string;
  /** What goes now with nobody's approval. */
  readonly unasked: readonly Deletion[];
  /** Whether anything has yet to be recorded as held or as passed. */
  readonly hasNews: boolean;
}

/**
 * Holds the deletions that need a person's word, under one id for each owner. What has passed is not judged again, so that an
 * approved set stays approved while it is carried out, whatever restarts in between.
 */
export const removalHold: Gate = {
  steps(context) {
    const waits = new Map<Step, Wait>();
    for (const { owner, held, overBudget, reason } of judge(context).filter((one) => one.held.length > 0)) {
      const { maxObjects, maxPercent } = budgetOf(owner, context.desired.repository.config);
      const wait = waitForApproval({ ...holdOver(held, reason), ...(owner && { source: owner.name }) });
      const marked = { ...wait, annotations: { [HELD_ANNOTATION]: `${maxObjects} objects, ${maxPercent}%` } };
      for (const { step } of held) waits.set(step, wait);
      for (const { step } of overBudget) waits.set(step, marked);
    }
    return waits.size > 0 ? (step) => waits.get(step) : undefined;
  },

  remembers(context) {
    const { stored, desired, delegated, pauses, drafts, now } = context;
    const { config } = desired.repository;
    const { budget = config.removals, budgets } = stored.state;
    if (isPaused(pauses) || delegated?.catchingUp) return { budget, budgets };
    const judged = judge(context);
    // A new budget counts by itself only once the removals that came with it have been judged.
    const standing = (owner: Source | undefined, earlier = budgetOf(owner, config)) =>
      judged.some((one) => one.owner === owner && one.hasNews) ? earlier : budgetOf(owner, config);
    const owners = config.sources?.filter(isSeparate) ?? NONE;
    // Config that a workload has replaced goes with each release, and is no sign of a mistake.
    const replaced = judged.some(({ unasked }) => unasked.length > 0) ? replacedConfig(drafts) : undefined;
    let { removed } = stored.state;
    for (const { owner, unasked } of judged) {
      removed = withRecent(
        removed,
        unasked.filter(({ draft }) => !replaced?.has(draft.key)),
        now,
        owner?.name,
      );
    }
    return {
      budget: standing(undefined, budget),
      budgets:
        owners.length > 0
          ? Object.fromEntries(owners.map((one) => [one.name, standing(one, entryOf(budgets, one.name))]))
          : undefined,
      removed,
      held: delegated
        ? copySetsOf(
            judged.flatMap(({ overBudget }) => overBudget),
            0,
          )
        : stored.state.held,
    };
  },
};

const judge = remembered((context: GateContext): Judgement[] => {
  const all = context.leaving.flatMap((draft) =>
    draft.leaving
      .filter((step) => step.verb === 'remove' && !isKept(step) && step.task?.suppressDeletion !== false)
      .map((step) => ({ draft, step })),
  );
  const byOwner = groupBy(all, ({ draft, step }) => ownerOf(draft, step.cluster, context));
  return Array.from(byOwner, ([owner, deletions]) => judgeOwn(deletions, owner, context));
});

function judgeOwn(all: readonly Deletion[], owner: Source | undefined, context: GateContext): Judgement {
  const { desired, stored, delegated } = context;
  const isApproved = (deletions: readonly Deletion[]) =>
    approvalsOf(desired, owner?.name).includes(holdOver(deletions, '').id);
  // Karmada's bindings have no place for Berth to note a hold.
  const wasOverBudget = delegated
    ? isAmong(stored.state.held)
    : ({ step, draft }: Deletion) =>
        step.task?.suppressDeletion === true && draft.earlier?.metadata.annotations?.[HELD_ANNOTATION] !== undefined;
  const wasHeld = (deletion: Deletion) => deletion.step.task?.suppressDeletion || wasOverBudget(deletion);

  // An approval may arrive together with other removals, which are then judged on their own.
  const open = isApproved(all.filter(wasHeld)) ? all.filter((deletion) => !wasHeld(deletion)) : all;
  const budget = open.length > 0 ? beyondBudget(open, owner, context, wasOverBudget) : undefined;
  const data = strandingData(open, context);
  const doubtful = new Set([...(budget?.deletions ?? []), ...(data?.deletions ?? [])]);
  const holds = !isApproved([...doubtful]);
  return {
    owner,
    held: holds ? open.filter((deletion) => doubtful.has(deletion)) : [],
    overBudget: (holds && budget?.deletions) || [],
    reason: [budget, data].flatMap((objection) => objection?.reason ?? []).join(' '),
    unasked: open.filter((deletion) => !doubtful.has(deletion)),
    hasNews: !delegated && !all.every(wasHeld),
  };
}
