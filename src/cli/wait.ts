import { setTimeout as sleep } from 'node:timers/promises';
import { Command, Option } from 'commander';
import yoctoSpinner from 'yocto-spinner';
import { messageOf } from '../api/problem.ts';
import { Store } from '../git/store.ts';
import { sortedSet } from '../lib/collections.ts';
import { scrubUrls } from '../lib/redact.ts';
import { verdictDocument, verdictLine } from '../report/arrival/document.ts';
import { ARRIVING_FILE, parseArriving } from '../report/arrival/format.ts';
import { type ArrivalVerdict, type Awaited, verdictOf, WAIT_GOALS } from '../report/arrival/verdict.ts';
import { printable } from '../report/document.ts';
import { parseStatus, STATUS_FILE } from '../report/status-format.ts';
import { withScratch } from '../source/build/tool.ts';
import type { Tree } from '../source/tree.ts';
import { textAt } from '../state/published.ts';
import { type FlagsOf, parseDuration } from './arguments.ts';
import { CloneLineage } from './lineage.ts';
import { DEFAULT_STATUS_BRANCH } from './load.ts';
import { outputOption, printDocument, printJson, tell } from './output.ts';
import { isFolder, StatusClone } from './status-clone.ts';

const EXIT_STATUS = { arrived: 0, failed: 1, waiting: 3 } as const;
const FIRST_POLL_MS = 500;
const LONGEST_POLL_MS = 5000;

export const command = new Command('wait')
  .description('wait until a commit has arrived on the clusters, by the status branch alone')
  .argument('[commit]', 'a commit, branch or tag; a later commit that contains it counts too (default: HEAD)')
  .argument('[path]', 'a clone of the repository that has the commit (default: ".")')
  .addOption(new Option('--timeout <time>', 'how long to wait').argParser(parseDuration).default(600_000, '10m'))
  .addOption(new Option('--for <state>', 'what to wait for (default: healthy, where it is seen)').choices(WAIT_GOALS))
  .option('--repo <url>', "in a source's own repository: the main one; a token is taken from BERTH_GIT_TOKEN")
  .option('--status-branch <name>', 'the branch that the daemon reports to', DEFAULT_STATUS_BRANCH)
  .addOption(outputOption('text', 'json'))
  .addHelpText(
    'after',
    `
Exits 0 when it has arrived, 1 when it is refused, rolled back, failed or dropped by a force-push, 3 on timeout, and 2
when it cannot ask.

Examples:
  git push && berth wait
  berth wait v1.4.0 --for applied --timeout 2m`,
  );

type WaitFlags = FlagsOf<typeof command>;
/** The tip of the status branch, or nothing while there is none. */
type ReportSource = () => Promise<Tree | undefined>;

command.action(async (first, second, flags) => {
  // A lone argument is the path if it is written as one, which no commit is.
  const isPath = second === undefined && first !== undefined && /^[./]|\/$/.test(first) && isFolder(first);
  const [ref = 'HEAD', folder = '.'] = isPath ? [undefined, first] : [first, second];
  const clone = await StatusClone.open(folder);
  const commit = await clone.checkout.resolve(ref);
  const lineage = new CloneLineage(clone);
  const awaited = { commit, goal: flags.for ?? 'healthy', isElsewhere: !!flags.repo, seenOn: new Set<string>() };
  const follow = (source: ReportSource) => poll(() => look(source, awaited, lineage, flags), commit, flags.timeout);
  const { repo, statusBranch } = flags;
  const verdict = await (repo === undefined
    ? follow(await ofClone(clone, lineage, statusBranch))
    : withScratch(async (cache) => {
        const store = await Store.open(cache, { url: repo, token: async () => process.env.BERTH_GIT_TOKEN });
        const source = () => store.fetch(statusBranch).then((tip) => (tip ? store.tree(tip) : undefined));
        return follow(source).finally(() => store.close());
      }));
  const { outcome, summary, errors = [], objects = [] } = verdict;
  const result = outcome === 'waiting' ? 'timeout' : outcome;
  if (flags.output === 'json')
    printJson({ commit, result, message: verdictLine(commit, { summary }), errors, objects });
  else printDocument(verdictDocument(commit, verdict));
  process.exitCode = EXIT_STATUS[outcome];
});

async function ofClone(clone: StatusClone, lineage: CloneLineage, branch: string): Promise<ReportSource> {
  // Only the tip is needed, but a whole clone must stay whole.
  const isFirst = !(await clone.checkout.branchTip(branch));
  const flags = isFirst && (await lineage.isShallow()) ? ['--depth=1'] : [];
  return async () => {
    const tip = (await clone.fetch([branch], flags)).get(branch);
    return tip ? clone.checkout.tree(tip) : undefined;
  };
}

/** No later report can mend it. */
class UnanswerableError extends Error {}

async function look(
  source: ReportSource,
  awaited: Awaited,
  lineage: CloneLineage,
  flags: WaitFlags,
): Promise<ArrivalVerdict> {
  const tree = await source();
  const text = tree && (await textAt(tree, STATUS_FILE));
  if (!tree || text === undefined) {
    const advice = flags.repo ? '' : ". In a source's own repository, name the main one with --repo";
    return { outcome: 'waiting', summary: `waits for a first report on ${flags.statusBranch}${advice}` };
  }
  const status = parseStatus(text);
  if (flags.for === 'healthy' && !status.observed)
    throw new UnanswerableError('Nothing observes the clusters. Give the daemon --members, or pass --for applied.');
  const arriving = parseArriving(await textAt(tree, ARRIVING_FILE));
  const inForce = arriving?.tracks[0]?.revisions.at(-1);
  // An older Berth writes no such file, and leaves one as it finds it.
  if (!arriving || (inForce ?? status.revision) !== status.revision)
    throw new UnanswerableError(`The daemon does not write ${ARRIVING_FILE}, which berth wait needs. Upgrade it.`);
  const { tracks } = arriving;
  await lineage.refresh(sortedSet(tracks.flatMap(({ branch }) => branch ?? [])));
  return verdictOf(awaited, status, arriving, lineage);
}

/** A remote that has answered once may be away for a while. One that never does is a wrong call. */
async function poll(ask: () => Promise<ArrivalVerdict>, commit: string, timeoutMs: number): Promise<ArrivalVerdict> {
  const deadline = Date.now() + timeoutMs;
  const spinner = process.stderr.isTTY ? yoctoSpinner() : undefined;
  let verdict = await ask().catch((error) => Promise.reject(new Error(firstLine(error))));
  let shown = '';
  try {
    for (let pauseMs = FIRST_POLL_MS; verdict.outcome === 'waiting' && Date.now() < deadline; pauseMs *= 1.2) {
      const line = printable(verdictLine(commit, verdict));
      if (spinner) spinner.start().text = line;
      else if (line !== shown) tell(line);
      shown = line;
      await sleep(Math.min(pauseMs, LONGEST_POLL_MS, Math.max(0, deadline - Date.now())));
      const { objects } = verdict;
      verdict = await ask().catch((error): ArrivalVerdict => {
        if (error instanceof UnanswerableError) throw error;
        return { outcome: 'waiting', summary: `cannot be asked about (${firstLine(error)})`, objects };
      });
    }
    return verdict;
  } finally {
    spinner?.stop();
  }
}

const firstLine = (error: unknown): string => scrubUrls(messageOf(error)).split('\n')[0] ?? '';
