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

/** A queue whose failures are in the log and the report, until their key succeeds. One with no words is in neither. */
export class WarningQueue extends WorkQueue {
  readonly #describe: (key: string, error: unknown) => string | undefined;

  constructor(
    runtime: Runtime,
    failureOf: (key: string, error: unknown) => string | undefined,
    options: QueueOptions<string>,
  ) {
    super(runtime, {
      ...options,
      onRecovery: runtime.refreshReport,
      onFailure: (key, error, repeated) => {
        const message = this.#describe(key, error);
        if (message && !repeated) runtime.log.warn(message);
        runtime.refreshReport();
      },
    });
    this.#describe = (key, error) => {
      const failure = failureOf(key, error);
      return failure && `${failure}: ${failureText(error, runtime.redactor)}`;
    };
  }

  problems(severity: Problem['severity'] = 'warning'): Problem[] {
    const messages = [...this.errors].flatMap(([key, error]) => this.#describe(key, error) ?? []);
    return messages.map((message) => ({ severity, message }));
  }
}
