import { isPaused } from '../api/state.ts';
import { HELD_ANNOTATION } from '../api/stored.ts';
import { remembered } from '../lib/collections.ts';
import { strandingData } from './claims.ts';
import { type Deletion, holdOver, waitForApproval } from './hold.ts';
import { replacedConfig } from './in-use.ts';
import { isKept } from './purge-mode.ts';
import { copySetsOf, isAmong, withRecent } from './recent-removals.ts';
import { beyondBudget } from './removal-budget.ts';
import type { Gate, GateContext } from './types.ts';

interface Judgement {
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
 * Holds the deletions that need a person's word, all under one id. What has passed is not judged again, so that an
 * approved set stays approved while it is carried out, whatever restarts in between.
 */
export const removalHold: Gate = {
  steps(context) {
    const { held, overBudget, reason } = judge(context);
    if (held.length === 0) return undefined;
    const { maxObjects, maxPercent } = context.desired.repository.config.removals;
    const wait = waitForApproval(holdOver(held, reason));
    const marked = { ...wait, annotations: { [HELD_ANNOTATION]: `${maxObjects} objects, ${maxPercent}%` } };
    const waits = new Map([
      ...held.map(({ step }) => [step, wait] as const),
      ...overBudget.map(({ step }) => [step, marked] as const),
    ]);
    return (step) => waits.get(step);
  },

  remembers(context) {
    const { stored, desired, delegated, pauses, drafts, now } = context;
    const { removals } = desired.repository.config;
    const { budget = removals, removed, held } = stored.state;
    if (isPaused(pauses) || delegated?.catchingUp) return { budget };
    const { overBudget, unasked, hasNews } = judge(context);
    // Config that a workload has replaced goes with each release, and is no sign of a mistake.
    const replaced = unasked.length > 0 ? replacedConfig(drafts) : undefined;
    return {
      // A new budget counts by itself only once the removals that came with it have been judged.
      budget: hasNews ? budget : removals,
      removed: withRecent(
        removed,
        unasked.filter(({ draft }) => !replaced?.has(draft.key)),
        now,
      ),
      held: delegated ? copySetsOf(overBudget, 0) : held,
    };
  },
};

const judge = remembered((context: GateContext): Judgement => {
  const { leaving, desired, stored, delegated } = context;
  const isApproved = (deletions: readonly Deletion[]) => desired.approvals?.includes(holdOver(deletions, '').id);
  // Karmada's bindings have no place for Berth to note a hold.
  const wasOverBudget = delegated
    ? isAmong(stored.state.held)
    : ({ step, draft }: Deletion) =>
        step.task?.suppressDeletion === true && draft.earlier?.metadata.annotations?.[HELD_ANNOTATION] !== undefined;
  const wasHeld = (deletion: Deletion) => deletion.step.task?.suppressDeletion || wasOverBudget(deletion);

  const all = leaving.flatMap((draft) =>
    draft.leaving
      .filter((step) => step.verb === 'remove' && !isKept(step) && step.task?.suppressDeletion !== false)
      .map((step) => ({ draft, step })),
  );
  // An approval may arrive together with other removals, which are then judged on their own.
  const open = isApproved(all.filter(wasHeld)) ? all.filter((deletion) => !wasHeld(deletion)) : all;
  const budget = open.length > 0 ? beyondBudget(open, context, wasOverBudget) : undefined;
  const data = strandingData(open, context);
  const doubtful = new Set([...(budget?.deletions ?? []), ...(data?.deletions ?? [])]);
  const holds = !isApproved([...doubtful]);
  return {
    held: holds ? open.filter((deletion) => doubtful.has(deletion)) : [],
    overBudget: (holds && budget?.deletions) || [],
    reason: [budget, data].flatMap((objection) => objection?.reason ?? []).join(' '),
    unasked: open.filter((deletion) => !doubtful.has(deletion)),
    hasNews: !delegated && !all.every(wasHeld),
  };
});
