import { Command, InvalidArgumentError } from 'commander';
import { commitApproval, pushBranch } from '../git/approve.ts';
import { openCheckout } from '../git/checkout.ts';
import { APPROVAL_ID } from '../git/history.ts';
import { scrubUrls } from '../lib/redact.ts';
import { shortRevision } from '../report/words.ts';

export const command = new Command('approve')
  .description('release a hold, by an empty commit with a Berth-Approve trailer')
  .argument('<id>', "the hold's id, from berth status, the logs or a preview", parseId)
  .argument('[path]', 'a folder of your clone', '.')
  .option('--push', 'push the current branch afterwards')
  .addHelpText(
    'after',
    `
Staged and unstaged changes are left as they are. The id releases exactly the set that it was shown for.

Example:
  berth approve 3f9c01ab --push`,
  )
  .action(async (id, path, { push }) => {
    const checkout = await openCheckout(path);
    if (!checkout) throw new Error(`${path} is not in a Git repository. Run this in a clone of the fleet's.`);
    const { branch, commit } = await commitApproval(checkout.root, id);
    const next = push
      ? `Pushed to ${scrubUrls(await pushBranch(checkout.root, branch))}.`
      : 'Push it to release the hold.';
    process.stdout.write(`Approved ${id} in commit ${shortRevision(commit)} on ${branch}. ${next}\n`);
  });

function parseId(text: string): string {
  const id = text.trim().toLowerCase();
  if (!APPROVAL_ID.test(id)) throw new InvalidArgumentError('An id is 8 hexadecimal digits, such as 3f9c01ab.');
  return id;
}
