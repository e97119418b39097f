import type { Command } from 'commander';
import { compare } from '../preview/comparison.ts';
import { diffDocument, hasChanges } from '../report/diff-document.ts';
import { diffMarkdown } from '../report/diff-markdown.ts';
import { addSourceOptions, Source, type SourceOptions } from './load.ts';
import { outputOption, printDocument, printJson, tell } from './output.ts';

interface DiffOptions extends SourceOptions {
  base: string;
  head?: string;
  output: 'text' | 'markdown' | 'json';
  exitCode?: boolean;
}

export function register(program: Command): void {
  const command = program
    .command('diff')
    .description('show what merging would change')
    .argument('[path]', 'a folder in a Git repository', '.')
    .requiredOption('--base <ref>', 'the branch to merge into')
    .option('--head <ref>', 'what to merge (default: the working tree)')
    .addOption(outputOption('text', 'markdown', 'json'))
    .option('--exit-code', 'also exit 1 when there are changes');
  addSourceOptions(command, { ref: false })
    .addHelpText(
      'after',
      `
Exits 1 when the merged repository has errors or conflicts, or something in it is unschedulable.

Examples:
  berth diff --base origin/main
  berth diff --base main --head my-branch -o markdown`,
    )
    .action(run);
}

async function run(folder: string, options: DiffOptions): Promise<void> {
  const source = await Source.open(folder, options);
  const checkout = source.checkoutFor('berth diff');
  const baseCommit = await checkout.resolve(options.base);
  const headCommit = await checkout.resolve(options.head ?? 'HEAD');
  const { tree, conflicts } = await checkout.mergedTree(options.base, options.head);
  const state = await source.liveState();
  if (state?.remark && options.output !== 'text') tell(state.remark);
  const base = await source.read(checkout.tree(baseCommit));
  const comparison = compare({
    base,
    merged: await source.read(tree, checkout.folder, base),
    conflicts,
    live: state?.live,
    state: state?.state,
    liveOrigin: state?.origin,
    mode: state?.mode,
    schedulerName: state?.schedulerName,
    now: Date.now(),
    plugins: source.plugins,
    approvals: await checkout.approvals(headCommit, baseCommit),
  });
  if (options.output === 'json') printJson(comparison);
  else if (options.output === 'markdown') process.stdout.write(diffMarkdown(comparison));
  else printDocument(diffDocument(comparison));
  const failing = comparison.summary.errors > 0 || comparison.unschedulable.length > 0;
  if (failing || (options.exitCode && hasChanges(comparison))) process.exitCode = 1;
}
