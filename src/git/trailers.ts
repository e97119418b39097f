import { type Directive, ROLLOUT_VERBS } from '../api/rollout.ts';
import { rolloutName } from '../api/rollout-record.ts';
import { type Advance, advanceBetween, ancestry, MAX_COMMITS, oldestFirst } from './history.ts';
import type { GitCommit, Objects } from './objects.ts';

export const APPROVAL_TRAILER = 'Berth-Approve';
export const APPROVAL_ID = /^[0-9a-f]{8}$/;
export const DIRECTIVE_TRAILERS = { retry: 'Berth-Retry', abort: 'Berth-Abort', expedite: 'Berth-Expedite' } as const;

// A squash merge indents the messages that it gathers, or makes a list of them.
const TRAILER_LINE = /^[ \t]*(?:[*-] )?(Berth-[a-z]+):(.*)$/gim;
const NAME = '[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?';
const ROLLOUT_NAME = new RegExp(`^([a-z0-9][a-z0-9-]{0,62})/(${NAME})(?:@(${NAME}))?$`);
const LONGEST_QUOTE = 200;

/** The newest commit whose directives are not to be found again. */
export interface ActedOn {
  readonly revision: string;
  /** When it came into force. */
  readonly at?: number;
}

export interface FoundDirectives {
  /** Oldest first. */
  readonly directives: Directive[];
  /** The trailers that name no rollout. */
  readonly unread: string[];
}

/** The reverse of `rolloutName`. */
export function parseRolloutName(text: string): Pick<Directive, 'namespace' | 'policy' | 'source'> | undefined {
  const [, namespace, policy, source] = ROLLOUT_NAME.exec(text.toLowerCase()) ?? [];
  return namespace && policy ? { namespace, policy, ...(source && { source }) } : undefined;
}

/** The ids that the commits after `since`, up to `head`, approve. Without `since`, what head itself brought counts. */
export async function approvalsBetween(objects: Objects, head: string, since?: string): Promise<Set<string>> {
  const known = since && since !== head ? await advanceBetween(objects, head, since) : undefined;
  const { gained, former } = known ?? (await broughtBy(objects, head));
  // A force-push may have rewritten old approvals into new commits.
  const spent = new Set(approvedBy(former?.values() ?? []));
  const fresh = approvedBy(gained.values()).filter((id) => !spent.has(id));
  return new Set([...approvedBy([await fetched(objects, head)]), ...fresh]);
}

/**
 * What the commits after `since`, up to `head`, ask of rollouts. Without `since`, what head itself brought counts. An
 * approval does no harm when it is found twice, but a directive would be carried out again.
 */
export async function directivesBetween(objects: Objects, head: string, since?: ActedOn): Promise<FoundDirectives> {
  if (since?.revision === head) return { directives: [], unread: [] };
  const known = since && (await advanceBetween(objects, head, since.revision));
  const { gained, former } = known ?? (await broughtBy(objects, head));
  // Where a force-push has left no trace of `since`, only its date tells a rewritten commit from a new one.
  const commits = oldestFirst(gained).filter(({ authored }) => known || authored > (since?.at ?? -Infinity));
  const { directives, unread } = directedBy(commits);
  if (!former || directives.length === 0) return { directives, unread };

  // Each trailer of a commit that a force-push dropped may have been rewritten into one of the new ones.
  const kept = await ancestry(objects, [head], { limit: MAX_COMMITS });
  const dropped = [...former].flatMap(([oid, commit]) => (kept.has(oid) ? [] : commit));
  for (const spent of directedBy(dropped).directives) {
    const index = directives.findIndex((one) => one.verb === spent.verb && rolloutName(one) === rolloutName(spent));
    if (index >= 0) directives.splice(index, 1);
  }
  return { directives, unread };
}

async function fetched(objects: Objects, oid: string): Promise<GitCommit> {
  const commit = await objects.commit(oid);
  if (!commit) throw new Error(`Commit ${oid} has not been fetched.`);
  return commit;
}

/** A commit, and those that it merged. */
async function broughtBy(objects: Objects, head: string): Promise<Advance> {
  const own = await fetched(objects, head);
  const [parent] = own.parents;
  return (parent && (await advanceBetween(objects, head, parent))) || { gained: new Map([[head, own]]) };
}

function trailersOf({ message }: GitCommit): { name: string; words: string[]; line: string }[] {
  return [...message.matchAll(TRAILER_LINE)].map(([line, name = '', list = '']) => ({
    name: name.toLowerCase(),
    words: list.toLowerCase().match(/[^\s,]+/g) ?? [],
    line: line.trim(),
  }));
}

function approvedBy(commits: Iterable<GitCommit>): string[] {
  const trailers = [...commits].flatMap(trailersOf).filter(({ name }) => name === APPROVAL_TRAILER.toLowerCase());
  return trailers.flatMap(({ words }) => words).filter((word) => APPROVAL_ID.test(word));
}

function directedBy(commits: readonly GitCommit[]): FoundDirectives {
  const found: FoundDirectives = { directives: [], unread: [] };
  for (const commit of commits) {
    for (const { name, words, line } of trailersOf(commit)) {
      const verb = ROLLOUT_VERBS.find((one) => DIRECTIVE_TRAILERS[one].toLowerCase() === name);
      if (!verb) continue;
      if (!parseRolloutName(words[0] ?? '')) found.unread.push(line.slice(0, LONGEST_QUOTE));
      for (const rollout of words.map(parseRolloutName)) {
        // The rest is a remark, which may mention another rollout.
        if (!rollout) break;
        found.directives.push({ verb, ...rollout, by: commit.author.slice(0, LONGEST_QUOTE) });
      }
    }
  }
  return found;
}
