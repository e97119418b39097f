import { existsSync } from 'node:fs';
import { Command } from 'commander';
import { quoted } from '../api/fault.ts';
import { type Directive, ROLLOUT_VERBS } from '../api/rollout.ts';
import { rolloutName } from '../api/rollout-record.ts';
import { DIRECTIVE_TRAILERS, parseRolloutName } from '../git/trailers.ts';
import { paragraph } from '../report/document.ts';
import { hasFailed, rolloutBlocks } from '../report/rollouts.ts';
import { fetchStatus } from './fetch-status.ts';
import { adviceOn, isNamedBy, type NamedRollout, requireRollout } from './known-rollouts.ts';
import { DEFAULT_STATUS_BRANCH } from './load.ts';
import { outputOption, printDocument, printJson } from './output.ts';
import { addSourceAccessOptions } from './source-access.ts';
import { cloneAt, commitTrailer } from './trailer.ts';

const NAME_HELP = 'NAMESPACE/POLICY, or NAMESPACE/POLICY@SOURCE';
const SOURCE_HELP = "only this source's rollout (default: every source's)";

/** Each finishes a sentence that starts "Berth will". */
const EFFECTS: Record<Directive['verb'], string> = {
  retry: 'start a halted or rolled-back version again from the first stage',
  abort: 'take a version in flight, or a halted one, back to the last complete version',
  expedite: 'skip soaks and freezes for this version, but not health, checks or approvals',
};

export const command = new Command('rollout').description('show, retry, abort or expedite a staged rollout');

command
  .command('status')
  .description('show how rollouts stand, from the status branch')
  .argument('[name]', `written ${NAME_HELP} (default: all)`)
  .argument('[path]', 'a clone of the repository; its remote is asked for the latest report (default: ".")')
  .option('--source <name>', SOURCE_HELP)
  .option(
    '--repo <url>',
    "ask this repository instead, as in a source's own clone; a token is taken from BERTH_GIT_TOKEN",
  )
  .option('--status-branch <name>', 'the branch that the daemon reports to', DEFAULT_STATUS_BRANCH)
  .addOption(outputOption('text', 'json'))
  .addHelpText(
    'after',
    `
Exits 1 when one that is shown is halted or rolled back, and 2 when the report cannot be fetched.

Examples:
  berth rollout status ./fleet
  berth rollout status shop/careful -o json`,
  )
  .action(async (first, second, options) => {
    const isPath = first !== undefined && second === undefined && !parseRolloutName(first) && existsSync(first);
    const [name, folder = '.'] = isPath ? [undefined, first] : [first, second];
    const named = name === undefined ? undefined : rolloutNamed(name, options.source);
    const { status, time, stale, age } = await fetchStatus(folder, options);
    const { rollouts: all = [], revision } = status;
    const rollouts = all.filter((one) => isNamedBy(named ?? { ...one, source: options.source }, one));
    if (named && rollouts.length === 0) {
      throw new Error(`The report has no rollout ${rolloutName(named)}.${adviceOn(named, all)}`);
    }
    const none = paragraph(`There are no rollouts${options.source ? ` in the source ${options.source}` : ''}.`);
    if (options.output === 'json') printJson({ revision, changedAt: new Date(time).toISOString(), rollouts });
    else printDocument([...(rollouts.length > 0 ? rolloutBlocks(rollouts, Infinity) : [none]), age]);
    if (stale) process.exitCode = 2;
    else if (rollouts.some(hasFailed)) process.exitCode = 1;
  });

for (const verb of ROLLOUT_VERBS) {
  const trailer = DIRECTIVE_TRAILERS[verb];
  const asking = command
    .command(verb)
    .description(EFFECTS[verb])
    .argument('<name>', `written ${NAME_HELP}`)
    .argument('[path]', "the fleet's folder in your clone, or a clone of its source's repository", '.')
    .option('--source <name>', SOURCE_HELP)
    .option('--push', 'push the current branch afterwards')
    .addHelpText(
      'after',
      `
Makes an empty commit with a ${trailer} trailer, which counts once. Staged and unstaged changes are left as they are.

Example:
  berth rollout ${verb} shop/careful --push`,
    );
  addSourceAccessOptions(asking).action(async (text, folder, { source, push, ...access }) => {
    const named = rolloutNamed(text, source);
    const checkout = await cloneAt(folder);
    await requireRollout(named, folder, checkout, access);
    const name = rolloutName(named);
    const message = `${trailer.replace('Berth-', '')} the rollout ${name}\n\n${trailer}: ${name}`;
    const { place, pushed } = await commitTrailer(checkout, message, push);
    process.stdout.write(
      `Asked to ${verb} ${name} in ${place}. ${pushed ?? 'Push it.'}\n` +
        `Once that commit is in force, Berth will ${EFFECTS[verb]}.\n`,
    );
  });
}

function rolloutNamed(text: string, source: string | undefined): NamedRollout {
  const named = parseRolloutName(text);
  if (!named) throw new Error(`${quoted(text)} is not a rollout. Write NAMESPACE/POLICY, as in shop/careful.`);
  if (source === undefined) return named;
  if (named.source && named.source !== source) throw new Error(`${text} and --source name different sources.`);
  const whole = parseRolloutName(rolloutName({ ...named, source }));
  if (!whole) throw new Error(`--source cannot be ${quoted(source)}. Give a source's name from berth.yaml.`);
  return whole;
}
