import { createHash } from 'node:crypto';

/** GitHub's own limit for a file. Larger ones are not downloaded, and cannot be read. */
export const MAX_BLOB_BYTES = 100 * 2 ** 20;
export const SHA256_UNSUPPORTED = 'the repository uses SHA-256 object ids, and Berth reads only SHA-1 repositories.';

export interface GitObject {
  readonly type: 'commit' | 'tree' | 'blob';
  readonly bytes: Buffer;
}

export interface GitCommit {
  readonly tree: string;
  readonly parents: readonly string[];
  readonly message: string;
  /** As `Name <address>`. */
  readonly author: string;
  /** When it was committed, in milliseconds since the epoch. */
  readonly time: number;
  /** When it was first written, which a rebase leaves as it is. */
  readonly authored: number;
}

/** Somewhere that objects are read from. */
export interface Objects {
  /** Undefined when the commit is not here, as at the edge of a shallow history. */
  commit(oid: string): Promise<GitCommit | undefined>;
  /** The bytes of a tree or a blob. */
  read(oid: string): Promise<Buffer>;
}

export interface FolderEntry {
  readonly mode: string;
  readonly name: string;
  readonly oid: string;
  /** Where the entry lies in the tree's bytes. */
  readonly start: number;
  readonly end: number;
}

export const FOLDER_MODE = '40000';

export function tooLarge(): Error {
  return new Error(`The file is larger than ${MAX_BLOB_BYTES / 2 ** 20} MiB.`);
}

export function idOf({ type, bytes }: GitObject): string {
  return createHash('sha1').update(`${type} ${bytes.length}\0`).update(bytes).digest('hex');
}

/**
 * The entries of a tree object. isomorphic-git's parser is several times slower, and refuses a whole tree for one name
 * that Windows could not check out.
 */
export function parseFolder(bytes: Buffer): FolderEntry[] {
  const entries: FolderEntry[] = [];
  for (let start = 0; start < bytes.length; ) {
    const space = bytes.indexOf(0x20, start);
    const nul = space < 0 ? -1 : bytes.indexOf(0, space);
    const end = nul + 21;
    if (nul < 0 || end > bytes.length) throw new Error('The commit has a malformed folder.');
    const mode = bytes.toString('latin1', bytes[start] === 0x30 ? start + 1 : start, space);
    const name = bytes.toString('utf8', space + 1, nul);
    entries.push({ mode, name, oid: bytes.toString('hex', nul + 1, end), start, end });
    start = end;
  }
  return entries;
}

/** False for names that Git itself refuses to check out, which could lead out of a folder. */
export function isSafeName(name: string): boolean {
  return !/^(\.{0,2}|\.git)$|[/\0]/i.test(name);
}
