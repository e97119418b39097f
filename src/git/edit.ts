import { obtain } from '../lib/collections.ts';
import { shouldYield, yieldIfDue } from '../lib/yield.ts';
import type { TreeEntry } from '../source/tree.ts';
import { FOLDER_MODE, type GitObject, idOf, isSafeName, MAX_BLOB_BYTES, type Objects, parseFolder } from './objects.ts';

/** New text by path, or undefined to delete. */
export type Edits = Map<string, string | undefined>;

/** Finds what has to change for a branch to contain some files. It hashes only text that it did not see last time. */
export class Differ {
  #hashed = new Map<string, { text: string; oid: string }>();

  async edits(
    present: readonly TreeEntry[],
    files: ReadonlyMap<string, string>,
    owns: (path: string) => boolean,
  ): Promise<Edits> {
    const edits: Edits = new Map();
    const ids = new Map<string, string>();
    for (const { path, type, id } of present) {
      if (!files.has(path) && owns(path)) edits.set(path, undefined);
      else if (type === 'file') ids.set(path, id);
      await yieldIfDue();
    }
    for (const [path, text] of files) {
      if (this.#idOf(path, text) !== ids.get(path)) edits.set(path, text);
      await yieldIfDue();
    }
    for (const path of this.#hashed.keys()) if (!files.has(path)) this.#hashed.delete(path);
    return edits;
  }

  #idOf(path: string, text: string): string {
    const known = this.#hashed.get(path);
    if (known?.text === text) return known.oid;
    const oid = idOf({ type: 'blob', bytes: Buffer.from(text) });
    this.#hashed.set(path, { text, oid });
    return oid;
  }
}

/** Applies edits to a tree. Gives the new tree's id, and the objects that it needs and the old one lacked. */
export async function applyEdits(
  objects: Objects,
  tree: string | undefined,
  edits: Edits,
): Promise<{ tree: string; created: GitObject[] }> {
  const created = new Map<string, GitObject>();
  const blobs = new Map<string, string>();
  const create = (type: GitObject['type'], bytes: Buffer) => {
    const oid = idOf({ type, bytes });
    created.set(oid, { type, bytes });
    return oid;
  };
  const blobOf = (path: string, text: string) => {
    if (Buffer.byteLength(text) > MAX_BLOB_BYTES)
      throw new Error(`${path} would be larger than ${MAX_BLOB_BYTES / 2 ** 20} MiB.`);
    return obtain(blobs, text, () => create('blob', Buffer.from(text)));
  };

  async function rewrite(oid: string | undefined, prefix: string, inside: Edits): Promise<Buffer> {
    const bytes = oid ? await objects.read(oid) : Buffer.alloc(0);
    const entries = parseFolder(bytes);
    // Git sorts by bytes, with a slash after a folder's name. Latin-1 keys sort the same way.
    const rows = new Map<string, Buffer>();
    for (const { mode, start, end } of entries) {
      const name = bytes.toString('latin1', bytes.indexOf(0x20, start) + 1, end - 21);
      rows.set(mode === FOLDER_MODE ? `${name}/` : name, bytes.subarray(start, end));
    }
    const { files, folders } = await splitEdits(inside, prefix);
    for (const [name, text] of files) {
      if (text === undefined) rows.delete(sortKey(name));
      else rows.set(sortKey(name), row('100644', name, blobOf(prefix + name, text)));
      if (shouldYield()) await yieldIfDue();
    }
    for (const [name, deeper] of folders) {
      const key = `${sortKey(name)}/`;
      const inner = await rewrite(rows.get(key)?.subarray(-20).toString('hex'), `${prefix}${name}/`, deeper);
      if (inner.length === 0) rows.delete(key);
      else rows.set(key, row(FOLDER_MODE, name, create('tree', inner)));
    }
    for (const name of [...files.keys(), ...folders.keys()]) {
      if (rows.has(sortKey(name)) && rows.has(`${sortKey(name)}/`)) {
        throw new Error(`${prefix}${name} would be both a file and a folder. Remove it from the branch.`);
      }
    }
    await yieldIfDue();
    return Buffer.concat([...rows.keys()].sort().map((key) => rows.get(key) as Buffer));
  }

  return { tree: create('tree', await rewrite(tree, '', edits)), created: [...created.values()] };
}

async function splitEdits(edits: Edits, prefix: string): Promise<{ files: Edits; folders: Map<string, Edits> }> {
  const files: Edits = new Map();
  const folders = new Map<string, Edits>();
  for (const [path, text] of edits) {
    const slash = path.indexOf('/');
    const name = slash < 0 ? path : path.slice(0, slash);
    if (!isSafeName(name)) throw new Error(`${JSON.stringify(prefix + path)} is not a path that Git can store.`);
    if (slash < 0) files.set(path, text);
    else obtain(folders, name, () => new Map()).set(path.slice(slash + 1), text);
    if (shouldYield()) await yieldIfDue();
  }
  return { files, folders };
}

function sortKey(name: string): string {
  return Buffer.from(name).toString('latin1');
}

function row(mode: string, name: string, oid: string): Buffer {
  return Buffer.concat([Buffer.from(`${mode} ${name}\0`), Buffer.from(oid, 'hex')]);
}
