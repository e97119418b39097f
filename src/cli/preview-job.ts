import path from 'node:path';
import { Store } from '../git/store.ts';
import { compareMerge, previewOf } from '../preview/compare.ts';
import type { LiveState } from '../preview/comparison.ts';
import { fetchMerge } from '../preview/fetch.ts';
import type { Preview, PreviewJob } from '../preview/types.ts';
import { WholeReader } from '../source/whole.ts';
import { liveStateOf, loadPlugins, readStatusBranch } from './load.ts';

/** Previews a pull request straight from its remote, with no checkout. */
export async function runPreviewJob(job: PreviewJob): Promise<Preview> {
  const plugins = await loadPlugins(job.pluginFiles);
  const token = async () => job.gitToken;
  const store = await Store.open(job.cacheDir, { url: job.repoUrl, username: job.gitUsername, token });
  try {
    const merge = await fetchMerge(store, job);
    const state = job.statusBranch ? await fetchLiveState(store, job.statusBranch) : undefined;
    // A pull request runs no program, fetches no base and reads nothing outside the repository. Its charts have a
    // cache of their own, so that it cannot crowd out those of the commit in force.
    const reader = new WholeReader({ chartCache: path.join(job.cacheDir, 'charts') });
    const source = { plugins, read: reader.read.bind(reader) };
    const comparison = await compareMerge(merge, source, job.folder, state, { isPullRequest: true });
    return previewOf(comparison, merge, job.commentLimit);
  } finally {
    await store.close();
  }
}

async function fetchLiveState(store: Store, branch: string): Promise<LiveState | undefined> {
  const tip = await store.fetch(branch);
  if (!tip) return undefined;
  return liveStateOf(await readStatusBranch(store.tree(tip), branch), branch, (await store.commitTime(tip)) as number);
}
