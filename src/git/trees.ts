import { posix } from 'node:path';
import type { Tree, TreeEntry } from '../source/tree.ts';
import { FOLDER_MODE, type FolderEntry, isSafeName, type Objects, parseFolder } from './objects.ts';

const MAX_ENTRIES = 2_000_000;
const MAX_DEPTH = 100;
const TYPES = new Map<string, TreeEntry['type']>([
  ['120000', 'symlink'],
  ['160000', 'submodule'],
]);

/** A folder as it was listed: its files, and its subfolders by name. */
interface ListedFolder {
  readonly oid: string;
  readonly files: readonly TreeEntry[];
  readonly folders: ReadonlyMap<string, ListedFolder>;
  /** Of all that is under it. */
  readonly count: number;
}

/** Lists commits. It remembers the last listing, and reads only the folders that differ from it. */
export class Trees {
  #last: ListedFolder | undefined;

  of(objects: Objects, commit: string, folder = '.'): Tree {
    let listing: Promise<TreeEntry[]> | undefined;
    return {
      list: () => (listing ??= this.#list(objects, commit, folder)),
      read: ({ id }) => objects.read(id),
    };
  }

  async #list(objects: Objects, commit: string, folder: string): Promise<TreeEntry[]> {
    const entry = await findEntry(objects, commit, folder);
    if (entry?.mode !== FOLDER_MODE) {
      const found = entry ? `is a ${entryType(entry.mode)}, not a folder,` : 'does not exist';
      throw new Error(`The folder ${folder} ${found} in commit ${commit.slice(0, 7)}.`);
    }
    const listed = await listFolder(objects, entry.oid, '', this.#last);
    this.#last = listed;
    return flatten(listed, []);
  }
}

/** What is at a path of a commit. */
export async function findEntry(
  objects: Objects,
  commit: string,
  path: string,
): Promise<Pick<FolderEntry, 'mode' | 'oid'> | undefined> {
  const root = (await objects.commit(commit))?.tree;
  if (!root) throw new Error(`Commit ${commit} has not been fetched.`);
  let entry: Pick<FolderEntry, 'mode' | 'oid'> | undefined = { mode: FOLDER_MODE, oid: root };
  for (const part of posix.normalize(path).split('/')) {
    if (part === '' || part === '.') continue;
    if (entry?.mode !== FOLDER_MODE) return undefined;
    entry = parseFolder(await objects.read(entry.oid)).find(({ name }) => name === part);
  }
  return entry;
}

export function entryType(mode: string): TreeEntry['type'] {
  return TYPES.get(mode) ?? 'file';
}

async function listFolder(
  objects: Objects,
  oid: string,
  prefix: string,
  earlier?: ListedFolder,
): Promise<ListedFolder> {
  if (earlier?.oid === oid) return earlier;
  if (prefix.split('/').length > MAX_DEPTH) throw new Error(`The commit nests folders more than ${MAX_DEPTH} deep.`);
  const files: TreeEntry[] = [];
  const folders = new Map<string, ListedFolder>();
  let count = 0;
  for (const { mode, name, oid: id } of parseFolder(await objects.read(oid))) {
    const path = prefix + name;
    if (!isSafeName(name)) throw new Error(`The commit has the path ${JSON.stringify(path)}, which Git forbids.`);
    if (mode === FOLDER_MODE) {
      const inner = await listFolder(objects, id, `${path}/`, earlier?.folders.get(name));
      folders.set(name, inner);
      count += inner.count;
    } else {
      files.push({ path, type: entryType(mode), id });
    }
    if (++count > MAX_ENTRIES) throw new Error(`The commit has more than ${MAX_ENTRIES} files and folders.`);
  }
  return { oid, files, folders, count };
}

function flatten({ files, folders }: ListedFolder, into: TreeEntry[]): TreeEntry[] {
  for (const file of files) into.push(file);
  for (const folder of folders.values()) flatten(folder, into);
  return into;
}
