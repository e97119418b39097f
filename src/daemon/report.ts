import { messageOf, type Problem } from '../api/problem.ts';
import type { Outcome, Standing } from '../deliver/types.ts';
import type { Redactor } from '../lib/redact.ts';
import { problemsOf } from '../report/outcome.ts';
import type { DeliveryMode, Report } from '../report/types.ts';
import type { Commit, Commits } from './commits.ts';

const NOTHING_PLANNED: Omit<Outcome, 'result'> = {
  plan: {
    bindings: [],
    clusters: [],
    services: [],
    ingresses: [],
    problems: [],
    render: () => ({ held: 'Not planned.' }),
  },
  changes: { bindings: [], removals: [] },
  holds: [],
};

/** Undefined while there is nothing to say: no commit has been read. */
export function reportOf(
  mode: DeliveryMode,
  { refused, revision }: Commits,
  last: { commit: Commit; outcome: Outcome } | undefined,
  standing: Standing,
  failure: unknown,
  redactor: Redactor,
): Report | undefined {
  if (!last && !refused) return undefined;
  const { plan, changes, holds } = last?.outcome ?? NOTHING_PLANNED;
  const failed: Problem[] = failure ? [{ severity: 'error', message: messageOf(failure) }] : [];
  const read = last?.commit.repository.problems ?? [];
  return {
    ...standing,
    mode,
    revision: last?.commit.revision ?? revision ?? '',
    refused: refused?.revision,
    plan,
    changes,
    holds,
    problems: problemsOf(redactor, refused?.problems ?? [], read, plan.problems, standing.problems, failed),
  };
}
