import { Command, InvalidArgumentError } from 'commander';
import { timestamp } from '../api/object.ts';
import { messageOf } from '../api/problem.ts';
import { matchesPattern } from '../api/tenancy.ts';
import { runGit } from '../git/command.ts';
import { ObjectPipe, type WalkedCommit, walkBranch } from '../git/walk.ts';
import type { FleetEvent } from '../report/events/types.ts';
import { type LogEntry, logDocument, logEntryOf } from '../report/log.ts';
import { inert, listsAllEvents } from '../report/status-commit.ts';
import { number, shortRevision } from '../report/words.ts';
import { Timeline } from '../state/timeline.ts';
import { parseNamespace } from './arguments.ts';
import { DEFAULT_STATUS_BRANCH } from './load.ts';
import { parseTime } from './moment.ts';
import { namesKind, parseObjectName } from './object-name.ts';
import { outputOption, printDocument, printJson, tell } from './output.ts';
import { isFolder, noStatusBranch, StatusClone } from './status-clone.ts';

const ENTRIES = 100;

interface LogFilter {
  readonly object?: { readonly kind: string; readonly name: string };
  readonly namespace?: string;
  readonly cluster?: string;
}

export const command = new Command('log')
  .description('say what changed, where, when and why, from the status branch')
  .argument('[kind/name]', 'only this object, as kubectl would take it')
  .argument('[path]', 'a clone of the repository; its remote is asked for the latest (default: ".")')
  .option('-n, --namespace <name>', 'only this namespace', parseNamespace)
  .option('--cluster <name>', 'only what concerns this cluster')
  .option('--since <time>', 'back to a time, such as 2026-03-01T14:00Z or 2h for so long ago', parseTime)
  .option('--limit <count>', `the most entries to show (default: ${ENTRIES}, or all with --since)`, parseLimit)
  .option('--status-branch <name>', 'the branch that the daemon reports to', DEFAULT_STATUS_BRANCH)
  .addOption(outputOption('text', 'json'))
  .addHelpText(
    'after',
    `
Exits 2 when the branch cannot be fetched.

Examples:
  berth log --since 2h
  berth log deployment/storefront -n shop -o json`,
  );

function parseLimit(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Write a whole number above 0.');
  return Number(text);
}

command.action(async (first, second, { namespace, cluster, since, statusBranch, output, ...flags }) => {
  // A lone argument is the path if there is such a folder.
  const [named, folder = '.'] = second === undefined && first && isFolder(first) ? [undefined, first] : [first, second];
  const filter = { object: named === undefined ? undefined : parseObjectName(named), namespace, cluster };
  const clone = await StatusClone.open(folder);
  const latest = await clone.latest(statusBranch);
  if (!latest) throw noStatusBranch(statusBranch);
  const limit = flags.limit ?? (since === undefined ? ENTRIES : Infinity);
  const entries: LogEntry[] = [];
  for await (const entry of entriesOf(clone.checkout.root, latest.tip, filter, since)) {
    if (entries.push(entry) > limit) break;
  }
  const shown = entries.slice(0, limit);
  if (output === 'json') printJson(shown);
  else printDocument(logDocument(shown));
  if (entries.length > limit) tell(`These are the newest ${number(limit)}. For more, pass --limit or --since.`);
  if (latest.stale) process.exitCode = 2;
});

async function* entriesOf(root: string, tip: string, filter: LogFilter, since = 0): AsyncGenerator<LogEntry> {
  const objects = await ObjectPipe.open(root);
  const { object, namespace, cluster } = filter;
  const timeline = new Timeline(objects, { namespace, name: object?.name, cluster });
  const mayConcern = messageTest(filter);
  try {
    for await (const commit of walkBranch(root, tip)) {
      // A commit's time has whole seconds.
      if (commit.time + 1000 <= since) return;
      if (!commit.parent && (await isCutAt(root, commit))) {
        return tell(`This clone is shallow, and ends at ${timestamp(commit.time)}. Run git fetch --unshallow.`);
      }
      if (!mayConcern(commit.message)) continue;
      const events = await timeline.eventsOf(commit).catch((error) => {
        tell(`Commit ${shortRevision(commit.oid)} of the status branch is left out: ${messageOf(error)}`);
        return [];
      });
      for (const event of events) if (matches(filter, event)) yield logEntryOf(event, commit);
    }
  } finally {
    objects.close();
  }
}

async function isCutAt(root: string, { oid }: WalkedCommit): Promise<boolean> {
  return /^tree \w+\nparent /.test(await runGit(root, ['cat-file', 'commit', oid]));
}

/** Messages name what changed, so most commits of a long history need not be opened. */
function messageTest({ object, namespace }: LogFilter): (message: string) => boolean {
  if (!object && !namespace) return () => true;
  const word = inert(object?.name ?? `${namespace}/`);
  // Holds and refusals name no namespace.
  const isOfNamespace = (message: string) => /^(Hold|Commit|Update the report) /m.test(message);
  return (message) => message.includes(word) || !listsAllEvents(message) || (!object && isOfNamespace(message));
}

function matches({ object, namespace, cluster }: LogFilter, { resource, namespaces, clusters }: FleetEvent): boolean {
  if (object && !(resource?.name === object.name && namesKind(object.kind, resource))) return false;
  const isInNamespace = !namespace || namespaces.some((pattern) => matchesPattern(pattern, namespace));
  return (isInNamespace || (object !== undefined && !resource?.namespace)) && (!cluster || clusters.includes(cluster));
}
