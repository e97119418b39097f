import { setImmediate } from 'node:timers/promises';
import { Command, InvalidArgumentError, Option } from 'commander';
import { decideOn } from '../preview/settled.ts';
import { simulate } from '../preview/simulation.ts';
import { rootErrorsOf } from '../report/attribution.ts';
import { paragraph } from '../report/document.ts';
import { type Loss, lossesBy, OUTAGE_FIELDS } from '../report/losses.ts';
import type { Outage } from '../report/outage.ts';
import { isFailing, problemsOf } from '../report/outcome.ts';
import { unschedulableSection } from '../report/plan-document.ts';
import { problemsSection } from '../report/sections.ts';
import { outageDocument, survivalDocument } from '../report/simulation-document.ts';
import { addReadingOptions, load } from './load.ts';
import { outputOption, printDocument, printJson, withProgress } from './output.ts';

export const command = new Command('simulate')
  .description('show what an outage would do')
  .argument('[path]', 'a folder, in a Git repository or not', '.')
  .option('--lose <field=value...>', `what fails, all at once; the field is ${OUTAGE_FIELDS.join(', ')}`, parseLoss)
  .addOption(
    new Option('--each <field>', 'lose each one in turn, and print a survival table')
      .choices(OUTAGE_FIELDS)
      .conflicts('lose'),
  )
  .addOption(outputOption('text', 'json'))
  .addHelpText(
    'after',
    `
Exits 1 when a workload cannot survive, so that CI can guard it.

Examples:
  berth simulate example-repo --lose cluster=aws-dublin
  berth simulate example-repo --each region`,
  );

function parseLoss(text: string, earlier: Loss[] = []): Loss[] {
  const field = OUTAGE_FIELDS.find((name) => text.startsWith(`${name}=`));
  if (field) return [...earlier, { field, value: text.slice(field.length + 1) }];
  throw new InvalidArgumentError(
    `Write FIELD=VALUE, where FIELD is one of ${OUTAGE_FIELDS.join(', ')}. The path goes before --lose.`,
  );
}

addReadingOptions(command).action(async (folder, options) => {
  const { lose, each, output } = options;
  if (!lose && !each) command.error('error: say what fails, by --lose FIELD=VALUE or --each FIELD');
  const { repository, snapshot, redactor } = await load(folder, options);
  const decision = decideOn(snapshot);
  const baseline = decision.plan;
  const problems = problemsOf(redactor, repository.problems, decision.problems);
  // Broken files may declare the very clusters or workloads in question, so no result would be true.
  if (rootErrorsOf(repository).length > 0) {
    if (output === 'json') printJson({ ...(each ? { field: each, outages: [] } : { lose, changes: [] }), problems });
    else printDocument([...problemsSection('error', problems), paragraph('Mend the errors to simulate an outage.')]);
    process.exitCode = 1;
    return;
  }
  const scenarios = each ? lossesBy(baseline, each).map((loss) => [loss]) : [lose ?? []];
  const outages: Outage[] = [];
  await withProgress('Simulating outages', async (onProgress) => {
    for (const losses of scenarios) {
      onProgress(outages.push(simulate(snapshot, decision, losses, redactor)), scenarios.length);
      await setImmediate();
    }
  });
  if (output === 'json') printJson(each ? { field: each, outages, problems } : { ...outages[0], problems });
  else {
    printDocument([
      ...(each ? survivalDocument(each, outages) : outages.flatMap(outageDocument)),
      ...unschedulableSection('Unschedulable before any outage', baseline, redactor),
      ...problemsSection('error', problems),
    ]);
  }
  if (isFailing(problems, baseline) || outages.some(({ summary }) => summary.cannotSurvive)) process.exitCode = 1;
});
