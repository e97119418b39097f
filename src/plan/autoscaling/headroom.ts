import { sumOf } from '../../lib/collections.ts';
import { dealt, type Holder } from './shares.ts';

/** Two rounds of an autoscaler, so that a cluster has used what it got before it is judged again. */
export const BETWEEN_MOVES_MS = 30_000;
/** How long lent headroom stays where it is, used or not. */
export const LOAN_MS = 600_000;
/** By default an autoscaler adds at most 4 pods at once, or as many as run. */
const LEAST_STEP = 4;
const MARGIN = 0.2;

/** One cluster's part in a FederatedHPA's `maxReplicas`. */
export interface ReplicaCeiling extends Holder {
  /** Its `minReplicas`. */
  readonly least: number;
  /** What the weights give it. */
  readonly due: number;
  /** Its `maxReplicas` now. */
  readonly most: number;
  readonly runs: number;
  /** Whether its autoscaler wants more than it may have. Absent where that has not said. */
  readonly isLimited?: boolean;
}

const isAtCeiling = ({ runs, most, isLimited }: ReplicaCeiling) => runs >= most && isLimited !== false;
const above = (keeps: (one: ReplicaCeiling) => number) => (one: ReplicaCeiling) =>
  isAtCeiling(one) ? 0 : Math.max(0, one.most - Math.max(one.least, keeps(one)));
const stepOf = (one: ReplicaCeiling) => (isAtCeiling(one) ? Math.max(LEAST_STEP, one.most) : 0);

/** Where headroom comes from, and who may take it. The first that moves any is used. */
const WAYS: readonly { gives(one: ReplicaCeiling): number; takes(one: ReplicaCeiling): number }[] = [
  // What others have to spare, beyond a margin in which they go on scaling.
  { gives: above(({ runs }) => runs + Math.max(1, Math.ceil(runs * MARGIN))), takes: stepOf },
  // Then the margin. The last of it only where the autoscaler will say when it wants more.
  { gives: above(({ runs, isLimited }) => runs + Number(isLimited !== false)), takes: stepOf },
  // With nothing unused, a cluster takes back what it has lent.
  {
    gives: ({ most, due }) => Math.max(0, most - due),
    takes: (one) => Math.min(stepOf(one), Math.max(0, one.due - one.most)),
  },
];

/** The ceilings once those that are reached have been raised. Undefined where none is, or none can be. */
export function raisedCeilings(all: readonly ReplicaCeiling[]): number[] | undefined {
  for (const { gives, takes } of WAYS) {
    const moved = Math.min(sumOf(all, gives), sumOf(all, takes));
    if (moved === 0) continue;
    const parts = (amountOf: (one: ReplicaCeiling) => number) => {
      const byAmount = all.map((one) => ({ ...one, weight: amountOf(one) }));
      return dealt(
        moved,
        byAmount,
        () => 0,
        ({ weight }) => weight,
      );
    };
    const [given, taken] = [parts(gives), parts(takes)];
    return all.map(({ most }, index) => most - (given[index] as number) + (taken[index] as number));
  }
  return undefined;
}

/** Whether some headroom is lent, and all who have borrowed would be below their ceilings without it. */
export function isLoanIdle(all: readonly ReplicaCeiling[]): boolean {
  const borrowers = all.filter(({ most, due }) => most > due);
  return borrowers.length > 0 && borrowers.every(({ runs, due }) => runs < due);
}

/** For new bounds or clusters: by weight, but taking no pods that run while there is room for them. */
export function freshCeilings(all: readonly ReplicaCeiling[]): number[] {
  const total = sumOf(all, ({ due }) => due);
  const used = all.map(({ least, runs }) => Math.max(least, runs));
  if (all.every(({ runs, due }) => runs <= due)) return all.map(({ due }) => due);
  return sumOf(used, Number) <= total
    ? dealt(total, all, (_, index) => used[index] as number)
    : dealt(
        total,
        all,
        (_, index) => (all[index] as ReplicaCeiling).least,
        (_, index) => used[index] as number,
      );
}
