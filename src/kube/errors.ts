import { isRecord } from '../api/object.ts';
import { type Retry, RetryError } from '../lib/retry.ts';

interface Details {
  name?: string;
  kind?: string;
  causes?: { field?: string; reason?: string; message?: string }[];
}

/** An API server's refusal. Its message may quote what was sent. */
export class ApiError extends RetryError {
  readonly reason: string;
  readonly details: Details;

  constructor(
    readonly status: number,
    body: unknown,
    retryAfterMs?: number,
  ) {
    const answer = isRecord(body) ? body : { message: String(body).trim() };
    const message = String(answer.message || `HTTP ${status}`).slice(0, 2000);
    super(retryFor(status, message), message, retryAfterMs);
    this.reason = typeof answer.reason === 'string' ? answer.reason : '';
    this.details = isRecord(answer.details) ? answer.details : {};
  }
}

function retryFor(status: number, message: string): Retry | undefined {
  // A field that the schema lacks, or of the wrong type, comes back as a 500.
  const malformed = status === 500 && /failed to create typed (patch|live) object/.test(message);
  if (malformed || [400, 405, 413, 415, 422].includes(status)) return 'never';
  return status === 403 ? 'blocked' : status === 409 ? 'raced' : undefined;
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

export function isMissingNamespace(error: unknown): boolean {
  return hasStatus(error, 404) && error.details.kind === 'namespaces';
}

/** Only Kubernetes' own answer about this very object counts. A proxy that has lost its route says 404 too. */
export function isNotFound(error: unknown, { name }: { name: string }): boolean {
  return hasStatus(error, 404) && error.reason === 'NotFound' && error.details.name === name;
}

/** For `.catch`: an object that does not exist is undefined. */
export const unlessMissing =
  (named: { name: string }) =>
  (error: unknown): undefined => {
    if (!isNotFound(error, named)) throw error;
  };
