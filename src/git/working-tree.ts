import fs from 'node:fs';
import path from 'node:path';
import type { Tree, TreeEntry } from '../source/tree.ts';
import { runGit } from './command.ts';
import { idOf, MAX_BLOB_BYTES, type Objects, tooLarge } from './objects.ts';
import { entryType } from './trees.ts';

/** What committing everything would give: the index, with the edits and the new files that Git does not ignore. */
export async function workingTree(root: string, objects: Objects): Promise<Tree> {
  const listFiles = async (...flags: string[]) =>
    (await runGit(root, ['ls-files', '-z', ...flags])).split('\0').filter(Boolean);
  const entries = new Map<string, TreeEntry>();
  for (const line of await listFiles('--stage')) {
    const [, mode = '', id = '', file = ''] = /^(\d+) (\w+) \d\t(.*)$/s.exec(line) ?? [];
    entries.set(file, { path: file, type: entryType(mode), id });
  }
  const onDisk = new Set<string>();
  for (const file of await listFiles('--modified', '--others', '--exclude-standard')) {
    if (entries.get(file)?.type === 'submodule') continue;
    const entry = entryOnDisk(root, file);
    if (entry) entries.set(file, entry);
    else entries.delete(file);
    onDisk.add(file);
  }
  return {
    list: async () => [...entries.values()],
    read: async (entry) => (onDisk.has(entry.path) ? readOnDisk(root, entry) : objects.read(entry.id)),
  };
}

function entryOnDisk(root: string, file: string): TreeEntry | undefined {
  const folder = path.dirname(path.join(root, file));
  // A tracked folder may have become a file, or a link that leads elsewhere.
  if (!fs.existsSync(`${folder}/`) || fs.realpathSync(folder) !== folder) return undefined;
  const stats = fs.lstatSync(path.join(root, file), { throwIfNoEntry: false });
  if (!stats?.isFile() && !stats?.isSymbolicLink()) return undefined;
  const entry = { path: file, type: stats.isFile() ? 'file' : 'symlink', size: stats.size } as const;
  if (stats.size > MAX_BLOB_BYTES) return { ...entry, id: `${stats.size}@${stats.mtimeMs}` };
  return { ...entry, id: idOf({ type: 'blob', bytes: readOnDisk(root, entry) }) };
}

function readOnDisk(root: string, { path: file, type, size = 0 }: Omit<TreeEntry, 'id'>): Buffer {
  if (size > MAX_BLOB_BYTES) throw tooLarge();
  const target = path.join(root, file);
  return type === 'symlink' ? fs.readlinkSync(target, 'buffer') : fs.readFileSync(target);
}
