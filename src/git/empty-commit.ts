import { messageOf } from '../api/problem.ts';
import { askGit, runGit } from './command.ts';

/** Makes a commit that changes no file, with the user's own identity, hooks and signature. */
export async function commitEmpty(root: string, message: string): Promise<{ branch: string; commit: string }> {
  const ref = await askGit(root, ['symbolic-ref', '--quiet', 'HEAD']);
  if (!ref)
    throw new Error('HEAD is detached. Switch to the branch that Berth follows, or to one that will be merged.');
  // --only with no paths leaves whatever is staged out of the commit.
  await runGit(root, ['commit', '--quiet', '--allow-empty', '--only', '--message', message]);
  return { branch: ref.replace(/^refs\/heads\//, ''), commit: await runGit(root, ['rev-parse', 'HEAD']) };
}

/** Pushes a branch under its own name. Its upstream may be the base branch, which nobody asked to change. */
export async function pushBranch(root: string, branch: string): Promise<string> {
  const ref = `refs/heads/${branch}`;
  const configured = await runGit(root, ['for-each-ref', '--format=%(push:remotename)', ref]);
  const remote = configured && configured !== '.' ? configured : 'origin';
  try {
    await runGit(root, ['push', '--quiet', '--', remote, `${ref}:${ref}`]);
  } catch (error) {
    throw new Error(`The commit is made, but pushing it failed. Push ${branch} yourself.\n${messageOf(error)}`);
  }
  return remote;
}
