import { isRecord } from '../api/object.ts';

interface Details {
  kind?: string;
  causes?: { field?: string; reason?: string }[];
}

/** An API server's refusal. Its message may quote what was sent. */
export class ApiError extends Error {
  readonly reason: string;
  readonly details: Details;

  constructor(
    readonly status: number,
    body: unknown,
    readonly retryAfterMs?: number,
  ) {
    const answer = isRecord(body) ? body : { message: String(body).trim() };
    super(String(answer.message || `HTTP ${status}`).slice(0, 2000));
    this.reason = typeof answer.reason === 'string' ? answer.reason : '';
    this.details = isRecord(answer.details) ? answer.details : {};
  }
}

/** A failure that stays until the input changes. */
export class PermanentError extends Error {}

/** A failure that someone else may clear, though hardly within seconds. */
export class BlockedError extends Error {}

/** No failure yet: what the work depends on is under way. */
export class TooEarlyError extends Error {}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

export function isMissingNamespace(error: unknown): boolean {
  return hasStatus(error, 404) && error.details.kind === 'namespaces';
}

export function isPermanent(error: unknown): boolean {
  // A field that the schema lacks, or of the wrong type, comes back as a 500.
  const malformed = hasStatus(error, 500) && /failed to create typed (patch|live) object/.test(error.message);
  return malformed || error instanceof PermanentError || hasStatus(error, 400, 405, 413, 415, 422);
}

/** For `.catch`: what does not exist is undefined. */
export function unlessMissing(error: unknown): undefined {
  if (hasStatus(error, 404)) return undefined;
  throw error;
}
