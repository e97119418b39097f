import type { Binding } from '../api/binding.ts';
import { findCondition } from '../api/common.ts';
import { formatProblem } from '../api/problem.ts';
import { type RolloutStatus, rolloutName } from '../api/rollout-record.ts';
import { sortedSet } from '../lib/collections.ts';
import { hasFailed, isUnderWay, rolloutHeadline, worstFirst } from './rollouts.ts';
import { rolloutNamesOf } from './staged.ts';
import type { Report } from './types.ts';
import { counted } from './words.ts';

/** What a forge shows beside a commit. */
export interface CheckResult {
  readonly state: 'pending' | 'success' | 'failure';
  readonly description: string;
}

const pending = (description: string): CheckResult => ({ state: 'pending', description });

/** Whether the commit in force has been delivered, once the work that it started has ended. */
export function deliveryStatusOf(report: Report): CheckResult {
  const { mode, revision, plan, changes, live, problems, holds, pauses, rollouts = [] } = report;
  const unschedulable = plan.bindings.filter(({ scheduled }) => !scheduled).length;
  if (unschedulable > 0)
    return { state: 'failure', description: `${counted(unschedulable, 'object')} cannot be placed.` };
  const failure = rolloutFailureOf(rollouts.filter((rollout) => rollout.revision === revision));
  if (failure) return failure;
  const error = problems.find(({ severity }) => severity === 'error');
  if (error) {
    const isKept = report.standings?.some(({ name, refused }) => name === error.source && refused);
    return {
      state: 'failure',
      description: `${isKept ? `Refused for the source ${error.source}: ` : ''}${formatProblem(error)}`,
    };
  }

  const stages = stagesText(rollouts.filter(isUnderWay));
  const approval = holds.length > 0 && `Waiting for approval: ${holds.map(({ id }) => id).join(', ')}.`;
  const person = approval || (pauses.length > 0 && 'Delivery is paused.');
  if (stages || person) return pending([stages, person].filter(Boolean).join(' '));

  // What a failed rollout keeps waiting is no part of this commit, and would never let it finish.
  const failed = worstFirst(rollouts.filter(hasFailed));
  const stopped = new Set(failed.map(rolloutName));
  const isStopped = (binding: Binding | undefined) =>
    stopped.size > 0 && rolloutNamesOf(binding).some((name) => stopped.has(name));
  const move = changes.bindings.find(({ waitingFor, record }) => waitingFor && !isStopped(record));
  if (move) return pending(`Waiting for ${move.waitingFor}.`);
  const aside = failed.length > 0 ? ` From an earlier commit, ${failedText(failed)}.` : '';
  if (mode === 'git') return { state: 'success', description: `Committed to the deploy branch.${aside}` };
  const lagging = live.bindings.filter(
    (binding) =>
      binding.spec.clusters?.length &&
      findCondition(binding.status?.conditions, 'FullyApplied')?.status !== 'True' &&
      !isStopped(binding),
  );
  if (lagging.length > 0) return pending(`Waiting for ${counted(lagging.length, 'object')} to be applied everywhere.`);
  return { state: 'success', description: `Delivered: ${counted(live.bindings.length, 'object')}.${aside}` };
}

/** What became of the rollouts that a commit brought, once it is no longer in force. */
export function rolloutOutcomeOf(own: readonly RolloutStatus[]): CheckResult {
  const stages = stagesText(own.filter(isUnderWay));
  return rolloutFailureOf(own) ?? (stages ? pending(stages) : { state: 'success', description: 'Rolled out.' });
}

function rolloutFailureOf(rollouts: readonly RolloutStatus[]): CheckResult | undefined {
  const failed = worstFirst(rollouts.filter(hasFailed));
  const [first] = failed;
  return first && { state: 'failure', description: `Rollout ${failedText(failed)}: ${first.message}` };
}

function failedText([first, ...others]: readonly RolloutStatus[]): string {
  return `${first ? rolloutHeadline(first) : ''}${others.length > 0 ? `, and ${others.length} more failed` : ''}`;
}

/**
 * Each new text is a request to the forge, so of many it names only the stages. A mark follows each name, or one that
 * ends in a digit would be taken for a count, whose changes are not sent.
 */
function stagesText(rollouts: readonly RolloutStatus[]): string {
  const [first, second] = rollouts;
  if (!first) return '';
  const stages = sortedSet(rollouts.flatMap(({ stage }) => stage ?? []));
  const subject = second ? counted(rollouts.length, 'rollout') : `Rollout ${rolloutName(first)}`;
  return stages.length > 0 ? `${subject}: at stage ${stages.join(', ')}.` : `${subject}: under way.`;
}
