import fs from 'node:fs';
import { type Command, Option, type OptionValues } from 'commander';
import { digest } from '../api/object.ts';
import { MAX_COMMITS } from '../git/history.ts';
import { parseLocation } from '../git/location.ts';
import type { RemoteOptions } from '../git/remote.ts';
import { sourceRemotes } from '../git/source-credentials.ts';
import { Store } from '../git/store.ts';
import { userCache } from '../lib/cache-home.ts';
import type { MainRepository } from '../preview/compare-source.ts';
import type { LiveState } from '../preview/comparison.ts';
import {
  DEFAULT_STATUS_BRANCH,
  liveFileState,
  liveStateOf,
  type ReadingOptions,
  readStatusBranch,
  Workspace,
} from './load.ts';
import { isBare } from './status-clone.ts';

export type RootFlags = {
  root?: string;
  source?: string;
  rootBranch?: string;
  rootPath?: string;
};

/** For a command that is run in a source's own repository. */
export function addRootOptions<Args extends unknown[], Flags extends OptionValues>(command: Command<Args, Flags>) {
  command
    .option('--root <url|path>', "in a source's own repository: the main one, or the fleet's folder in a clone of it")
    .option('--source <name>', "with --root: this repository's source in berth.yaml")
    .addOption(
      new Option('--root-branch <name>', 'with --root URL: the branch that the daemon follows (default: main)'),
    )
    .addOption(new Option('--root-path <folder>', "with --root URL: the fleet's folder (default: the top)"))
    .hook('preAction', () => {
      const { root, source, rootBranch, rootPath } = command.opts() as RootFlags;
      const stray = Object.entries({ source, 'root-branch': rootBranch, 'root-path': rootPath }).find(([, is]) => is);
      if (root === undefined && stray) throw new Error(`--${stray[0]} needs --root, which names the main repository.`);
      if (root !== undefined && !source)
        throw new Error('--root needs --source, the name that berth.yaml has for this.');
    });
  return command as Command<Args, Flags & RootFlags>;
}

/** Its token comes only from --source-credentials, since the job's own is for the repository that it runs in. */
export async function openMainRepository(root: string, flags: RootFlags & ReadingOptions): Promise<MainRepository> {
  const { rootBranch, rootPath, live, statusBranch = DEFAULT_STATUS_BRANCH } = flags;
  if (fs.existsSync(root) && !isBare(root)) {
    if (rootBranch ?? rootPath) throw new Error(`${root} is a folder, so leave out --root-branch and --root-path.`);
    const workspace = await Workspace.open(root, { ...flags, plugin: undefined });
    const { tree, folder } = await workspace.current();
    return { history: workspace.checkout, newest: tree, folder, state: await workspace.liveState() };
  }
  const remote = (await sourceRemotes({ file: flags.sourceCredentials }))(root);
  const main = await fetchMainRepository(userCache('sources', digest(parseLocation(root).display)), remote, {
    branch: rootBranch ?? 'main',
    folder: rootPath ?? '.',
    statusBranch: live === undefined ? statusBranch : undefined,
  });
  return live ? { ...main, state: await liveFileState(live) } : main;
}

export async function fetchMainRepository(
  cacheDir: string,
  remote: RemoteOptions,
  { branch, folder, statusBranch }: { branch: string; folder: string; statusBranch?: string },
): Promise<MainRepository> {
  const store = await Store.open(cacheDir, remote);
  try {
    // The report comes first, so that the branch has every commit that it names.
    const state = statusBranch ? await fetchLiveState(store, statusBranch) : undefined;
    const tip = await store.fetch(branch);
    if (!tip) throw new Error(`The main repository has no branch ${branch}.`);
    await fetchCommitsInForce(store, branch, state);
    return { history: store, newest: store.tree(tip), folder, state };
  } finally {
    await store.close();
  }
}

export async function fetchLiveState(store: Store, branch: string): Promise<LiveState | undefined> {
  const tip = await store.fetch(branch);
  if (!tip) return undefined;
  return liveStateOf(await readStatusBranch(store.tree(tip), branch), branch, (await store.commitTime(tip)) as number);
}

/** A tenant that has been broken for long has its last good commit further back than a fetch goes. */
export async function fetchCommitsInForce(store: Store, branch: string, state: LiveState | undefined): Promise<void> {
  const wanted = state?.status?.sources?.flatMap(({ repo, revision }) => (repo || !revision ? [] : revision)) ?? [];
  const present = await Promise.all([...wanted, state?.status?.revision].map((one) => !one || store.has(one)));
  if (present.includes(false)) await store.fetch(branch, MAX_COMMITS);
}
