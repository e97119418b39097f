import path from 'node:path';
import { digest } from '../api/object.ts';
import type { RemoteOptions } from '../git/remote.ts';
import { sourceRemotes } from '../git/source-credentials.ts';
import { Store } from '../git/store.ts';
import { compareMerge, previewOf, type RepositoryReader } from '../preview/compare.ts';
import { compareSourceMerge, type MainRepository } from '../preview/compare-source.ts';
import { fetchMerge } from '../preview/fetch.ts';
import type { Preview, PreviewJob } from '../preview/types.ts';
import { WholeReader } from '../source/whole.ts';
import { loadPlugins } from './load.ts';
import { fetchCommitsInForce, fetchLiveState, fetchMainRepository } from './main-repository.ts';
import { openSourceTrees } from './source-access.ts';

const FOR_PULL = { isPullRequest: true };

/** Previews a pull request straight from its remote, with no checkout. */
export async function runPreviewJob(job: PreviewJob): Promise<Preview> {
  const remote = remoteOf(job);
  if (job.source) {
    const { name, repo, mainBranch } = job.source;
    const main = await fetchMainRepository(job.cacheDir, remote, { ...job, branch: mainBranch }).catch((cause) => {
      // The reason may name other people's files, and would be posted.
      throw new Error('The main repository, or its status branch, cannot be read.', { cause });
    });
    const own = (await sourceRemotes({ file: job.sourceCredentials, main: remote }))(repo);
    return previewSourcePull(job, own, name, main, await readerFor(job, remote));
  }
  const reader = await readerFor(job, remote);
  const store = await Store.open(job.cacheDir, remote);
  try {
    const merge = await fetchMerge(store, job);
    const state = job.statusBranch ? await fetchLiveState(store, job.statusBranch) : undefined;
    if (state?.status?.sources) await fetchCommitsInForce(store, job.base, state);
    return previewOf(await compareMerge(merge, reader, job.folder, state, FOR_PULL), merge, job.commentLimit);
  } finally {
    await store.close();
  }
}

/** The same where `repoUrl` is the repository of the source `name`. */
export async function runSourcePreviewJob(job: PreviewJob, name: string, main: MainRepository): Promise<Preview> {
  return previewSourcePull(job, remoteOf(job), name, main, await readerFor(job));
}

async function previewSourcePull(
  job: PreviewJob,
  remote: RemoteOptions,
  name: string,
  main: MainRepository,
  reader: RepositoryReader,
): Promise<Preview> {
  const store = await Store.open(path.join(job.cacheDir, 'pulls', digest(remote.url)), remote);
  const merge = await fetchMerge(store, job).finally(() => store.close());
  return previewOf(await compareSourceMerge(merge, name, main, reader, FOR_PULL), merge, job.commentLimit);
}

function remoteOf({ repoUrl, gitUsername, gitToken }: PreviewJob): RemoteOptions {
  return { url: repoUrl, username: gitUsername, token: async () => gitToken };
}

/**
 * A pull request runs no program, fetches no base and reads nothing outside the repository. Its charts have a cache of
 * their own, so that it cannot crowd out those of the commit in force.
 */
async function readerFor(job: PreviewJob, main?: RemoteOptions): Promise<RepositoryReader> {
  const reader = new WholeReader({ chartCache: path.join(job.cacheDir, 'charts') });
  return {
    plugins: await loadPlugins(job.pluginFiles),
    trees: await openSourceTrees(job, { cacheDir: path.join(job.cacheDir, 'sources'), main }),
    read: (tree, options) => reader.read(tree, options),
    readRoot: (tree, options) => reader.root.read(tree, options),
  };
}
