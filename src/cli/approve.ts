import { Command, InvalidArgumentError } from 'commander';
import { APPROVAL_ID, APPROVAL_TRAILER } from '../git/trailers.ts';
import { cloneAt, commitTrailer } from './trailer.ts';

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
    const message = `Approve hold ${id}\n\n${APPROVAL_TRAILER}: ${id}`;
    const { place, pushed } = await commitTrailer(await cloneAt(path), message, push);
    process.stdout.write(`Approved ${id} in ${place}. ${pushed ?? 'Push it to release the hold.'}\n`);
  });

function parseId(text: string): string {
  const id = text.trim().toLowerCase();
  if (!APPROVAL_ID.test(id)) throw new InvalidArgumentError('An id is 8 hexadecimal digits, such as 3f9c01ab.');
  return id;
}
