import type { ResourceRef } from '../api/object.ts';
import { messageOf, type Problem } from '../api/problem.ts';
import { isSecret } from '../api/roles.ts';
import { type QueueOptions, WorkQueue } from '../lib/queue.ts';
import type { Redactor } from '../lib/redact.ts';
import type { Runtime } from '../lib/runtime.ts';
import { ApiError } from './errors.ts';

/** An error as it may be logged and stored. */
export function failureText(error: unknown, redactor: Redactor, subject?: ResourceRef): string {
  if (!subject || !isSecret(subject) || !(error instanceof ApiError)) return redactor.text(messageOf(error));
  // A server or a webhook may quote any part of a Secret, in any encoding, so none of its words are kept.
  const fields = [...new Set(error.details.causes?.flatMap(({ field }) => field ?? []))];
  const where = fields.length > 0 ? ` at ${fields.join(', ')}` : '';
  return redactor.text(
    `The API server refused the Secret${where} (${error.reason || `HTTP ${error.status}`}). Its message is withheld, since it may quote a value.`,
  );
}

/** A queue whose failures are warnings in the log and the report, until their key succeeds. */
export class WarningQueue extends WorkQueue {
  readonly #describe: (key: string, error: unknown) => string;

  constructor(runtime: Runtime, failureOf: (key: string) => string, options: QueueOptions<string>) {
    const describe = (key: string, error: unknown) => `${failureOf(key)}: ${failureText(error, runtime.redactor)}`;
    super(runtime, {
      ...options,
      onRecovery: runtime.refreshReport,
      onFailure(key, error, repeated) {
        if (!repeated) runtime.log.warn(describe(key, error));
        runtime.refreshReport();
      },
    });
    this.#describe = describe;
  }

  problems(): Problem[] {
    return Array.from(this.errors, ([key, error]) => ({ severity: 'warning', message: this.#describe(key, error) }));
  }
}
