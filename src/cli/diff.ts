import { Command } from 'commander';
import { hasErrors } from '../api/problem.ts';
import { compareMerge } from '../preview/compare.ts';
import { compareSourceMerge } from '../preview/compare-source.ts';
import { diffDocument, diffMarkdown, hasChanges } from '../report/diff-document.ts';
import { addReadingOptions, Workspace } from './load.ts';
import { addRootOptions, openMainRepository } from './main-repository.ts';
import { outputOption, printDocument, printJson, tell } from './output.ts';

export const command = new Command('diff')
  .description('show what merging would change')
  .argument('[path]', 'a folder in a Git repository', '.')
  .requiredOption('--base <ref>', 'the branch to merge into')
  .option('--head <ref>', 'what to merge (default: the working tree)')
  .addOption(outputOption('text', 'markdown', 'json'))
  .option('--exit-code', 'also exit 1 when there are changes')
  .addHelpText(
    'after',
    `
Exits 1 when the merged repository has errors or conflicts, or something in it is unschedulable.

Examples:
  berth diff --base origin/main
  berth diff --base main --head my-branch -o markdown
  berth diff --base origin/main --root ../fleet --source shop`,
  );

addReadingOptions(addRootOptions(command), { ref: false }).action(async (folder, options) => {
  const workspace = await Workspace.open(folder, options);
  const checkout = workspace.checkoutFor('berth diff');
  const merge = await checkout.mergedTree(options.base, options.head);
  const { root, source = '' } = options;
  const main = root === undefined ? undefined : await openMainRepository(root, options);
  const state = main ? main.state : await workspace.liveState();
  if (state?.remark && options.output !== 'text') tell(state.remark);
  const approvals = await checkout.approvals(merge.commits.head, merge.commits.base);
  const comparison = main
    ? await compareSourceMerge({ ...merge, approvals }, source, main, workspace)
    : await compareMerge({ ...merge, approvals }, workspace, checkout.folder, state);
  if (options.output === 'json') printJson(comparison);
  else if (options.output === 'markdown') process.stdout.write(diffMarkdown(comparison));
  else printDocument(diffDocument(comparison));
  const failing = hasErrors(comparison.problems) || comparison.unschedulable.length > 0;
  if (failing || (options.exitCode && hasChanges(comparison))) process.exitCode = 1;
});
