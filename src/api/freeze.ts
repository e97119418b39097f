import { Cron } from 'croner';
import { remembered } from '../lib/collections.ts';
import { durationOf } from './duration.ts';
import type { Freeze } from './rollout.ts';

type FreezeStart = Pick<Freeze, 'schedule' | 'timezone'>;

/**
 * Throws for a schedule that cannot be read. As in Vixie cron, a named time that the clocks skip comes when they jump,
 * and one that they repeat comes once.
 */
const scheduleOf = remembered(
  ({ schedule, timezone = 'UTC' }: FreezeStart) => new Cron(schedule, { timezone, fixedTimeRule: 'no-wildcard' }),
);

/** The first time after `time` that a freeze begins, by the clocks of its time zone. Throws if it cannot be read. */
export const startAfter = (freeze: FreezeStart, time: number): number | undefined =>
  scheduleOf(freeze).nextRun(new Date(time))?.getTime();

/** The last such time up to `time`, which counts too. */
export const startBy = (freeze: FreezeStart, time: number): number | undefined =>
  scheduleOf(freeze)
    .previousRuns(1, new Date(time + 1))[0]
    ?.getTime();

/** If a freeze is on, when to look again: a time that it lasts until at least. Another may have begun by then. */
export function frozenUntil(freezes: readonly Freeze[], now: number): number | undefined {
  const ends = freezes.flatMap((freeze) => {
    const length = durationOf(freeze.duration) ?? 0;
    const start = startAfter(freeze, now - length);
    return start !== undefined && start <= now ? start + length : [];
  });
  return ends.length > 0 ? Math.max(...ends) : undefined;
}
