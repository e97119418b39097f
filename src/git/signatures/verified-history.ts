import { ancestry, MAX_COMMITS } from '../history.ts';
import type { GitCommit, Objects } from '../objects.ts';
import type { TrustedSigners } from './trusted-signers.ts';
import type { Distrust } from './types.ts';

/** True of every message with a trailer of Berth's, however it is written. */
const MAY_HAVE_TRAILER = /Berth-[a-z]+:/i;

/** Told of each new commit whose trailers do not count. */
export type OnIgnored = (revision: string, distrust: Distrust) => void;

/** The same history, in which a commit that does not verify has no trailers. What `since` contains is not new. */
export async function verifiedHistory(
  objects: Objects,
  signers: TrustedSigners,
  since: string | undefined,
  onIgnored?: OnIgnored,
): Promise<Objects> {
  const old = since && onIgnored ? await ancestry(objects, [since], { limit: MAX_COMMITS }) : undefined;
  const judged = new Map<string, GitCommit>();
  const judge = async (oid: string, commit: GitCommit) => {
    const distrust = await signers.distrustOf(await objects.read(oid));
    if (distrust && !old?.has(oid)) onIgnored?.(oid, distrust);
    judged.set(oid, distrust ? { ...commit, message: '' } : commit);
    return judged.get(oid);
  };
  return {
    read: (oid) => objects.read(oid),
    commit: async (oid) => {
      const commit = await objects.commit(oid);
      return commit && MAY_HAVE_TRAILER.test(commit.message) ? (judged.get(oid) ?? judge(oid, commit)) : commit;
    },
  };
}
