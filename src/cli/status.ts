import { existsSync } from 'node:fs';
import path from 'node:path';
import { Command } from 'commander';
import { sourceOf, storedParts } from '../api/parts.ts';
import { hasErrors, messageOf } from '../api/problem.ts';
import { askGit, runGit } from '../git/command.ts';
import { refOf } from '../git/location.ts';
import { Store } from '../git/store.ts';
import { scrubUrls } from '../lib/redact.ts';
import { code, note } from '../report/document.ts';
import { objectStateOf, placesOf } from '../report/health.ts';
import { byResource } from '../report/outcome.ts';
import { hasFailed } from '../report/rollouts.ts';
import { statusDocument } from '../report/status-document.ts';
import { STATUS_FILE, type Status } from '../report/status-format.ts';
import { duration } from '../report/words.ts';
import { withScratch } from '../source/build/tool.ts';
import type { Tree } from '../source/tree.ts';
import { checkoutOf, DEFAULT_STATUS_BRANCH, readStatusBranch } from './load.ts';
import { outputOption, printDocument, printJson, tell } from './output.ts';

interface FetchedBranch {
  readonly tree: Tree;
  readonly time: number;
  /** The remote did not answer, so this is what was fetched last. */
  readonly stale?: boolean;
}

const ROWS = 100;

export const command = new Command('status')
  .description("show the daemon's latest report, from the status branch")
  .argument('[path]', 'a clone of the repository; its remote is asked for the latest report', '.')
  .option('--repo <url>', 'ask this repository instead; a token is taken from BERTH_GIT_TOKEN')
  .option('--status-branch <name>', 'the branch that the daemon reports to', DEFAULT_STATUS_BRANCH)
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

command.action(async (folder, { repo, statusBranch, output, all, check }) => {
  const url = repo ?? (isBare(folder) ? folder : undefined);
  const published = await (url === undefined ? fromCheckout(folder, statusBranch) : fromRepository(url, statusBranch));
  if (!published)
    throw new Error(`There is no branch ${statusBranch}. The daemon (berth run) writes it after its first pass.`);
  const { status, live } = await readStatusBranch(published.tree, statusBranch);
  if (!status) throw new Error(`The branch ${statusBranch} has no ${STATUS_FILE}: Berth has not reported to it.`);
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
    printJson({ ...status, changedAt: new Date(published.time).toISOString(), bindings: bindings.sort(byResource) });
  } else {
    const age = note('From ', code(statusBranch), `, last changed ${duration(Date.now() - published.time)} ago.`);
    printDocument([...statusDocument(status, live.bindings, all ? Infinity : ROWS), age]);
  }
  if (published.stale) process.exitCode = 2;
  else if (hasErrors(status.problems) || status.counts.unschedulable || (check && needsAttention(status)))
    process.exitCode = 1;
});

function needsAttention({ counts, holds, clusters, rollouts = [] }: Status): boolean {
  return (
    Boolean(counts.unhealthy || counts.notApplied || holds.length) ||
    rollouts.some(hasFailed) ||
    clusters.some(({ ready }) => ready === false)
  );
}

function isBare(folder: string): boolean {
  return ['HEAD', 'objects', 'refs'].every((name) => existsSync(path.join(folder, name)));
}

/** Git itself fetches here, so that the user's own credentials serve, and `plan` and `diff` see the new state too. */
async function fromCheckout(folder: string, branch: string): Promise<FetchedBranch | undefined> {
  const checkout = await checkoutOf(folder);
  if (!checkout) throw new Error(`${path.resolve(folder)} is not in a clone. Name one, or pass --repo.`);
  const remotes = (await runGit(checkout.root, ['remote'])).split('\n');
  const remote = remotes.includes('origin') ? 'origin' : remotes[0];
  const ref = refOf(branch);
  let failure: string | undefined;
  try {
    if (remote && (await askGit(checkout.root, ['ls-remote', '--', remote, ref]))) {
      const refspec = `+${ref}:refs/remotes/${remote}/${branch}`;
      await runGit(checkout.root, ['fetch', '--quiet', '--no-tags', '--no-write-fetch-head', '--', remote, refspec]);
    }
  } catch (error) {
    failure = `Cannot fetch ${branch} from ${remote}: ${scrubUrls(messageOf(error)).split('\n')[0]}`;
  }
  const tip = await checkout.branchTip(branch);
  if (failure && !tip) throw new Error(failure);
  if (failure) tell(`${failure} This is the report as it was last fetched.`);
  return tip ? { tree: checkout.tree(tip), time: await checkout.commitTime(tip), stale: !!failure } : undefined;
}

function fromRepository(url: string, branch: string): Promise<FetchedBranch | undefined> {
  return withScratch(async (cache) => {
    const store = await Store.open(cache, { url, token: async () => process.env.BERTH_GIT_TOKEN });
    const tip = await store.fetch(branch, 1).finally(() => store.close());
    return tip ? { tree: store.tree(tip), time: (await store.commitTime(tip)) ?? 0 } : undefined;
  });
}
