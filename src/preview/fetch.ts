import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_COMMITS } from '../git/history.ts';
import { type Merge, merge } from '../git/merge.ts';
import type { Store } from '../git/store.ts';
import type { PreviewJob } from './types.ts';

/** A forge may announce a push before it has moved the pull request's ref. */
const WAITS_FOR_REF_MS = [250, 500, 1000, 2000, 4000];

/** Fetches a pull request and its base, with enough history to merge them. */
export async function fetchMerge(store: Store, job: Pick<PreviewJob, 'base' | 'headRef' | 'head'>): Promise<Merge> {
  const tipOf = async (name: string, depth?: number) => {
    const tip = await store.fetch(name, depth);
    if (!tip) throw new Error(`The repository has no ${name}.`);
    return tip;
  };
  // The base goes first, so that the head is fetched as a change to it.
  await tipOf(job.base);
  for (const wait of WAITS_FOR_REF_MS) {
    const tip = await store.fetch(job.headRef);
    if (tip && (await store.mergeBase(tip, job.head)) === job.head) break;
    await sleep(wait);
  }
  for (const depth of [undefined, MAX_COMMITS]) {
    const [base, head] = [await tipOf(job.base, depth), await tipOf(job.headRef, depth)];
    const ancestor = await store.mergeBase(base, head);
    if (ancestor) return merge(store, { ancestor, base, head });
  }
  throw new Error(`It shares no commit with the last ${MAX_COMMITS} of ${job.base}. Rebase it.`);
}
