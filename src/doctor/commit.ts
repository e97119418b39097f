import { describe } from '../api/object.ts';
import { formatProblem, type Problem } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import type { Decision } from '../decide/types.ts';
import { someOf } from '../plan/words.ts';
import { counted } from '../report/words.ts';
import type { Examination } from './diagnosis.ts';

/** Of each severity. */
const MOST_PROBLEMS = 10;
const REMEDY = 'Do as it says, or mend the file and push. `berth plan` shows the same in a clone.';

export function noteProblems(examination: Examination, problems: readonly Problem[]): void {
  for (const severity of ['error', 'warning'] as const) {
    const all = problems.filter((problem) => problem.severity === severity);
    for (const problem of all.slice(0, MOST_PROBLEMS)) {
      const source = problem.source === undefined ? '' : `The source ${problem.source}: `;
      examination.fault(severity, source + formatProblem(problem), REMEDY);
    }
    const left = all.length - MOST_PROBLEMS;
    if (left > 0) examination.fault(severity, `${counted(left, `more ${severity}`)}.`, 'Run `berth plan` in a clone.');
  }
}

export function noteDecision(
  examination: Examination,
  { objects, encrypted = [] }: Repository,
  decision: Decision,
): void {
  const { plan, holds } = decision;
  const opened = new Set(encrypted.map(({ file }) => file)).size;
  const keys = opened > 0 ? `, and sops has a key for ${counted(opened, 'file')}` : '';
  examination.ok(`It has ${counted(objects.length, 'object')} for ${counted(plan.clusters.length, 'cluster')}${keys}.`);
  if (plan.clusters.length === 0) {
    examination.fault('warning', 'There is no Cluster, so nothing is delivered.', '`berth init` writes Clusters.');
  }
  const unplaced = plan.bindings.filter(({ scheduled }) => !scheduled).map(({ resource }) => describe(resource));
  if (unplaced.length > 0) {
    examination.fault('warning', `No cluster would take ${someOf(unplaced)}.`, '`berth explain KIND/NAME` says why.');
  }
  for (const { id, reason } of holds) {
    examination.fault('warning', `A change would be held. ${reason}`, `If it is meant, run \`berth approve ${id}\`.`);
  }
}
