import type { ResourceRef } from '../api/object.ts';
import { messageOf } from '../api/problem.ts';
import { isSecret } from '../api/roles.ts';
import type { Redactor } from '../lib/redact.ts';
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
