import { ApiError } from '../kube/errors.ts';

const FIRST_DELAY_MS = 200;

/** How long to wait after some failures in a row: doubling, with jitter, and never less than the server asked. */
export function backoff(failures: number, longestMs: number, error?: unknown): number {
  const full = Math.min(longestMs, FIRST_DELAY_MS * 2 ** (failures - 1));
  const asked = error instanceof ApiError ? (error.retryAfterMs ?? 0) : 0;
  return Math.max(asked, full * (0.5 + Math.random() / 2));
}
