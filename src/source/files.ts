import { posix } from 'node:path';
import { errorIn, messageOf, type Problem } from '../api/problem.ts';
import { append } from '../lib/collections.ts';
import { inMiB, MAX_FILE_BYTES } from './limits.ts';
import { decode } from './text.ts';
import type { Tree, TreeEntry } from './tree.ts';

const MAX_LINK_HOPS = 40;
const LFS_POINTER = Buffer.from('version https://git-lfs.github.com/spec/');

export type Place =
  | { type: 'file'; path: string; entry: TreeEntry }
  | { type: 'folder' | 'missing' | 'submodule'; path: string }
  /** `path` leads from the tree's root to somewhere outside it. */
  | { type: 'outside'; path: string }
  /** `path` is the symbolic link that leads out of the tree, or round in a circle. */
  | { type: 'bad link'; path: string };

/** A file that exists but whose content cannot be had. */
export class Unreadable extends Error {
  readonly problem: Problem;

  constructor(
    file: string,
    message: string,
    readonly transient = false,
  ) {
    super(`${file} ${message}`);
    this.problem = errorIn(file, message);
  }
}

/** For `catch`: gives an Unreadable as a value, and throws anything else on. */
export function asUnreadable(error: unknown): Unreadable {
  if (error instanceof Unreadable) return error;
  throw error;
}

export const parentOf = (path: string) => path.slice(0, Math.max(0, path.lastIndexOf('/')));
export const baseOf = (path: string) => path.slice(path.lastIndexOf('/') + 1);
export const joined = (folder: string, name: string) => (folder ? `${folder}/${name}` : name);
/** A path inside a folder, from that folder. */
export const below = (folder: string, path: string) => (folder === '' ? path : path.slice(folder.length + 1));
export const isWithin = (path: string, folder: string) =>
  folder === '' || (path.startsWith(folder) && (path.length === folder.length || path[folder.length] === '/'));

/** A tree's entries by path, with symbolic links resolved inside the tree and never on the disk. The root is ''. */
export class Files {
  /** The folder that is read: the one that holds berth.yaml. */
  folder = '';
  /** Whether the tree failed to give a file, which it may not do next time. */
  failedToRead = false;
  #index: { byPath: Map<string, TreeEntry>; byFolder: Map<string, TreeEntry[]> } | undefined;

  constructor(
    readonly tree: Tree,
    readonly entries: readonly TreeEntry[],
    private readonly whyHidden: (path: string) => string | undefined = () => undefined,
  ) {}

  /** The same without the paths that `whyHidden` gives a reason for. It finishes a sentence, as `whyNot` does. */
  hiding(whyHidden: (path: string) => string | undefined): Files {
    const files = new Files(
      this.tree,
      this.entries.filter(({ path }) => whyHidden(path) === undefined),
      whyHidden,
    );
    files.folder = this.folder;
    return files;
  }

  /** Makes a folder the one to read. One that is not there must not pass for an empty one. */
  async enter(folder: string): Promise<void> {
    if (folder === '.') return;
    const place = await this.resolve('', folder.replace(/^\/+/, ''));
    if (place.type !== 'folder') throw new Unreadable(folder, `is the folder to read, but it ${this.whyNot(place)}`);
    this.folder = place.path;
  }

  /** How a path is shown to people: from the folder that is read. */
  name(path: string): string {
    if (this.folder === '') return path;
    if (path.startsWith(`${this.folder}/`)) return path.slice(this.folder.length + 1);
    return posix.relative(`/${this.folder}`, `/${path}`) || '.';
  }

  /** What is cached for a file includes its name, which depends on the folder that is read. */
  versionOf({ id }: TreeEntry): string {
    return this.folder === '' ? id : `${id} ${this.folder}`;
  }

  /** Every entry in a folder, at any depth. */
  under(folder: string): readonly TreeEntry[] {
    return folder === '' ? this.entries : (this.#indexed().byFolder.get(folder) ?? []);
  }

  /** What a relative path leads to, from a folder that is itself free of links. */
  async resolve(from: string, reference: string): Promise<Place> {
    if (reference.startsWith('/')) return { type: 'outside', path: reference };
    const { byPath, byFolder } = this.#indexed();
    const steps: { name: string; link?: string }[] = reference.split('/').map((name) => ({ name }));
    let path = from;
    let hops = 0;
    for (let step = steps.shift(); step; step = steps.shift()) {
      if (step.name === '' || step.name === '.') continue;
      if (step.name === '..' && path === '') {
        if (step.link) return { type: 'bad link', path: step.link };
        return { type: 'outside', path: posix.join('..', ...steps.map(({ name }) => name)) };
      }
      path = step.name === '..' ? parentOf(path) : joined(path, step.name);
      const entry = byPath.get(path);
      if (entry?.type === 'submodule') return { type: 'submodule', path };
      if (entry?.type !== 'symlink') continue;
      const target = decode(await this.read(entry));
      if (target.startsWith('/') || ++hops > MAX_LINK_HOPS) return { type: 'bad link', path };
      steps.unshift(...target.split('/').map((name) => ({ name, link: entry.path })));
      path = parentOf(path);
    }
    const entry = byPath.get(path);
    if (entry) return { type: 'file', path, entry };
    return { type: path === '' || byFolder.has(path) ? 'folder' : 'missing', path };
  }

  /** Finishes the sentence "X ..." about a place that gives no content. */
  whyNot({ type, path }: Place): string {
    const name = this.name(path);
    if (type === 'submodule') {
      return `is in the Git submodule ${name}, which Berth does not fetch. Copy its files in, as git subtree does.`;
    }
    if (type === 'bad link') return `goes through the symbolic link ${name}, which leaves the repository or loops.`;
    if (type === 'outside') return 'is outside the repository.';
    return this.whyHidden(path) ?? (type === 'missing' ? 'does not exist, or Git ignores it.' : `is a ${type}.`);
  }

  async read(entry: TreeEntry, maxBytes = MAX_FILE_BYTES): Promise<Uint8Array> {
    const refuse = (message: string, transient?: boolean) => new Unreadable(this.name(entry.path), message, transient);
    const tooLarge = () =>
      refuse(`is larger than the limit of ${inMiB(maxBytes)} a file. Split it, or list it under ignore in berth.yaml.`);
    if ((entry.size ?? 0) > maxBytes) throw tooLarge();
    const bytes = await this.tree.read(entry).catch((error) => {
      this.failedToRead = true;
      throw refuse(`cannot be read: ${messageOf(error)}`, true);
    });
    if (bytes.length > maxBytes) throw tooLarge();
    if (bytes.length < 1024 && LFS_POINTER.equals(bytes.subarray(0, LFS_POINTER.length))) {
      throw refuse('is a Git LFS pointer, and Berth does not fetch LFS content. Commit the file itself.');
    }
    return bytes;
  }

  /** Built on first use: a repository of plain manifests never needs it. */
  #indexed() {
    if (this.#index) return this.#index;
    const byPath = new Map<string, TreeEntry>();
    const byFolder = new Map<string, TreeEntry[]>();
    for (const entry of this.entries) {
      byPath.set(entry.path, entry);
      for (let folder = parentOf(entry.path); folder; folder = parentOf(folder)) append(byFolder, folder, entry);
    }
    this.#index = { byPath, byFolder };
    return this.#index;
  }
}
