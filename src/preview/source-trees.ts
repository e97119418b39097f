import path from 'node:path';
import { digest } from '../api/object.ts';
import { messageOf } from '../api/problem.ts';
import type { Source } from '../api/source.ts';
import { MAX_COMMITS } from '../git/history.ts';
import type { History } from '../git/merge.ts';
import type { RemoteOptions } from '../git/remote.ts';
import { Store } from '../git/store.ts';
import { NONE, obtain } from '../lib/collections.ts';
import { scrubUrls } from '../lib/redact.ts';
import { branchOf, repoIdOf } from '../report/other-repositories.ts';
import { folderTree } from '../source/folder.ts';
import type { SourceTree, WholeReadOptions } from '../source/whole.ts';
import type { LiveState } from './comparison.ts';

export type SourceReading = Required<Pick<WholeReadOptions, 'treeOf' | 'treeAt' | 'recordOf'>>;

/** Reads each separate source at the commit that the report names for it, and not at its newest. */
export function asRecorded(reading: SourceReading): SourceReading {
  const treeOf: SourceReading['treeOf'] = async (source) => {
    const revision = reading.recordOf(source)?.revision;
    return revision ? reading.treeAt(source, revision) : undefined;
  };
  return { ...reading, treeOf };
}

interface FetchedBranch {
  readonly store: Store;
  readonly tip?: string;
  readonly failure?: string;
}

/** The files of sources in other repositories, for the commands that end. Each branch is fetched once. */
export class SourceTrees {
  readonly #branches = new Map<string, Promise<FetchedBranch>>();

  constructor(
    private readonly cacheDir: string,
    private readonly remoteOf: (url: string) => RemoteOptions,
    /** By source, a folder that stands in for its repository. */
    readonly checkouts: ReadonlyMap<string, string> = new Map(),
  ) {}

  /** `history` is the main repository's, which has its tenants' last good commits. */
  reading(history: Pick<History, 'tree'> | undefined, state: LiveState | undefined): SourceReading {
    return {
      treeOf: async (source) => (source.repo === undefined ? undefined : this.#newest(source, source.repo)),
      treeAt: async (source, revision) => {
        if (source.repo === undefined) return history && { tree: history.tree(revision), revision };
        return this.checkouts.has(source.name) ? undefined : this.#at(source, source.repo, revision);
      },
      recordOf: ({ name }) => {
        const { sources = NONE, problems = NONE } = state?.status ?? {};
        const reported = sources.find((one) => one.name === name);
        const errors = problems.filter(({ severity, source }) => severity === 'error' && source === name);
        return reported && { revision: reported.revision || undefined, refused: reported.refused, errors };
      },
    };
  }

  async #newest(source: Source, repo: string): Promise<SourceTree> {
    const folder = this.checkouts.get(source.name);
    if (folder) return { tree: folderTree(folder) };
    const { store, tip, failure } = await this.#fetched(repo, branchOf(source));
    if (!tip) throw new Error(failure ?? `The repository has no branch ${branchOf(source)}.`);
    return { tree: store.tree(tip), revision: tip };
  }

  /** The cache may have it though the repository does not answer. */
  async #at(source: Source, repo: string, revision: string): Promise<SourceTree | undefined> {
    const recent = await this.#fetched(repo, branchOf(source));
    const isOlder = recent.tip && !(await recent.store.has(revision));
    const { store } = isOlder ? await this.#fetched(repo, branchOf(source), MAX_COMMITS) : recent;
    return (await store.has(revision)) ? { tree: store.tree(revision), revision } : undefined;
  }

  #fetched(repo: string, branch: string, depth?: number): Promise<FetchedBranch> {
    const id = digest(`${repoIdOf(repo)} ${branch}`);
    return obtain(this.#branches, `${id} ${depth}`, async () => {
      const store = await Store.open(path.join(this.cacheDir, id), this.remoteOf(repo));
      try {
        return { store, tip: await store.fetch(branch, depth) };
      } catch (error) {
        return { store, failure: scrubUrls(messageOf(error)) };
      } finally {
        await store.close();
      }
    });
  }
}
