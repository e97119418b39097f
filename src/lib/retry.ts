import type { Clock } from './clock.ts';

/**
 * `never`: not until the input changes. `blocked`: someone else may clear it, though hardly within seconds.
 * `raced`: another writer came first. `early`: no failure yet, since what the work needs is on its way.
 */
export type Retry = 'never' | 'blocked' | 'raced' | 'early';

/** An error that says how it should be tried again. Any other is tried again soon, then less and less often. */
export class RetryError extends Error {
  constructor(
    readonly retry: Retry | undefined,
    message?: string,
    /** The least wait that a server asked for. */
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

export function retryOf(error: unknown): Retry | undefined {
  return error instanceof RetryError ? error.retry : undefined;
}

const FIRST_DELAY_MS = 200;

/** How long to wait after some failures in a row: doubling, with jitter, and never less than the server asked. */
export function backoff(clock: Clock, failures: number, longestMs: number, error?: unknown): number {
  const full = Math.min(longestMs, FIRST_DELAY_MS * 2 ** (failures - 1));
  const asked = error instanceof RetryError ? (error.retryAfterMs ?? 0) : 0;
  return Math.max(asked, full * (0.5 + clock.random() / 2));
}
