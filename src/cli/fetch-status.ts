import { existsSync } from 'node:fs';
import path from 'node:path';
import { messageOf } from '../api/problem.ts';
import type { Live } from '../api/repository.ts';
import { askGit, runGit } from '../git/command.ts';
import { refOf } from '../git/location.ts';
import { Store } from '../git/store.ts';
import { scrubUrls } from '../lib/redact.ts';
import { type Block, code, note } from '../report/document.ts';
import { STATUS_FILE, type Status } from '../report/status-format.ts';
import { duration } from '../report/words.ts';
import { withScratch } from '../source/build/tool.ts';
import type { Tree } from '../source/tree.ts';
import { checkoutOf, readStatusBranch } from './load.ts';
import { tell } from './output.ts';

interface StatusTip {
  readonly tree: Tree;
  readonly time: number;
  /** The remote did not answer, so this is what was fetched last. */
  readonly stale?: boolean;
}

/** The daemon's latest report, from a clone's remote, a bare repository or `repo`. */
export async function fetchStatus(
  folder: string,
  { repo, statusBranch }: { repo?: string; statusBranch: string },
): Promise<Omit<StatusTip, 'tree'> & { status: Status; live: Live; age: Block }> {
  const url = repo ?? (isBare(folder) ? folder : undefined);
  const tip = await (url === undefined ? fromCheckout(folder, statusBranch) : fromRepository(url, statusBranch));
  if (!tip)
    throw new Error(
      `There is no branch ${statusBranch}. The daemon (berth run) writes it after its first pass.${url ? '' : " In a source's own repository, name the main one with --repo."}`,
    );
  const { tree, time, stale } = tip;
  const { status, live } = await readStatusBranch(tree, statusBranch);
  if (!status) throw new Error(`The branch ${statusBranch} has no ${STATUS_FILE}: Berth has not reported to it.`);
  const age = note('From ', code(statusBranch), `, last changed ${duration(Date.now() - time)} ago.`);
  return { status, live, time, stale, age };
}

export function isBare(folder: string): boolean {
  return ['HEAD', 'objects', 'refs'].every((name) => existsSync(path.join(folder, name)));
}

/** Git itself fetches here, so that the user's own credentials serve, and `plan` and `diff` see the new state too. */
async function fromCheckout(folder: string, branch: string): Promise<StatusTip | undefined> {
  const checkout = await checkoutOf(folder);
  if (!checkout) throw new Error(`${path.resolve(folder)} is not in a clone. Name one, or pass --repo.`);
  const remotes = (await runGit(checkout.root, ['remote'])).split('\n');
  const remote = remotes.includes('origin') ? 'origin' : remotes[0];
  const ref = refOf(branch);
  let failure: string | undefined;
  try {
    if (remote && (await askGit(checkout.root, ['ls-remote', '--', remote, ref]))) {
      const refspec = `+${ref}:refs/remotes/${remote}/${branch}`;
      await runGit(checkout.root, ['fetch', '--quiet', '--no-tags', '--no-write-fetch-head', '--', remote, refspec]);
    }
  } catch (error) {
    failure = `Cannot fetch ${branch} from ${remote}: ${scrubUrls(messageOf(error)).split('\n')[0]}`;
  }
  const tip = await checkout.branchTip(branch);
  if (failure && !tip) throw new Error(failure);
  if (failure) tell(`${failure} This is the report as it was last fetched.`);
  return tip ? { tree: checkout.tree(tip), time: await checkout.commitTime(tip), stale: !!failure } : undefined;
}

function fromRepository(url: string, branch: string): Promise<StatusTip | undefined> {
  return withScratch(async (cache) => {
    const store = await Store.open(cache, { url, token: async () => process.env.BERTH_GIT_TOKEN });
    const tip = await store.fetch(branch, 1).finally(() => store.close());
    return tip ? { tree: store.tree(tip), time: (await store.commitTime(tip)) ?? 0 } : undefined;
  });
}
