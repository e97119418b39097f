import { InvalidArgumentError } from 'commander';
import { durationOf } from '../api/duration.ts';
import { timestamp } from '../api/object.ts';
import type { Checkout } from '../git/checkout.ts';
import { runGit } from '../git/command.ts';
import { type WalkedCommit, walkBranch } from '../git/walk.ts';
import { RECORD_SUBJECT, refuses, revisionsIn } from '../report/status-commit.ts';
import { shortRevision } from '../report/words.ts';

export const AT_OPTION = [
  '--at <time|commit>',
  'as it stood at a time, such as 2026-03-01T14:00Z or 2h for so long ago, or under a commit',
] as const;

const TIME_ADVICE =
  'Write a time such as 2026-03-01, 2026-03-01T14:00Z or 2026-03-01T15:00+01:00, or 2h for so long ago.';
const DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/i;

/** In milliseconds since the epoch. With no zone it is UTC, as all that Berth prints is. */
function timeOf(text: string): number | undefined {
  const [, day, time = '00:00', zone = 'Z'] = DATE.exec(text) ?? [];
  // Date.parse would take the 31st of February for a day in March.
  const isDay = day && !Number.isNaN(Date.parse(day)) && timestamp(Date.parse(day)).startsWith(day);
  const ago = durationOf(text.replace(/ ago$/, ''));
  const ms = isDay ? Date.parse(`${day}T${time}${zone.toUpperCase()}`) : Date.now() - (ago ?? Number.NaN);
  return Number.isNaN(ms) ? undefined : ms;
}

export function parseTime(text: string): number {
  const time = timeOf(text);
  if (time === undefined) throw new InvalidArgumentError(TIME_ADVICE);
  return time;
}

/** A commit of the status branch, and the time that is asked about. */
export interface Moment {
  readonly commit: WalkedCommit;
  readonly time: number;
}

/** The report that stood at a time, or the last one under a commit. That may also be one of the status branch itself. */
export async function findMoment(checkout: Checkout, tip: string, at: string): Promise<Moment> {
  const time = timeOf(at);
  if (time === undefined) {
    const commit = await lastUnder(checkout, tip, at);
    return { commit, time: commit.time };
  }
  let oldest = 0;
  for await (const commit of walkBranch(checkout.root, tip)) {
    if (commit.time <= time) return { commit, time: Math.min(time, Date.now()) };
    oldest = commit.time;
  }
  throw new Error(`Nothing was reported by ${timestamp(time)}. The oldest report here is of ${timestamp(oldest)}.`);
}

async function lastUnder(checkout: Checkout, tip: string, ref: string): Promise<WalkedCommit> {
  // A commit of a source's own repository, or one that a force-push has dropped, is not in this clone.
  const known = await checkout.resolve(ref).catch((error) => {
    if (/^[0-9a-f]{7,40}$/.test(ref)) return undefined;
    throw new Error(`--at: ${error.message} ${TIME_ADVICE}`);
  });
  const wanted = known ?? ref;
  const reports = new Map<string, WalkedCommit>();
  for await (const commit of walkBranch(checkout.root, tip)) {
    const { oid, message } = commit;
    if (oid.startsWith(wanted)) return commit;
    if (message.startsWith(RECORD_SUBJECT)) continue;
    const [root = '', ...others] = revisionsIn(message);
    if (root.startsWith(wanted) || refuses(message, wanted)) return commit;
    for (const revision of [root, ...others]) if (!reports.has(revision)) reports.set(revision, commit);
  }
  // Only now, since a broken tenant stays at a commit long after the root has left it.
  const ofSource = [...reports].find(([revision]) => revision.startsWith(wanted));
  if (ofSource) return ofSource[1];
  // The daemon takes only the newest of the commits that it finds.
  const later = known && (await runGit(checkout.root, ['rev-list', '--ancestry-path', `^${known}`, '--all', '--']));
  const containing = new Set(later ? later.split('\n') : []);
  const first = [...reports].findLast(([revision]) => containing.has(revision));
  if (first) return first[1];
  throw new Error(`No report is of commit ${shortRevision(wanted)}, or of one that contains it.`);
}
