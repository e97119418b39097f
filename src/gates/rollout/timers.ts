import type { ClusterTimer } from '../../api/rollout-record.ts';
import { defined } from '../../lib/collections.ts';

/**
 * `pending` is neither: what was known before stands, and nothing passes on it. Nor does anything on `scaling`, which
 * has a deadline as `bad` has, but keeps its soak: a busy autoscaler would otherwise fail every version.
 */
export type Standing = 'good' | 'bad' | 'away' | 'pending' | 'scaling';

/** Whether a cluster that is not healthy was good until its size changed. */
export const isScaling = ({ goodSince, badSince, size: before }: ClusterTimer, size: number | undefined): boolean =>
  goodSince !== undefined && (badSince !== undefined || size !== before);

/** A cluster's timer, once it has been seen to stand so. */
export function timed(timer: ClusterTimer = {}, standing: Standing, now: number, size?: number): ClusterTimer {
  const { goodSince, badSince, relapsedMs } = timer;
  if (standing === 'pending') return goodSince === undefined ? { ...timer, badSince: badSince ?? now } : timer;
  if (standing === 'away') return defined({ relapsedMs });
  if (standing === 'bad') return defined({ badSince: badSince ?? now, relapsedMs });
  if (standing === 'scaling') return { ...timer, badSince: badSince ?? now };
  const lastedMs = goodSince === undefined ? now - (badSince ?? now) : 0;
  return defined({
    goodSince: goodSince ?? now,
    relapsedMs: relapsedMs === undefined ? 0 : relapsedMs + lastedMs,
    size,
  });
}

/** When a cluster that stays as it is runs out of time. */
export function deadlineOf({ badSince, relapsedMs = 0 }: ClusterTimer, timeoutMs: number): number {
  return badSince === undefined ? Infinity : badSince + timeoutMs - relapsedMs;
}
