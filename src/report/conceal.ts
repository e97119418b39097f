import { isKind } from '../api/kinds.ts';
import { describe, refOf } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import { type Attributable, SUBJECT } from './attribution.ts';

const OBJECT = /\b(([A-Z][\w-]*) (?![A-Z])(?:[\w.:-]+\/)?[\w.:-]*\w)(?: \([^()]*\))?/g;
const SOURCE = /\b(?:[Tt]he )?(?:[Ss]ource|[Tt]enant) ([a-z0-9](?:[a-z0-9.-]*[a-z0-9])?)(?: \([^()]*\))?/g;
const ROOT_FILE = /(?<=\bthe root) \([^()]*\)/g;
const CLASH = 'It clashes with something that is not in this repository. Ask whoever keeps the main repository.';

/** Takes the names of other sources, and of their objects and the root's, out of what is said in another repository. */
export class Concealer {
  readonly #objects = new Set<string>();
  /** The same, each after its file. */
  readonly #places = new Set<string>();
  readonly #sources = new Set<string>();

  constructor(own: readonly string[], ...repositories: Attributable[]) {
    const [ours, isOwn] = [new Set<string>(), (source = '') => own.includes(source)];
    for (const { objects, config } of repositories) {
      for (const { name } of config.sources ?? []) if (!isOwn(name)) this.#sources.add(name);
      // Where its objects go cannot be said without the clusters' names.
      for (const { object, file, sourceName } of objects.filter(({ object }) => !isKind(object, 'Cluster'))) {
        const name = describe(refOf(object));
        (isOwn(sourceName) ? ours : this.#objects).add(name);
        (isOwn(sourceName) ? ours : this.#places).add(`${file} ${name}`);
      }
    }
    for (const name of ours) for (const theirs of [this.#objects, this.#places]) theirs.delete(name);
  }

  text(text: string): string {
    return text
      .replace(OBJECT, (whole, name, kind) => (this.#objects.has(name) ? `another repository's ${kind}` : whole))
      .replace(SOURCE, (whole, name) => (this.#sources.has(name) ? 'another source' : whole))
      .replace(ROOT_FILE, '');
  }

  /**
   * A source's commit can bring an error to another's object, of which nothing is left. Otherwise the subject stays:
   * the source wrote that name itself, and must not learn that somebody else has it too.
   */
  problem<T extends Problem>(problem: T): T {
    if (problem.resource && this.#places.has(`${problem.file} ${describe(problem.resource)}`)) {
      const unplaced = { file: undefined, line: undefined, resource: undefined, clusters: undefined };
      return { ...problem, ...unplaced, message: CLASH };
    }
    const [subject = ''] = SUBJECT.exec(problem.message) ?? [];
    return { ...problem, message: subject + this.text(problem.message.slice(subject.length)) };
  }
}
