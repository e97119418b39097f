import type { Problem } from '../api/problem.ts';
import { errorIn, hasErrors, messageOf } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import type { Source } from '../api/source.ts';
import type { SourceStanding } from '../api/tenancy.ts';
import { allFinished, defined, NONE, obtain } from '../lib/collections.ts';
import type { SourcePiece } from './compose.ts';
import { compose } from './compose.ts';
import type { ReaderOptions } from './options.ts';
import type { ReadOptions } from './reader.ts';
import { Reader } from './reader.ts';
import type { RootRepository, SeparateSource } from './separate.ts';
import type { Tree } from './tree.ts';

/** The files that a separate source is read from. A working tree or a merge has no revision. */
export interface SourceTree extends Pick<SourceStanding, 'revision' | 'approvals'> {
  readonly tree: Tree;
}

/** What the daemon last said of a separate source. */
export interface SourceRecord {
  /** Its last good commit. */
  readonly revision?: string;
  /** A later commit that was refused, and why. */
  readonly refused?: string;
  readonly errors: readonly Problem[];
}

export interface WholeReadOptions extends Omit<ReadOptions, 'inForce'> {
  /** What this reader gave for the commit in force. A source with errors stays as it is there. */
  readonly inForce?: Repository;
  /** The commit that the tree is of, if any. */
  readonly revision?: string;
  /**
   * Gives the files of a source with a `repo`, or rejects. Without it, or given nothing, such a source is unread.
   * For a tenant in the main repository, what it gives replaces the tree.
   */
  readonly treeOf?: (source: Source) => Promise<SourceTree | undefined>;
  readonly recordOf?: (source: Source) => SourceRecord | undefined;
  /** The files of a source at the commit that its record names, if they can be had. */
  readonly treeAt?: (source: Source, revision: string) => Promise<SourceTree | undefined>;
}

interface ReadPiece extends SourcePiece {
  readonly separate: SeparateSource;
  /** What its objects were read from. */
  readonly good?: SourceTree;
  /** The newest files that it was given. */
  readonly tried?: SourceTree;
}

interface Pieces {
  readonly root: RootRepository;
  readonly bySource: ReadonlyMap<string, ReadPiece>;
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
    const own = { tree, revision: options.revision };
    // Repositories are fetched side by side, so that several silent ones cost one wait.
    const found = await allFinished(
      (root.separate ?? NONE).map(async (one) => ({ one, newest: await newestOf(one.source, own, options) })),
    );
    const bySource = new Map<string, ReadPiece>();
    for (const { one, newest } of found) {
      const { name } = one.source;
      bySource.set(name, await this.#pieceOf(one, newest, options, before?.bySource.get(name)));
    }
    const whole = compose(root, ({ source }) => bySource.get(source.name));
    this.#pieces.set(whole, { root, bySource });
    return whole;
  }

  async #pieceOf(
    separate: SeparateSource,
    newest: SourceTree | Problem | undefined,
    options: WholeReadOptions,
    earlier: ReadPiece | undefined,
  ): Promise<ReadPiece> {
    const { name, repo, branch } = separate.source;
    const was = earlier?.separate.source;
    const before = was && was.repo === repo && was.branch === branch ? earlier : undefined;
    const tried = newest && 'tree' in newest ? newest : undefined;
    if (before && tried?.revision && tried.revision === before.tried?.revision && before.separate.key === separate.key)
      return before;

    const record = earlier ? undefined : options.recordOf?.(separate.source);
    let lastGood: Promise<Pick<ReadPiece, 'good' | 'repository'>> | undefined;
    const readLastGood = () => {
      lastGood ??= this.#lastGoodOf(separate, options, before, record);
      return lastGood;
    };
    const kept = async (faults: readonly Problem[], more?: Partial<SourceStanding>): Promise<ReadPiece> => {
      const { good, repository } = await readLastGood();
      const state = repository ? 'behind' : 'unread';
      const standing = defined({ name, state, revision: good?.revision, ...more } as const);
      return { separate, standing, repository, faults, good, tried };
    };
    if (!tried) return newest ? kept([newest as Problem], { isUnreachable: true }) : kept(NONE);

    // What the daemon refuses may be wrong only when it is set against what runs.
    const inForce = record?.refused ? (await readLastGood()).repository : before?.repository;
    const repository = await this.#readSource(tried.tree, separate, { ...options, inForce });
    const { revision, approvals } = tried;
    if (hasErrors(repository.problems)) return kept(repository.problems, { refused: revision });
    if (revision && revision === record?.refused) return kept(record.errors, { refused: revision });
    const standing = defined({ name, state: 'current', revision, approvals } as const);
    return { separate, standing, repository, good: tried, tried };
  }

  /** As in the daemon, a commit that does not pass under the root's present settings leaves the source unread. */
  async #lastGoodOf(
    separate: SeparateSource,
    options: WholeReadOptions,
    before: ReadPiece | undefined,
    record: SourceRecord | undefined,
  ): Promise<Pick<ReadPiece, 'good' | 'repository'>> {
    if (before?.separate.key === separate.key) return before;
    try {
      const good = record?.revision ? await options.treeAt?.(separate.source, record.revision) : before?.good;
      const repository =
        good && (await this.#readSource(good.tree, separate, { ...options, inForce: undefined, isInForce: true }));
      return repository && !hasErrors(repository.problems) ? { good, repository } : {};
    } catch {
      // A shallow clone may lack the commit.
      return {};
    }
  }

  #readSource(tree: Tree, separate: SeparateSource, options: ReadOptions): Promise<Repository> {
    const reader = obtain(this.#readers, separate.source.name, () => new Reader(this.options));
    return reader.readSource(tree, separate, { ...options, onProgress: undefined });
  }
}

async function newestOf(source: Source, own: SourceTree, { treeOf }: WholeReadOptions) {
  try {
    return (await treeOf?.(source)) ?? (source.repo === undefined ? own : undefined);
  } catch (error) {
    return cannotFetch(source, error);
  }
}

export function cannotFetch({ name }: Source, error: unknown): Problem {
  return errorIn(undefined, `Cannot fetch the repository of the source ${name}: ${messageOf(error)}`);
}
