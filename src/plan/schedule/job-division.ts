import type { Target } from '../../api/binding.ts';
import type { Memory } from '../../api/stored.ts';
import { defined, sumOf } from '../../lib/collections.ts';
import { standardStrategy } from '../assign/strategies.ts';
import { webster } from '../assign/webster.ts';
import { hashText, tieOf } from '../hash.ts';
import { namesOf, sharesOf } from '../targets.ts';
import type { SchedulingUnit } from './unit.ts';

/** How a Job was first delivered. */
export type JobDivision = NonNullable<Memory['job']>;

export function divisionOf({ item }: SchedulingUnit, clusters: readonly Target[], whole: boolean): JobDivision {
  const shares = clusters.map(({ name, replicas = 0 }): [string, number] => [name, replicas]);
  return defined({ shares, whole: whole || undefined, byKarmada: item.source ? undefined : true });
}

/** For a Job that was delivered before its division was recorded, or whose record was rebuilt from what runs. */
export function wasDivided({ item, earlier, previous }: SchedulingUnit, dividesNow: boolean): boolean {
  const count = earlier?.placement ? earlier.replicas : item.replicas;
  if (previous.length > 1 && count && previous.every(({ replicas }) => replicas === count)) return false;
  return dividesNow || !standardStrategy(earlier?.placement ?? {}).whole;
}

/** The name that each share's cluster has now. Undefined when the Job is on clusters that the division cannot explain. */
export function currentNames({ shares }: JobDivision, holding: readonly Target[]): string[] | undefined {
  const [recorded, held] = [new Map(shares), sharesOf(holding)];
  const renamed = namesOf(holding).filter((name) => !recorded.has(name));
  const names = shares.map(([name]) => (held.has(name) ? name : (renamed.shift() ?? name)));
  return renamed.length > 0 ? undefined : names;
}

/** Deals a count in proportion to the first shares. Clusters that have gone keep their part, so the others' stay. */
export function dealt(key: string, { shares }: JobDivision, total: number, least = 0): number[] {
  const idle = shares.every(([, share]) => share === 0);
  const seats = shares.map(([name, share]) => {
    const tie = tieOf(hashText(key), hashText(name));
    return { weight: idle ? 1 : share, least, most: Infinity, current: 0, score: 0, tie };
  });
  return webster(total, seats);
}

/** Each share's parallelism. Undefined where Karmada would work out other completions from it. */
export function parallelismOf({ item, job }: SchedulingUnit, division: JobDivision): number[] | undefined {
  const { key, replicas = 0 } = item;
  const first = division.shares.map(([, share]) => share);
  const total = sumOf(first, Number);
  if (division.whole) return first.map(() => replicas);
  if (replicas === total) return first;
  const inProportion = replicas > 0 && first.every((share) => (share * replicas) % total === 0);
  const hasCompletions = !job || job.completions !== undefined;
  if (division.byKarmada && hasCompletions && first.length > 1 && !inProportion) return undefined;
  // A cluster with no parallelism would never finish its completions.
  return dealt(key, division, replicas, Math.min(1, replicas));
}
