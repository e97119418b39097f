import fs from 'node:fs';
import path from 'node:path';
import { listFiles } from '../git/command.ts';
import { obtain } from '../lib/collections.ts';
import { yieldIfDue } from '../lib/yield.ts';
import { joined, parentOf } from './files.ts';
import { MAX_FILES } from './limits.ts';
import type { Tree, TreeEntry } from './tree.ts';

const NOT_CHECKED_OUT = 'sparse';

/**
 * A folder as a commit of it would read: inside a Git repository, what Git ignores is not there, unless `whole`.
 * Its calls are synchronous: for thousands of small files they are several times faster than the thread pool.
 */
export function folderTree(folder: string, { whole = false } = {}): Tree {
  const root = path.resolve(folder);
  return {
    location: root,
    async list() {
      const stats = fs.statSync(root, { throwIfNoEntry: false });
      if (!stats?.isDirectory()) throw new Error(`${folder} ${stats ? 'is not a folder' : 'does not exist'}.`);
      return (!whole && (await listWithGit(root))) || walk(root);
    },
    async read(entry) {
      if (entry.id === NOT_CHECKED_OUT) throw new Error('this sparse checkout leaves it out. Use --ref HEAD.');
      const file = path.join(root, entry.path);
      if (entry.type === 'symlink') return fs.readlinkSync(file, 'buffer');
      // Node takes numeric flags here too, though its types do not say so.
      return fs.readFileSync(file, { flag: (fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW) as never });
    },
  };
}

/** Undefined for what Git would not track either: a folder, a socket, a file that has just gone. */
function entryAt(root: string, name: string): TreeEntry | undefined {
  const stats = fs.lstatSync(`${root}/${name}`, { throwIfNoEntry: false });
  if (!stats || !(stats.isFile() || stats.isSymbolicLink())) return undefined;
  const id = `${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}:${stats.ino}`;
  return { path: name, type: stats.isFile() ? 'file' : 'symlink', id, size: stats.size };
}

async function walk(root: string): Promise<TreeEntry[]> {
  const entries: TreeEntry[] = [];
  const folders = [''];
  for (const folder of folders) {
    for (const child of fs.readdirSync(path.join(root, folder), { withFileTypes: true })) {
      if (child.name === '.git' || child.name === 'node_modules') continue;
      const name = joined(folder, child.name);
      const entry = child.isDirectory() ? undefined : entryAt(root, name);
      if (entry) entries.push(entry);
      else if (child.isDirectory()) folders.push(name);
      // The reader refuses a listing this long, so there is no use in finishing it.
      if (entries.length > MAX_FILES) return entries;
      await yieldIfDue();
    }
  }
  return entries;
}

/** Undefined outside a repository, without Git, and for a folder that Git ignores as a whole. */
async function listWithGit(root: string): Promise<TreeEntry[] | undefined> {
  const [tracked, untracked] = await Promise.all([
    listFiles(root, '--stage', '-t'),
    listFiles(root, '--others', '--exclude-standard'),
  ]).catch(() => []);
  if (!tracked || !untracked || tracked.length + untracked.length === 0) return undefined;
  const entries = new Map<string, TreeEntry>();
  const find = entryFinder(root);
  const add = (name: string) => {
    const entry = find(name);
    if (entry) entries.set(name, entry);
    return entry;
  };
  for (const line of tracked) {
    const name = line.slice(line.indexOf('\t') + 1);
    if (line.startsWith('160000', 2)) entries.set(name, { path: name, type: 'submodule', id: line });
    else if (!add(name) && line[0] === 'S') entries.set(name, { path: name, type: 'file', id: NOT_CHECKED_OUT });
    await yieldIfDue();
  }
  for (const name of untracked) {
    // Git names a folder only when it is a repository of its own, which it would commit as a submodule.
    if (name.endsWith('/')) entries.set(name, { path: name.slice(0, -1), type: 'submodule', id: name });
    else add(name);
    await yieldIfDue();
  }
  return [...entries.values()];
}

/** Looks up files that Git lists. Its index may still have some under a folder that has since become a link. */
export function entryFinder(root: string): (name: string) => TreeEntry | undefined {
  const known = new Map([['', true]]);
  const isReal = (folder: string): boolean =>
    obtain(known, folder, () => {
      return isReal(parentOf(folder)) && !!fs.lstatSync(`${root}/${folder}`, { throwIfNoEntry: false })?.isDirectory();
    });
  return (name) => (isReal(parentOf(name)) ? entryAt(root, name) : undefined);
}
