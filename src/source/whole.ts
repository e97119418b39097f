import type { Problem } from '../api/problem.ts';
import { errorIn, hasErrors, messageOf } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import type { Source } from '../api/source.ts';
import { defined, NONE, obtain } from '../lib/collections.ts';
import type { SourcePiece } from './compose.ts';
import { compose } from './compose.ts';
import type { ReaderOptions } from './options.ts';
import type { ReadOptions } from './reader.ts';
import { Reader } from './reader.ts';
import type { RootRepository, SeparateSource } from './separate.ts';
import type { Tree } from './tree.ts';

/** A commit of another repository. */
export interface SourceTree {
  readonly tree: Tree;
  readonly revision?: string;
}

export interface WholeReadOptions extends Omit<ReadOptions, 'inForce'> {
  /** What this reader gave for the commit in force. A source with errors stays as it is there. */
  readonly inForce?: Repository;
  /** Gives the files of a source with a `repo`, or rejects. Without it, or given nothing, such a source is unread. */
  readonly treeOf?: (source: Source) => Promise<SourceTree | undefined>;
}

interface Pieces {
  readonly root: RootRepository;
  readonly bySource: ReadonlyMap<string, SourcePiece>;
}

/** Reads a repository with all its sources in one go, for the commands that end. The daemon follows each by itself. */
export class WholeReader {
  readonly root: Reader;
  readonly #readers = new Map<string, Reader>();
  readonly #pieces = new WeakMap<Repository, Pieces>();

  constructor(private readonly options: ReaderOptions = {}) {
    this.root = new Reader(options);
  }

  async read(tree: Tree, options: WholeReadOptions = {}): Promise<Repository> {
    const before = options.inForce && this.#pieces.get(options.inForce);
    const root = await this.root.read(tree, { ...options, inForce: before?.root ?? options.inForce });
    const bySource = new Map<string, SourcePiece>();
    for (const one of root.separate ?? NONE) {
      const { name } = one.source;
      bySource.set(name, await this.#readSource(one, tree, options, before?.bySource.get(name)));
    }
    const whole = compose(root, ({ source }) => bySource.get(source.name));
    this.#pieces.set(whole, { root, bySource });
    return whole;
  }

  async #readSource(
    one: SeparateSource,
    own: Tree,
    options: WholeReadOptions,
    before: SourcePiece | undefined,
  ): Promise<SourcePiece> {
    const { name, repo } = one.source;
    const kept = (faults: readonly Problem[], refused?: string): SourcePiece => ({
      standing: defined({
        name,
        state: before?.repository ? 'behind' : 'unread',
        revision: before?.standing.revision,
        refused,
      }),
      repository: before?.repository,
      faults,
    });
    let found: SourceTree | undefined = { tree: own };
    try {
      if (repo !== undefined) found = await options.treeOf?.(one.source);
    } catch (error) {
      return kept([cannotFetch(one.source, error)]);
    }
    if (!found) return kept(NONE);
    const reader = obtain(this.#readers, name, () => new Reader(this.options));
    const repository = await reader.readSource(found.tree, one, {
      ...options,
      onProgress: undefined,
      inForce: before?.repository,
    });
    if (hasErrors(repository.problems)) return kept(repository.problems, found.revision);
    return { standing: defined({ name, state: 'current', revision: found.revision }), repository };
  }
}

export function cannotFetch({ name }: Source, error: unknown): Problem {
  return errorIn(undefined, `Cannot fetch the repository of the source ${name}: ${messageOf(error)}`);
}
