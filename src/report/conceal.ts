import { isKind } from '../api/kinds.ts';
import { describe, refOf } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import { type Attributable, SUBJECT } from './attribution.ts';

const OBJECT = /\b(([A-Z][\w-]*) (?![A-Z])(?:[\w.:-]+\/)?[\w.:-]*\w)(?: \([^()]*\))?/g;
const SOURCE = /\b(?:[Tt]he )?(?:[Ss]ource|[Tt]enant) ([a-z0-9](?:[a-z0-9.-]*[a-z0-9])?)(?: \([^()]*\))?/g;
const ROOT_FILE = /(?<=\bthe root) \([^()]*\)/g;

/** Takes the names of other sources, and of their objects and the root's, out of what is said in another repository. */
export class Concealer {
  readonly #objects = new Set<string>();
  readonly #sources = new Set<string>();

  constructor(own: readonly string[], ...repositories: Attributable[]) {
    const [ours, isOwn] = [new Set<string>(), (source = '') => own.includes(source)];
    for (const { objects, config } of repositories) {
      for (const { name } of config.sources ?? []) if (!isOwn(name)) this.#sources.add(name);
      // Where its objects go cannot be said without the clusters' names.
      for (const { object, sourceName } of objects.filter(({ object }) => !isKind(object, 'Cluster'))) {
        (isOwn(sourceName) ? ours : this.#objects).add(describe(refOf(object)));
      }
    }
    for (const name of ours) this.#objects.delete(name);
  }

  text(text: string): string {
    return text
      .replace(OBJECT, (whole, name, kind) => (this.#objects.has(name) ? `another repository's ${kind}` : whole))
      .replace(SOURCE, (whole, name) => (this.#sources.has(name) ? 'another source' : whole))
      .replace(ROOT_FILE, '');
  }

  /** Its subject stays: the source wrote that name itself, and must not learn that somebody else has it too. */
  problem<T extends Problem>(problem: T): T {
    const [subject = ''] = SUBJECT.exec(problem.message) ?? [];
    return { ...problem, message: subject + this.text(problem.message.slice(subject.length)) };
  }
}
