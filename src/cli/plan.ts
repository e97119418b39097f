import { Command, Option } from 'commander';
import { fluxProblems, fluxWarnings } from '../api/flux-problems.ts';
import { SCHEDULER_NAME } from '../api/marks.ts';
import type { Problem } from '../api/problem.ts';
import { keptEncrypted } from '../decide/encrypted.ts';
import { karmadaWarnings } from '../plan/karmada.ts';
import { plan } from '../plan/planner.ts';
import { karmadaRolloutProblems } from '../plan/rollouts/karmada-problems.ts';
import { controlPlaneProblems } from '../plan/sources/control-plane.ts';
import { attributedProblems } from '../report/attribution.ts';
import { estimatedKeys, namedSchedulers } from '../report/estimates.ts';
import { isFailing, problemsOf } from '../report/outcome.ts';
import { type PlanView, planDocument, planJson } from '../report/plan-document.ts';
import { DELIVERY_MODES } from '../report/types.ts';
import type { FlagsOf } from './arguments.ts';
import { addReadingOptions, type Loaded, load, planUnder, Workspace } from './load.ts';
import { documentText, listsJson, outputOption } from './output.ts';

const FORMATS = {
  table: (view: PlanView) => documentText(planDocument(view)),
  json: (view: PlanView) => listsJson(planJson(view)),
  html: async (view: PlanView) => (await import('../web/html.ts')).planPage(view),
};

export const command = new Command('plan')
  .description('show where everything goes')
  .argument('[path]', 'a folder, in a Git repository or not', '.')
  .addOption(outputOption('table', 'json', 'html'))
  .addOption(new Option('--watch', 'draw again whenever a file is saved').conflicts('ref'))
  .option('--skipped', 'list the files that were not read, and why')
  .addOption(
    new Option('--deliver <mode>', 'also report what that delivery, or Karmada, would refuse').choices(DELIVERY_MODES),
  )
  .addHelpText(
    'after',
    `
Exits 1 when the repository has errors or something is unschedulable. The plan is printed all the same.

Examples:
  berth plan example-repo
  berth plan --ref origin/main -o json
  berth plan -o html > fleet.html`,
  );

addReadingOptions(command).action(async (folder, options) => {
  if (options.watch && options.output === 'html') throw new Error('--watch works with -o table and -o json.');
  if (!options.watch) {
    const { text, failing } = await draw(await load(folder, options), options);
    process.stdout.write(text);
    if (failing) process.exitCode = 1;
    return;
  }
  const workspace = await Workspace.open(folder, { ...options, sops: 'try' });
  const { redrawOnChange } = await import('./watch.ts');
  await redrawOnChange(
    [await workspace.root(), ...workspace.trees.checkouts.values(), ...(options.live ? [options.live] : [])],
    async () => {
      const loaded = await workspace.load();
      return { text: (await draw(loaded, options)).text, remark: loaded.state?.remark };
    },
  );
});

async function draw(loaded: Loaded, options: FlagsOf<typeof command>): Promise<{ text: string; failing: boolean }> {
  const { repository, snapshot, redactor, state } = loaded;
  const mode = options.deliver ?? state?.mode;
  const planned = planUnder(mode, snapshot);
  const forKarmada = mode === 'karmada' || namedSchedulers(repository).size > 0;
  const problems = problemsOf(
    redactor,
    repository.problems,
    attributedProblems(repository, planned.problems),
    forKarmada ? karmadaWarnings(repository.objects) : [],
    mode === 'git' && repository.encrypted?.length ? problemsForFlux(await loaded.withoutKey()) : [],
    mode === 'karmada' ? karmadaRolloutProblems(repository) : [],
    mode === 'karmada' ? controlPlaneProblems(repository, state?.schedulerName ?? SCHEDULER_NAME) : [],
  );
  const estimated = estimatedKeys({ ...state, mode }, repository, planned, snapshot.live);
  const skipped = options.skipped ? repository.skipped : undefined;
  const view = { plan: planned, problems, redactor, estimated, skipped };
  return { text: await FORMATS[options.output](view), failing: isFailing(problems, planned) };
}

/** What could not stay encrypted. As in the daemon, overrides count only once the commit itself passes. */
function problemsForFlux({ repository, snapshot }: Loaded): Problem[] {
  const refusals = fluxProblems(repository);
  return [...(refusals.length > 0 ? refusals : keptEncrypted(plan(snapshot)).problems), ...fluxWarnings(repository)];
}
