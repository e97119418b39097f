import fs from 'node:fs';
import git, { type FsClient } from 'isomorphic-git';
import { FileSystem } from 'isomorphic-git/models';
import type { GitCommit, GitObject } from './objects.ts';

/** What every isomorphic-git call takes. Without the cache, each read would load its pack again. */
export interface LibraryRepository {
  readonly fs: FsClient;
  readonly gitdir: string;
  readonly cache: object;
}

const GITDIR = '/git';
const A_FOLDER = { isDirectory: () => true };
const AUTHOR = { name: 'Berth', email: 'berth@berth.invalid' };

/** A repository whose files, named from its root, are in a map. */
export function memoryRepository(files: Map<string, Buffer>): LibraryRepository {
  const inside = (file: string) => file.slice(GITDIR.length + 1);
  return withFiles({
    read: async (file: string) => files.get(inside(file)) ?? null,
    write: async (file: string, bytes: Buffer) => void files.set(inside(file), bytes),
    exists: async (file: string) => files.has(inside(file)),
    readdir: async (folder: string) => {
      const prefix = `${inside(folder)}/`;
      return [...files.keys()].filter((file) => file.startsWith(prefix)).map((file) => file.slice(prefix.length));
    },
  });
}

/** A repository's objects on disk, for commands that have nothing else to do meanwhile. */
export function diskRepository(objectsFolder: string): LibraryRepository {
  const onDisk = (file: string) => objectsFolder + file.slice(`${GITDIR}/objects`.length);
  // A trip through the thread pool for each of these costs more than unpacking the object.
  return withFiles({
    read: async (file: string) => (fs.existsSync(onDisk(file)) ? fs.readFileSync(onDisk(file)) : null),
    exists: async (file: string) => fs.existsSync(onDisk(file)),
    readdir: async (folder: string) => (fs.existsSync(onDisk(folder)) ? fs.readdirSync(onDisk(folder)) : null),
  });
}

function withFiles(methods: object): LibraryRepository {
  const files = Object.assign(new FileSystem(fs), { _stat: async () => A_FOLDER }, methods);
  return { fs: files as unknown as FsClient, gitdir: GITDIR, cache: {} };
}

export async function readObject(repository: LibraryRepository, oid: string): Promise<GitObject> {
  const { type, object } = await git.readObject({ ...repository, oid, format: 'content' });
  const { buffer, byteOffset, byteLength } = object as Uint8Array;
  return { type: type as GitObject['type'], bytes: Buffer.from(buffer, byteOffset, byteLength) };
}

export async function readCommit(repository: LibraryRepository, oid: string): Promise<GitCommit> {
  const { tree, parent, message, author, committer } = (await git.readCommit({ ...repository, oid })).commit;
  const [time, authored] = [committer.timestamp * 1000, author.timestamp * 1000];
  return { tree, parents: parent, message, author: `${author.name} <${author.email}>`, time, authored };
}

export async function makeCommit(tree: string, parent: string | undefined, message: string): Promise<GitObject> {
  const repository = memoryRepository(new Map());
  const author = { ...AUTHOR, timestamp: Math.floor(Date.now() / 1000), timezoneOffset: 0 };
  const commit = {
    tree,
    parent: parent ? [parent] : [],
    author,
    committer: author,
    message: message.replaceAll('\0', ''),
  };
  return readObject(repository, await git.writeCommit({ ...repository, commit }));
}

export function isNotFound(error: unknown): boolean {
  return error instanceof git.Errors.NotFoundError;
}
