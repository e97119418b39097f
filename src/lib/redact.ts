import { isRecord, type KubeObject } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';

const MASK = '[redacted]';
/** Shorter values, such as a port or "true", would blank ordinary words. */
const SHORTEST_SECRET = 6;

/** Drops the user and password from every HTTP URL in a text, and the password from other URLs. */
export function scrubUrls(text: string): string {
  return text.replace(/(https?:\/\/)[^\s/]+@/gi, '$1').replace(/(:\/\/[^\s/:@]+):[^\s/]+@/g, '$1@');
}

/** The filter that text passes on its way to a log, a status, a comment or a page. */
export class Redactor {
  readonly #secrets = new Set<string>();
  readonly #learned = new WeakSet<KubeObject>();
  #longestFirst: string[] | undefined;

  /** Hides a value from now on, also when it is quoted, encoded or split into lines. */
  learn(value: string | undefined): void {
    if (!value || this.#secrets.has(value)) return;
    const bytes = Buffer.from(value);
    const lines = value.split('\n').map((line) => line.trim());
    for (const form of [value, JSON.stringify(value).slice(1, -1), bytes.toString('base64'), ...lines]) {
      if (form.length >= SHORTEST_SECRET) this.#secrets.add(form);
    }
    this.#longestFirst = undefined;
  }

  /** Hides the values of a Secret. Other objects are passed over. */
  learnFrom(object: KubeObject): void {
    if (object.apiVersion !== 'v1' || object.kind !== 'Secret' || this.#learned.has(object)) return;
    this.#learned.add(object);
    for (const value of valuesOf(object.stringData)) this.learn(value);
    for (const value of valuesOf(object.data)) {
      this.learn(value);
      this.learn(Buffer.from(value, 'base64').toString());
    }
  }

  text(text: string): string {
    this.#longestFirst ??= [...this.#secrets].sort((a, b) => b.length - a.length);
    let clean = text;
    for (const secret of this.#longestFirst) clean = clean.replaceAll(secret, MASK);
    return scrubUrls(clean);
  }

  problems(problems: readonly Problem[]): Problem[] {
    return problems.map((problem) => ({ ...problem, message: this.text(problem.message) }));
  }
}

function valuesOf(map: unknown): string[] {
  return isRecord(map) ? Object.values(map).map(String) : [];
}
