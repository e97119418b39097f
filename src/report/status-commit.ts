import { sortedSet } from '../lib/collections.ts';
import { scrubUrls } from '../lib/redact.ts';
import { printable } from './document.ts';
import { eventsBetween, reportedOf } from './events/events.ts';
import type { EventType, FleetEvent, Reported } from './events/types.ts';
import type { Report } from './types.ts';
import { counted, number, shortRevision } from './words.ts';

const MOST_LINES = 100;
const LONGEST_LINE = 400;
const LONGEST_SUBJECT = 72;

const REVISION_TRAILER = 'Source-Revision';
/** The commit in force of a source that is not at the root's. */
const SOURCE_TRAILER = 'Revision-Of';
export const RECORD_SUBJECT = 'Record the placement at';

/** How a subject counts the events of each type. What still stands, such as a hold, has a paragraph of its own. */
const VERBS: Record<string, readonly EventType[]> = {
  cluster: ['cluster-lost', 'cluster-back', 'cluster'],
  rollout: ['rollout-failed', 'rollout-waiting', 'rollout-complete', 'rollout'],
  remove: ['remove'],
  move: ['failover', 'move'],
  scale: ['scale'],
  place: ['place'],
  update: ['update'],
  health: ['unschedulable', 'health'],
};
const LISTED = new Set(Object.values(VERBS).flat());

/** Says what moved and why, since the state that was last published. */
export function statusCommitMessage(before: Reported | undefined, report: Report): string {
  const after = reportedOf(report);
  return reportMessage(eventsBetween(before, after), after);
}

export function reportMessage(events: readonly FleetEvent[], after: Reported): string {
  const { revision = '', refused, sources = [], holds = [], pauses = [] } = after;
  const listed = events.filter(({ type }) => LISTED.has(type));
  const standing = [
    ...(refused ? [`Commit ${shortRevision(refused)} is refused for its errors.`] : []),
    ...sources.flatMap(({ name, refused: own }) =>
      own && own !== refused ? `Commit ${shortRevision(own)} is refused for the source ${name}.` : [],
    ),
    ...holds.map(({ id, reason }) => `Hold ${id} waits for approval: ${reason}`),
    ...sortedSet(events.filter(({ type }) => type === 'hold-ended').map(({ headline }) => `${headline}.`)),
    ...pauses.map(({ cluster, by }) => `${cluster ? `Cluster ${cluster}` : 'The fleet'} is paused by ${by}.`),
  ];
  const trailers = [
    ...sources.flatMap(({ name, revision: own }) =>
      own && own !== revision ? `${SOURCE_TRAILER}: ${name} ${own}` : [],
    ),
    `${REVISION_TRAILER}: ${revision}`,
  ];
  const refusal = refused ?? events.find(({ type }) => type === 'refused')?.revision;
  const plain = refusal
    ? `Report that ${shortRevision(refusal)} is refused`
    : `Update the report at ${shortRevision(revision)}`;
  return messageOf([subjectOf(listed) || plain], linesOf(listed), standing, trailers);
}

/** For the record that goes ahead of a delivery through Git. */
export function recordMessage(events: readonly FleetEvent[], revision: string): string {
  const lines = linesOf(events.filter(({ type }) => LISTED.has(type)));
  return messageOf([`${RECORD_SUBJECT} ${shortRevision(revision)}`], lines, [`${REVISION_TRAILER}: ${revision}`]);
}

/** For a commit that changes neither the report nor the record. */
export const remarkMessage = (subject: string, revision: string): string =>
  messageOf([subject], [`${REVISION_TRAILER}: ${revision}`]);

/** Whether a message lists every event of an object, so that its commit need not be opened to rule one out. */
export function listsAllEvents(message: string): boolean {
  const isBareRecord = message.startsWith(RECORD_SUBJECT) && !message.includes('\n- ');
  return message.includes(`\n${REVISION_TRAILER}:`) && !isBareRecord && !/^- and [\d,]+ more$/m.test(message);
}

/** The commits in force that a message names: the root's, and then those of sources. */
export function revisionsIn(message: string): string[] {
  const trailers = message.slice(message.trimEnd().lastIndexOf('\n\n') + 1);
  const [, root = ''] = /^Source-Revision: (\w+)$/m.exec(trailers) ?? [];
  return [root, ...Array.from(trailers.matchAll(/^Revision-Of: \S+ (\w+)$/gm), ([, revision = '']) => revision)];
}

export function refuses(message: string, commit: string): boolean {
  const at = message.indexOf(`\nCommit ${shortRevision(commit)}`);
  return at >= 0 && /^\nCommit \w+ is refused /.test(message.slice(at));
}

/** Why a message says that an object has moved. Empty where it does not. */
export function reasonIn(message: string, object: string): string {
  const line = message.split('\n').find((one) => one.includes(` ${inert(object)}: `));
  return /^- (?:Move|Scale) .*? -> [^(]*\((.*)\)$/.exec(line ?? '')?.[1] ?? '';
}

function linesOf(events: readonly FleetEvent[]): string[] {
  const lines = events
    .slice(0, MOST_LINES)
    .map(({ headline, detail }) => `- ${headline}${detail ? `: ${detail}` : ''}`);
  return events.length > MOST_LINES ? [...lines, `- and ${number(events.length - MOST_LINES)} more`] : lines;
}

function messageOf(...paragraphs: readonly string[][]): string {
  return `${paragraphs
    .filter((paragraph) => paragraph.length)
    .map((paragraph) => paragraph.map(inert).join('\n'))
    .join('\n\n')}\n`;
}

/** Forges act on mentions and on "fixes #1" in commit messages too. */
export function inert(line: string): string {
  const short = line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line;
  return printable(scrubUrls(short)).replace(/[@#!](?=\w)/g, '$&\u2060');
}

function subjectOf(events: readonly FleetEvent[]): string {
  const phrases = Object.entries(VERBS).flatMap(([verb, types]) => {
    const [first, ...rest] = events.filter(({ type }) => types.includes(type));
    if (!first || (verb === 'health' && first !== events[0])) return [];
    const isNoted = verb === 'cluster' || verb === 'rollout';
    const many = counted(rest.length + 1, isNoted ? `${verb} change` : 'object');
    const brief = isNoted ? `note ${many}` : verb === 'health' ? `note the health of ${many}` : `${verb} ${many}`;
    const own = first.headline.replace(/^(Rollout|Place|Move|Scale|Remove|Update) /, `${verb} `);
    return [{ brief, full: rest.length ? brief : own }];
  });
  const full = phrases.map((phrase) => phrase.full).join('; ');
  const subject = full.length <= LONGEST_SUBJECT ? full : phrases.map((phrase) => phrase.brief).join('; ');
  return subject.replace(/^./, (letter) => letter.toUpperCase());
}
