import type { ClusterTimer } from '../../api/rollout-record.ts';
import { defined } from '../../lib/collections.ts';

/** `pending` is neither: what was known before stands, and nothing passes on it. */
export type Standing = 'good' | 'bad' | 'away' | 'pending';

/** A cluster's timer, once it has been seen to stand so. */
export function timed(timer: ClusterTimer = {}, standing: Standing, now: number): ClusterTimer {
  const { goodSince, badSince, relapsedMs } = timer;
  if (standing === 'pending') return goodSince === undefined ? { ...timer, badSince: badSince ?? now } : timer;
  if (standing === 'away') return defined({ relapsedMs });
  if (standing === 'bad') return defined({ badSince: badSince ?? now, relapsedMs });
  const relapse = relapsedMs === undefined ? 0 : relapsedMs + now - (badSince ?? now);
  return { goodSince: goodSince ?? now, relapsedMs: relapse };
}

/** When a cluster that stays as it is runs out of time. */
export function deadlineOf({ badSince, relapsedMs = 0 }: ClusterTimer, timeoutMs: number): number {
  return badSince === undefined ? Infinity : badSince + timeoutMs - relapsedMs;
}
