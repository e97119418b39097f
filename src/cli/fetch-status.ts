import { timestamp } from '../api/object.ts';
import type { Live } from '../api/repository.ts';
import { Store } from '../git/store.ts';
import { type Block, code, note } from '../report/document.ts';
import { STATUS_FILE, type Status } from '../report/status-format.ts';
import { duration } from '../report/words.ts';
import { withScratch } from '../source/build/tool.ts';
import type { Tree } from '../source/tree.ts';
import { readStatusBranch } from './load.ts';
import { findMoment } from './moment.ts';
import { isBare, noStatusBranch, StatusClone } from './status-clone.ts';

interface StatusTip {
  readonly commit: string;
  readonly tree: Tree;
  readonly time: number;
  /** Now, or the time that `--at` stands for. */
  readonly askedAt: number;
  /** The remote did not answer, so this is what was fetched last. */
  readonly stale?: boolean;
}

/** The daemon's latest report, or the one `at` some moment, from a clone's remote, a bare repository or `repo`. */
export async function fetchStatus(
  folder: string,
  { repo, statusBranch, at }: { repo?: string; statusBranch: string; at?: string },
): Promise<Omit<StatusTip, 'tree'> & { status: Status; live: Live; age: Block }> {
  const url = repo ?? (isBare(folder) ? folder : undefined);
  if (at !== undefined && url !== undefined && !isBare(url))
    throw new Error("--at reads the branch's history, so it needs a clone in place of --repo.");
  const isCloned = url === undefined || at !== undefined;
  const tip = await (isCloned ? fromClone(url ?? folder, statusBranch, at) : fromRepository(url, statusBranch));
  if (!tip)
    throw noStatusBranch(statusBranch, url ? '' : " In a source's own repository, name the main one with --repo.");
  const { tree, ...found } = tip;
  const { status, live } = await readStatusBranch(tree, statusBranch);
  if (!status) {
    const what =
      at === undefined ? `has no ${STATUS_FILE}: Berth has not` : `had no ${STATUS_FILE} then: Berth had not`;
    throw new Error(`The branch ${statusBranch} ${what} reported to it.`);
  }
  const when =
    at === undefined ? `last changed ${duration(Date.now() - tip.time)} ago` : `as it was from ${timestamp(tip.time)}`;
  return { ...found, status, live, age: note('From ', code(statusBranch), `, ${when}.`) };
}

async function fromClone(folder: string, branch: string, at: string | undefined): Promise<StatusTip | undefined> {
  const clone = await StatusClone.open(folder, at === undefined ? 'Name one, or pass --repo.' : undefined);
  const { checkout } = clone;
  const latest = await clone.latest(branch);
  if (!latest) return undefined;
  const moment = at === undefined ? undefined : await findMoment(checkout, latest.tip, at);
  const commit = moment?.commit.oid ?? latest.tip;
  const time = await checkout.commitTime(commit);
  return { commit, tree: checkout.tree(commit), time, askedAt: moment?.time ?? Date.now(), stale: latest.stale };
}

function fromRepository(url: string, branch: string): Promise<StatusTip | undefined> {
  return withScratch(async (cache) => {
    const store = await Store.open(cache, { url, token: async () => process.env.BERTH_GIT_TOKEN });
    const commit = await store.fetch(branch, 1).finally(() => store.close());
    if (!commit) return undefined;
    return { commit, tree: store.tree(commit), time: (await store.commitTime(commit)) ?? 0, askedAt: Date.now() };
  });
}
