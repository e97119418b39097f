import type { Config } from '../api/config.ts';
import { describe, refOf } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { Repository, Sourced } from '../api/repository.ts';
import { type RolloutStatus, rolloutName } from '../api/rollout-record.ts';
import { isSeparate, isTenant, sourcesByName } from '../api/tenancy.ts';
import type { Hold } from '../gates/types.ts';
import { groupBy, NONE, remembered } from '../lib/collections.ts';

export type Attributable = Pick<Repository, 'config' | 'objects'>;

/** The object that a message about one starts with. */
export const SUBJECT = /^[A-Z][\w-]* \S*[^\s:,.]/;

const bySubject = remembered((objects: readonly Sourced[]) =>
  groupBy(objects, ({ object }) => describe(refOf(object))),
);

export const isSeparateIn = ({ config }: Pick<Repository, 'config'>, source: string | undefined): boolean =>
  isSeparate(sourcesByName(config).get(source));

/** The errors that refuse a whole commit. One of a tenant's, or of another repository's, holds back only that source. */
export function rootErrorsOf(repository: Pick<Repository, 'config' | 'problems'>): Problem[] {
  return repository.problems.filter(
    ({ severity, source }) => severity === 'error' && !isSeparateIn(repository, source),
  );
}

/** Whether an error that a source's commit brings to the plan refuses it. Another tenant may instead have to give way. */
export const refusesSource = (config: Config, name: string, { source }: Problem): boolean =>
  source === name || !isTenant(sourcesByName(config).get(source));

/** The separate source that alone has an object, such as `Deployment shop/web`. */
export function sourceOfObject(repository: Attributable, subject: string, file?: string): string | undefined {
  const named = bySubject(repository.objects).get(subject) ?? NONE;
  const [source, ...rivals] = new Set(named.filter((one) => !file || one.file === file).map((one) => one.sourceName));
  return rivals.length === 0 && isSeparateIn(repository, source) ? source : undefined;
}

/** Names the source of each problem that the planner or a cluster has with an object of a separate source. */
export function attributedProblems(repository: Attributable, problems: readonly Problem[]): readonly Problem[] {
  if (!repository.config.sources?.some(isSeparate)) return problems;
  return problems.map((problem) => {
    const [subject = ''] = SUBJECT.exec(problem.message) ?? [];
    const source = problem.source === undefined && sourceOfObject(repository, subject, problem.file);
    return source ? { ...problem, source } : problem;
  });
}

/** The same for the holds of rollouts' stages. */
export function attributedHolds(
  repository: Pick<Repository, 'config'>,
  holds: readonly Hold[],
  rollouts: readonly RolloutStatus[] = NONE,
): readonly Hold[] {
  return holds.map((hold) => {
    const isHeld = (rollout: RolloutStatus) => hold.items[0]?.startsWith(`${rolloutName(rollout)} on `);
    const source = hold.isStage ? rollouts.find(isHeld)?.source : undefined;
    return isSeparateIn(repository, source) ? { ...hold, source } : hold;
  });
}
