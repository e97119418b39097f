import { findCondition } from '../api/common.ts';
import { formatProblem } from '../api/problem.ts';
import type { Report } from './types.ts';
import { counted } from './words.ts';

/** What a forge shows beside a commit. */
export interface CheckResult {
  readonly state: 'pending' | 'success' | 'failure';
  readonly description: string;
}

/** Whether the commit in force has been delivered, once the work that it started has ended. */
export function deliveryStatusOf({ mode, plan, changes, live, problems, holds, pauses }: Report): CheckResult {
  const unschedulable = plan.bindings.filter(({ scheduled }) => !scheduled).length;
  if (unschedulable > 0)
    return { state: 'failure', description: `${counted(unschedulable, 'object')} cannot be placed.` };
  const error = problems.find(({ severity }) => severity === 'error');
  if (error) return { state: 'failure', description: formatProblem(error) };

  const pending = (description: string): CheckResult => ({ state: 'pending', description });
  if (holds.length > 0) return pending(`Waiting for approval: ${holds.map(({ id }) => id).join(', ')}.`);
  if (pauses.length > 0) return pending('Delivery is paused.');
  const move = changes.bindings.find(({ waitingFor }) => waitingFor);
  if (move) return pending(`Waiting for ${move.waitingFor}.`);
  if (mode === 'git') return { state: 'success', description: 'Committed to the deploy branch.' };
  const lagging = live.bindings.filter(
    ({ spec, status }) => spec.clusters?.length && findCondition(status?.conditions, 'FullyApplied')?.status !== 'True',
  );
  if (lagging.length > 0) return pending(`Waiting for ${counted(lagging.length, 'object')} to be applied everywhere.`);
  return { state: 'success', description: `Delivered: ${counted(live.bindings.length, 'object')}.` };
}
