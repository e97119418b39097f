import { append } from '../lib/collections.ts';
import { yieldIfDue } from '../lib/yield.ts';
import type { GitCommit, Objects } from './objects.ts';

/** The most commits that are searched for trailers. */
export const MAX_COMMITS = 2000;

interface WalkLimits {
  depth?: number;
  limit?: number;
  /** Commits that are neither taken nor passed. */
  stopAt?: { has(oid: string): boolean };
}

/** The commits that can be reached from `starts` and are here, nearest first. */
export async function ancestry(
  objects: Objects,
  starts: readonly string[],
  { depth = Infinity, limit = Infinity, stopAt }: WalkLimits = {},
): Promise<Map<string, GitCommit>> {
  const found = new Map<string, GitCommit>();
  const depths = new Map(starts.map((oid) => [oid, 1]));
  for (const [oid, level] of depths) {
    if (level > depth || found.size >= limit) break;
    const commit = stopAt?.has(oid) ? undefined : await objects.commit(oid);
    if (!commit) continue;
    found.set(oid, commit);
    for (const parent of commit.parents) if (!depths.has(parent)) depths.set(parent, level + 1);
    await yieldIfDue();
  }
  return found;
}

/** The commits of a walk that have a parent outside it. */
export function edgeOf(commits: ReadonlyMap<string, GitCommit>): [string, GitCommit][] {
  return [...commits].filter(([, { parents }]) => parents.some((parent) => !commits.has(parent)));
}

/** What a branch has gained by moving from one commit to another. */
export interface Advance {
  /** By id, nearest to the new tip first. */
  readonly gained: ReadonlyMap<string, GitCommit>;
  /** After a force-push: the history of the old tip. */
  readonly former?: ReadonlyMap<string, GitCommit>;
}

/** Undefined where `since` is not here. */
export async function advanceBetween(objects: Objects, head: string, since: string): Promise<Advance | undefined> {
  const old = await ancestry(objects, [since], { limit: MAX_COMMITS });
  if (old.size === 0) return undefined;
  const fresh = await ancestry(objects, [head], { limit: MAX_COMMITS, stopAt: old });
  const descendants = descendantsOf(since, fresh);
  // Other commits may lie behind the edge of what is known of `since`. Trailers there were spent long ago.
  const horizon = Math.max(-Infinity, ...edgeOf(old).map(([, { time }]) => time));
  const gained = new Map([...fresh].filter(([oid, { authored }]) => descendants.has(oid) || authored > horizon));
  return { gained, former: descendants.has(head) ? undefined : old };
}

/** Whether commits between an earlier tip and this one may be missing, because history was cut short above it. */
export async function hasGap(objects: Objects, tip: string, earlier: string): Promise<boolean> {
  const old = await ancestry(objects, [earlier], { limit: MAX_COMMITS });
  const since = old.get(earlier)?.time ?? Infinity;
  const fresh = await ancestry(objects, [tip], { limit: MAX_COMMITS, stopAt: old });
  const isMissing = (oid: string) => !fresh.has(oid) && !old.has(oid);
  return [...fresh.values()].some(({ parents, time }) => time >= since && parents.some(isMissing));
}

function descendantsOf(root: string, commits: ReadonlyMap<string, GitCommit>): Set<string> {
  const children = new Map<string, string[]>();
  for (const [oid, { parents }] of commits) {
    for (const parent of parents) append(children, parent, oid);
  }
  const found = new Set(children.get(root));
  for (const oid of found) for (const child of children.get(oid) ?? []) found.add(child);
  return found;
}

/** The newest commit that both histories contain, as far as they are here. */
export async function mergeBase(objects: Objects, one: string, other: string): Promise<string | undefined> {
  const first = await ancestry(objects, [one]);
  const shared = [...(await ancestry(objects, [other]))].filter(([oid]) => first.has(oid));
  const behind = new Set(shared.flatMap(([, { parents }]) => parents));
  return shared.filter(([oid]) => !behind.has(oid)).sort(([, a], [, b]) => b.time - a.time)[0]?.[0];
}

/** Each after its parents, and what a merge brings after what its branch had. */
export function oldestFirst(commits: ReadonlyMap<string, GitCommit>): GitCommit[] {
  const sorted = new Map<string, GitCommit>();
  const path = [...commits.keys()].reverse();
  for (let oid = path.at(-1); oid; oid = path.at(-1)) {
    const commit = commits.get(oid) as GitCommit;
    const parent = commit.parents.find((one) => commits.has(one) && !sorted.has(one));
    if (parent) path.push(parent);
    else sorted.set(path.pop() as string, commit);
  }
  return [...sorted.values()];
}
