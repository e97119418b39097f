import { findCondition } from '../api/common.ts';
import { formatProblem } from '../api/problem.ts';
import type { Verdict } from '../preview/types.ts';
import type { Report } from '../report/types.ts';
import { counted } from '../report/words.ts';

/** Whether the commit in force has been delivered, once the work that it started has ended. */
export function verdictOf({ mode, plan, changes, live, problems, holds, pauses }: Report): Verdict {
  const unschedulable = plan.bindings.filter(({ scheduled }) => !scheduled).length;
  if (unschedulable > 0)
    return { state: 'failure', description: `${counted(unschedulable, 'object')} cannot be placed.` };
  const error = problems.find(({ severity }) => severity === 'error');
  if (error) return { state: 'failure', description: formatProblem(error) };

  const pending = (description: string): Verdict => ({ state: 'pending', description });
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
