import { canonicalJson, digest, valueAt } from '../api/object.ts';
import type { Sourced } from '../api/repository.ts';
import { defined, remembered } from '../lib/collections.ts';
import type { Item } from './item.ts';

export const JOB = 'Job.batch';

/** What a Job's manifest says about dividing it. */
export interface JobFacts {
  readonly completions?: number;
  /** For a Job that is run again when it changes. */
  readonly version?: string;
  /** Why its parts would not add up to the same Job. Finishes "It is not divided, because…". */
  readonly indivisible?: string;
}

export const jobFactsOf = remembered(({ source }: Item): JobFacts => {
  const field = (name: string) => valueAt(source?.object, ['spec', name]) ?? undefined;
  const completions = field('completions');
  const perIndex = ['successPolicy', 'backoffLimitPerIndex', 'maxFailedIndexes'].find(
    (name) => field(name) !== undefined,
  );
  const reasons = [
    field('completionMode') === 'Indexed' && 'it is Indexed, and every cluster would count its indexes from 0',
    perIndex && `its ${perIndex} is about the Job as a whole`,
    completions === undefined && 'it has no completions, so its pods share one work queue and end together',
  ];
  return defined({
    completions: Number.isInteger(completions) ? (completions as number) : undefined,
    indivisible: reasons.find(Boolean) || undefined,
  });
});

/** Undefined for one with decrypted values, since a hash of those must not reach the status branch. */
export const jobVersionOf = remembered(({ object, encrypted }: Sourced) => ({
  version: encrypted ? undefined : digest(canonicalJson(object), 8),
}));
