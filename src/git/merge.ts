import type { Directive } from '../api/rollout.ts';
import { append } from '../lib/collections.ts';
import type { Tree, TreeEntry } from '../source/tree.ts';
import { mergeLines } from './merge-lines.ts';
import { idOf } from './objects.ts';
import type { ActedOn, FoundDirectives } from './trailers.ts';

/** Somewhere that commits are read from: a checkout or a cache. */
export interface History {
  tree(oid: string): Tree;
  approvals(head: string, since?: string): Promise<Set<string>>;
  directives(head: string, since?: ActedOn): Promise<FoundDirectives>;
}

export interface MergeCommits {
  ancestor: string;
  base: string;
  head: string;
}

/** What merging would leave in the whole repository. */
export interface Merge {
  history: History;
  commits: MergeCommits;
  baseTree: Tree;
  tree: Tree;
  /** The holds that the merged commits approve. */
  approvals: ReadonlySet<string>;
  /** What they ask of rollouts. */
  directives: readonly Directive[];
  /** Paths that Git could not merge by itself. The tree has the head's side of each conflict. */
  conflicts: string[];
}

interface Version {
  readonly entry: TreeEntry;
  read(): Promise<Uint8Array>;
}
type Versions = Map<string, Version>;

/** A three-way merge, made in memory. `headTree` may contain changes beyond the head commit's. */
export async function merge(
  history: History,
  commits: MergeCommits,
  headTree = history.tree(commits.head),
): Promise<Merge> {
  const baseTree = history.tree(commits.base);
  const ancestor = await versionsOf(history.tree(commits.ancestor));
  const base = await versionsOf(baseTree);
  const head = await versionsOf(headTree);
  followMoves(ancestor, base, head);
  followMoves(ancestor, head, base);

  const merged: Versions = new Map();
  const conflicts: string[] = [];
  for (const path of new Set([...base.keys(), ...head.keys()])) {
    const { version, clean } = await mergeVersions(ancestor.get(path), base.get(path), head.get(path));
    if (version) merged.set(path, version);
    if (!clean) conflicts.push(path);
  }
  for (const path of filesThatAreFolders(merged)) {
    merged.delete(path);
    conflicts.push(path);
  }
  const entries = [...merged].map(([path, { entry }]) => ({ ...entry, path }));
  const bringsCommits = commits.head !== commits.ancestor;
  return {
    history,
    commits,
    baseTree,
    approvals: bringsCommits ? await history.approvals(commits.head, commits.ancestor) : new Set(),
    directives: (await history.directives(commits.head, { revision: commits.ancestor })).directives,
    tree: { list: async () => entries, read: ({ path }) => (merged.get(path) as Version).read() },
    conflicts: [...new Set(conflicts)].sort(),
  };
}

async function versionsOf(tree: Tree): Promise<Versions> {
  return new Map((await tree.list()).map((entry) => [entry.path, { entry, read: () => tree.read(entry) }]));
}

/** Where one side moved a file without changing it, moves it on the other side too, so that edits follow it. */
function followMoves(ancestor: Versions, mover: Versions, other: Versions): void {
  const arrivals = new Map<string, string[]>();
  for (const [path, { entry }] of mover) {
    if (!ancestor.has(path) && !other.has(path)) append(arrivals, entry.id, path);
  }
  for (const [from, original] of [...ancestor]) {
    const edited = other.get(from);
    const to = edited && !mover.has(from) ? arrivals.get(original.entry.id)?.shift() : undefined;
    if (!edited || to === undefined) continue;
    ancestor.set(to, original).delete(from);
    other.set(to, edited).delete(from);
  }
}

async function mergeVersions(
  ancestor: Version | undefined,
  base: Version | undefined,
  head: Version | undefined,
): Promise<{ version: Version | undefined; clean: boolean }> {
  if (isSame(ancestor, head)) return { version: base, clean: true };
  if (isSame(ancestor, base) || isSame(base, head)) return { version: head, clean: true };
  if (ancestor?.entry.type !== 'file' || base?.entry.type !== 'file' || head?.entry.type !== 'file') {
    return { version: head, clean: false };
  }
  const bytesOf = async (version: Version) => Buffer.from(await version.read());
  const { bytes, clean } = mergeLines(await bytesOf(ancestor), await bytesOf(base), await bytesOf(head));
  const entry = { ...head.entry, id: idOf({ type: 'blob', bytes }), size: bytes.length };
  return { version: { entry, read: async () => bytes }, clean };
}

function isSame(a: Version | undefined, b: Version | undefined): boolean {
  return a?.entry.id === b?.entry.id && a?.entry.type === b?.entry.type;
}

function filesThatAreFolders(versions: Versions): Set<string> {
  const clashes = new Set<string>();
  for (const path of versions.keys()) {
    for (let slash = path.indexOf('/'); slash >= 0; slash = path.indexOf('/', slash + 1)) {
      if (versions.has(path.slice(0, slash))) clashes.add(path.slice(0, slash));
    }
  }
  return clashes;
}
