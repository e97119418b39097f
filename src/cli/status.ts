import { Command } from 'commander';
import { sourceOf, storedParts } from '../api/parts.ts';
import { hasErrors } from '../api/problem.ts';
import { objectStateOf, placesOf } from '../report/health.ts';
import { byResource } from '../report/outcome.ts';
import { hasFailed } from '../report/rollouts.ts';
import { statusDocument } from '../report/status-document.ts';
import type { Status } from '../report/status-format.ts';
import { fetchStatus } from './fetch-status.ts';
import { DEFAULT_STATUS_BRANCH } from './load.ts';
import { AT_OPTION } from './moment.ts';
import { outputOption, printDocument, printJson } from './output.ts';

const ROWS = 100;

export const command = new Command('status')
  .description("show the daemon's latest report, from the status branch")
  .argument('[path]', 'a clone of the repository; its remote is asked for the latest report', '.')
  .option('--repo <url>', 'ask this repository instead; a token is taken from BERTH_GIT_TOKEN')
  .option('--status-branch <name>', 'the branch that the daemon reports to', DEFAULT_STATUS_BRANCH)
  .option(...AT_OPTION)
  .option('--all', `show every row, not only the first ${ROWS} of each table`)
  .option(
    '--check',
    'also exit 1 when something is unhealthy, not applied or held, a rollout has failed, or a cluster is not ready',
  )
  .addOption(outputOption('text', 'json'))
  .addHelpText(
    'after',
    `
Exits 1 when the report has errors or something is unschedulable, and 2 when it cannot be fetched.

Examples:
  berth status
  berth status --repo git@example.com:platform/fleet.git -o json`,
  );

command.action(async (folder, { repo, statusBranch, at, output, all, check }) => {
  const { status, live, time, stale, age } = await fetchStatus(folder, { repo, statusBranch, at });
  if (output === 'json') {
    const bindings = live.bindings.flatMap(storedParts).map((binding) => {
      const { state, detail } = objectStateOf(binding);
      const copies = binding.status?.aggregatedStatus ?? [];
      return {
        resource: binding.spec.resource,
        source: sourceOf(binding),
        state,
        message: detail,
        clusters: placesOf(binding),
        copies,
      };
    });
    printJson({ ...status, changedAt: new Date(time).toISOString(), bindings: bindings.sort(byResource) });
  } else {
    printDocument([...statusDocument(status, live.bindings, all ? Infinity : ROWS), age]);
  }
  if (stale) process.exitCode = 2;
  else if (hasErrors(status.problems) || status.counts.unschedulable || (check && needsAttention(status)))
    process.exitCode = 1;
});

function needsAttention({ counts, holds, clusters, rollouts = [], sources = [] }: Status): boolean {
  return (
    Boolean(counts.unhealthy || counts.notApplied || holds.length) ||
    rollouts.some(hasFailed) ||
    sources.some(({ state }) => state === 'unread') ||
    clusters.some(({ ready }) => ready === false)
  );
}
