import type { Problem } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import { errorsBrought } from '../decide/refusal.ts';
import { groupBy, NONE, sameItems } from '../lib/collections.ts';
import { refusesSource, rootErrorsOf } from '../report/attribution.ts';

/** A merge as far as it would come into force. */
export interface Admission {
  readonly repository: Repository;
  /** The plan's errors for each separate source that stays as it was. */
  readonly faults: readonly Problem[];
}

/**
 * Takes a merge whose plan has new errors as the daemon does: the root first, and then each separate source by itself.
 * Undefined when the root is refused. `problemsIn` plans, and `before` is what it gave for the base.
 */
export function admitBySource(
  base: Repository,
  merged: Repository,
  before: readonly Problem[],
  problemsIn: (repository: Repository) => readonly Problem[],
): Admission | undefined {
  if (!merged.standings) return undefined;
  const [old, fresh] = [base, merged].map(({ objects }) => groupBy(objects, ({ sourceName }) => sourceName));
  const changed = merged.standings
    .map(({ name }) => name)
    .filter((name) => !sameItems(old?.get(name) ?? NONE, fresh?.get(name) ?? NONE));
  let kept = changed;
  let problems = problemsIn(keeping(kept, base, merged));
  if (rootErrorsOf({ ...merged, problems: errorsBrought(problems, before) }).length > 0) return undefined;
  const faults: Problem[] = [];
  for (const source of changed) {
    const others = kept.filter((name) => name !== source);
    const next = problemsIn(keeping(others, base, merged));
    const errors = errorsBrought(next, problems).filter((error) => refusesSource(merged.config, source, error));
    if (errors.length === 0) [kept, problems] = [others, next];
    faults.push(...errors.map((error) => ({ ...error, source })));
  }
  return { repository: keeping(kept, base, merged), faults };
}

/** The merge, with some sources as the base has them. */
function keeping(names: readonly string[], base: Repository, merged: Repository): Repository {
  const isKept = (name = '') => names.includes(name);
  const standings = merged.standings?.map((standing) => {
    if (!isKept(standing.name)) return standing;
    const { name } = standing;
    const earlier = base.standings?.find((one) => one.name === name);
    const state = !earlier || earlier.state === 'unread' ? 'unread' : 'behind';
    return { name, state, revision: earlier?.revision } as const;
  });
  const isRead = (name = '') => base.standings?.some((one) => one.name === name);
  const objects = [
    ...merged.objects.filter(({ sourceName }) => !isKept(sourceName)),
    ...base.objects.filter(({ sourceName }) => isKept(sourceName) && isRead(sourceName)),
  ];
  return { ...merged, objects, standings };
}
