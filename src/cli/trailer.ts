import { existsSync } from 'node:fs';
import { type Checkout, openCheckout } from '../git/checkout.ts';
import { commitEmpty, pushBranch } from '../git/empty-commit.ts';
import { scrubUrls } from '../lib/redact.ts';
import { shortRevision } from '../report/words.ts';

export async function cloneAt(path: string): Promise<Checkout> {
  if (!existsSync(path)) throw new Error(`${path} does not exist.`);
  const checkout = await openCheckout(path);
  if (!checkout)
    throw new Error(`${path} is not in a Git repository. Run this in a clone of the fleet's, or of a source's.`);
  return checkout;
}

/** Tells the daemon something by an empty commit. Gives words for where that is, and for where it went. */
export async function commitTrailer(
  { root }: Checkout,
  message: string,
  push = false,
): Promise<{ place: string; pushed?: string }> {
  const { branch, commit } = await commitEmpty(root, message);
  const place = `commit ${shortRevision(commit)} on ${branch}`;
  return push ? { place, pushed: `Pushed to ${scrubUrls(await pushBranch(root, branch))}.` } : { place };
}
