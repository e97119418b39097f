import { entryFinder, folderTree } from '../source/folder.ts';
import type { Tree, TreeEntry } from '../source/tree.ts';
import { listFiles } from './command.ts';
import { idOf, MAX_BLOB_BYTES, type Objects, tooLarge } from './objects.ts';
import { entryType } from './trees.ts';

const isHuge = ({ size = 0 }: TreeEntry) => size > MAX_BLOB_BYTES;

/** What committing everything would give: the index, with the edits and the new files that Git does not ignore. */
export async function workingTree(root: string, objects: Objects): Promise<Tree> {
  const entries = new Map<string, TreeEntry>();
  for (const line of await listFiles(root, '--stage')) {
    const [, mode = '', id = '', file = ''] = /^(\d+) (\w+) \d\t(.*)$/s.exec(line) ?? [];
    entries.set(file, { path: file, type: entryType(mode), id });
  }
  const folder = folderTree(root);
  const find = entryFinder(root);
  const onDisk = new Set<string>();
  for (const file of await listFiles(root, '--modified', '--others', '--exclude-standard')) {
    if (entries.get(file)?.type === 'submodule') continue;
    const entry = find(file);
    if (!entry) entries.delete(file);
    else if (isHuge(entry)) entries.set(file, entry);
    else entries.set(file, { ...entry, id: idOf({ type: 'blob', bytes: Buffer.from(await folder.read(entry)) }) });
    onDisk.add(file);
  }
  return {
    list: async () => [...entries.values()],
    async read(entry) {
      if (isHuge(entry)) throw tooLarge();
      return onDisk.has(entry.path) ? folder.read(entry) : objects.read(entry.id);
    },
  };
}
