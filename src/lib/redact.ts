import { KnownNames } from './known-names.ts';
import { TextSearch } from './text-search.ts';

const MASK = '[redacted]';
/** Shorter values, such as a port or "true", would blank ordinary words. */
const SHORTEST_SECRET = 6;

interface Learnable {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: { readonly name: string; readonly namespace?: string };
  readonly [field: string]: unknown;
}

/** Drops the user and password from every HTTP URL in a text, and the password from other URLs. */
export function scrubUrls(text: string): string {
  return text.replace(/(https?:\/\/)[^\s/]+@/gi, '$1').replace(/(:\/\/[^\s/:@]+):[^\s/]+@/g, '$1@');
}

/** The filter that text passes on its way to a log, a status, a comment or a page. */
export class Redactor {
  /** Hidden even inside names, or whoever can name an object could have a token printed. */
  readonly #credentials = new TextSearch(SHORTEST_SECRET);
  readonly #secretValues = new TextSearch(SHORTEST_SECRET);
  readonly #names = new KnownNames();
  readonly #learned = new WeakSet<object>();

  /** Hides a value everywhere from now on, also when it is quoted, encoded or split into lines. */
  learn(value: string | undefined): void {
    if (value) for (const form of formsOf(value)) this.#credentials.add(form);
  }

  /** Hides values that were encrypted in Git, as a Secret's are hidden. */
  learnDecrypted(files: readonly { readonly plain?: readonly string[] }[] = []): void {
    for (const file of files) {
      if (this.#learned.has(file)) continue;
      this.#learned.add(file);
      for (const form of file.plain?.flatMap(formsOf) ?? []) this.#secretValues.add(form);
    }
  }

  /** Keeps an object's name readable where it is used as a name, and hides a Secret's values everywhere else. */
  learnFrom(object: Learnable): void {
    if (this.#learned.has(object)) return;
    this.#learned.add(object);
    this.#names.add(object.kind, object.metadata.name, object.metadata.namespace);
    if (object.apiVersion !== 'v1' || object.kind !== 'Secret') return;
    const encoded = entriesOf(object.data);
    const decoded = encoded.map(([key, value]) => [key, Buffer.from(value, 'base64').toString()] as const);
    for (const [key, value] of [...entriesOf(object.stringData), ...encoded, ...decoded]) {
      for (const form of formsOf(value)) this.#secretValues.add(form);
      this.#names.excludeField(key, value);
    }
  }

  text(text: string): string {
    const values = this.#secretValues.matches(text).filter(([start, end]) => !this.#names.covers(text, start, end));
    let clean = '';
    let done = 0;
    for (const [start, end] of [...this.#credentials.matches(text), ...values].sort(([a], [b]) => a - b)) {
      // Values that overlap share one mask, so that no part of either shows.
      if (start >= done) clean += text.slice(done, start) + MASK;
      done = Math.max(done, end);
    }
    return scrubUrls(clean + text.slice(done));
  }

  problems<T extends { readonly message: string }>(problems: readonly T[]): T[] {
    return problems.map((problem) => ({ ...problem, message: this.text(problem.message) }));
  }
}

/** For a text that is likely to quote these values. Short ones go too, where they stand as a word. */
export function hideAll(text: string, values: readonly string[]): string {
  const redactor = new Redactor();
  for (const value of values) redactor.learn(value);
  const short = values.filter((value) => value !== '' && value.length < SHORTEST_SECRET);
  const words = short.map((value) => value.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|');
  return words ? redactor.text(text).replace(new RegExp(`(?<!\\w)(${words})(?!\\w)`, 'g'), MASK) : redactor.text(text);
}

function formsOf(value: string): string[] {
  const lines = value.split('\n').map((line) => line.trim());
  return [value, JSON.stringify(value).slice(1, -1), Buffer.from(value).toString('base64'), ...lines];
}

function entriesOf(map: unknown): (readonly [key: string, value: string])[] {
  return typeof map === 'object' && map ? Object.entries(map).map(([key, value]) => [key, String(value)]) : [];
}
