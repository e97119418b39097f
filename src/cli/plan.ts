import { type Command, Option } from 'commander';
import { karmadaWarnings } from '../plan/karmada.ts';
import { plan } from '../plan/planner.ts';
import { estimatedKeys, namedSchedulers } from '../report/estimates.ts';
import { isFailing, problemsOf } from '../report/outcome.ts';
import { planDocument, planJson } from '../report/plan-document.ts';
import type { DeliveryMode } from '../report/types.ts';
import { addSourceOptions, type Loaded, Source, type SourceOptions } from './load.ts';
import { outputOption, printDocument, printJson } from './output.ts';

interface PlanOptions extends SourceOptions {
  output: 'table' | 'json' | 'html';
  watch?: boolean;
  skipped?: boolean;
  deliver?: DeliveryMode;
}

export function register(program: Command): void {
  const command = program
    .command('plan')
    .description('Show where everything goes')
    .argument('[path]', 'a folder, in a Git repository or not', '.')
    .addOption(outputOption('table', 'json', 'html'))
    .addOption(new Option('--watch', 'draw again whenever a file is saved').conflicts('ref'))
    .option('--skipped', 'list the files that were not read, and why')
    .addOption(
      new Option('--deliver <mode>', "with karmada, warn of what Karmada's webhook would refuse").choices([
        'direct',
        'git',
        'karmada',
      ]),
    );
  addSourceOptions(command)
    .addHelpText(
      'after',
      `
Exits 1 when the repository has errors or something is unschedulable. The plan is printed all the same.

Examples:
  berth plan example-repo
  berth plan --ref origin/main -o json
  berth plan -o html > fleet.html`,
    )
    .action(run);
}

async function run(folder: string, options: PlanOptions): Promise<void> {
  if (options.watch && options.output === 'html') throw new Error('--watch works with -o table and -o json.');
  const source = await Source.open(folder, options);
  if (!options.watch) {
    if (await show(await source.load(), options)) process.exitCode = 1;
    return;
  }
  const { redrawOnChange } = await import('./watch.ts');
  await redrawOnChange([await source.root(), ...(options.live ? [options.live] : [])], async () => {
    console.clear();
    await show(await source.load(), options);
  });
}

/** Gives whether the plan fails. */
async function show({ repository, snapshot, redactor, state }: Loaded, options: PlanOptions): Promise<boolean> {
  const planned = plan(snapshot);
  const mode = options.deliver ?? state?.mode;
  const forKarmada = mode === 'karmada' || namedSchedulers(repository).size > 0;
  const problems = problemsOf(
    redactor,
    repository.problems,
    planned.problems,
    forKarmada ? karmadaWarnings(repository.objects) : [],
  );
  const estimated = estimatedKeys({ ...state, mode }, repository, planned, snapshot.live);
  const skipped = options.skipped ? repository.skipped : undefined;
  const view = { plan: planned, problems, redactor, estimated, skipped };
  if (options.output === 'json') printJson(planJson(view));
  else if (options.output === 'html') process.stdout.write((await import('../report/page/page.ts')).planPage(view));
  else printDocument(planDocument(view));
  return isFailing(problems, planned);
}
