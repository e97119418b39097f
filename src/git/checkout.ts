import fs from 'node:fs';
import path from 'node:path';
import type { Tree } from '../source/tree.ts';
import { askGit, runGit } from './command.ts';
import { diskRepository, isNotFound, type LibraryRepository, readCommit, readObject } from './library.ts';
import { refOf } from './location.ts';
import { type Merge, merge } from './merge.ts';
import { MAX_BLOB_BYTES, type Objects, SHA256_UNSUPPORTED, tooLarge } from './objects.ts';
import { type ActedOn, approvalsBetween, directivesBetween, type FoundDirectives } from './trailers.ts';
import { Trees } from './trees.ts';
import { workingTree } from './working-tree.ts';

const SHALLOW_ADVICE = 'This clone is shallow: run git fetch --unshallow, or check out the full history in CI.';

/** The repository that a file or folder is in. Undefined outside one. */
export async function openCheckout(target: string): Promise<Checkout | undefined> {
  const place = fs.realpathSync(target);
  let root = place;
  while (!fs.existsSync(path.join(root, '.git'))) {
    if (root === path.dirname(root)) return undefined;
    root = path.dirname(root);
  }
  return new Checkout(root, path.relative(root, place).split(path.sep).join('/') || '.');
}

/** A user's own clone, which is only read. The git command answers for refs and the index, which have many formats. */
export class Checkout {
  readonly #trees = new Trees();
  #repositories: Promise<LibraryRepository[]> | undefined;

  readonly #objects: Objects = {
    commit: (oid) => this.#find((repository) => readCommit(repository, oid)),
    read: async (oid) => {
      const object = await this.#find((repository) => readObject(repository, oid));
      if (object) return object.bytes;
      throw new Error(`This clone lacks object ${oid}. If it is a partial clone, clone again without --filter.`);
    },
  };

  constructor(
    readonly root: string,
    /** The opened path's place in the repository, with forward slashes, or `.` for its root. */
    readonly folder: string,
  ) {}

  /** The commit that anything `git rev-parse` knows stands for. Throws if there is none. */
  async resolve(ref: string): Promise<string> {
    const oid = await this.#lookUp(ref);
    if (oid) return oid;
    const advice = (await this.#lookUp(`origin/${ref}`))
      ? `Did you mean origin/${ref}?`
      : (await this.#isShallow())
        ? SHALLOW_ADVICE
        : 'Check the name, or fetch it first.';
    throw new Error(`${JSON.stringify(ref)} is not a branch, tag or commit of this repository. ${advice}`);
  }

  /** The whole repository at a commit, or one folder of it. */
  tree(oid: string, folder = '.'): Tree {
    const tree = this.#trees.of(this.#objects, oid, folder);
    let huge: Promise<Set<string>> | undefined;
    return {
      list: tree.list,
      read: async (entry) => {
        huge ??= this.#hugeBlobs(oid);
        if ((await huge).has(entry.id)) throw tooLarge();
        return tree.read(entry);
      },
    };
  }

  /** In milliseconds since the epoch. */
  async commitTime(oid: string): Promise<number> {
    return Number(await runGit(this.root, ['log', '-1', '--no-show-signature', '--format=%ct', oid, '--'])) * 1000;
  }

  /** The newest of a local branch and its remote-tracking branches. */
  async branchTip(name: string): Promise<string | undefined> {
    const patterns = [refOf(name), `refs/remotes/*/${name}`];
    const format = '--format=%(objectname) %(refname)';
    const lines = (await runGit(this.root, ['for-each-ref', '--sort=-committerdate', format, ...patterns])).split('\n');
    const tips = lines.filter((line) => line.endsWith(`/${name}`)).map((line) => line.slice(0, line.indexOf(' ')));
    if (new Set(tips).size < 2) return tips[0];
    // Times have whole seconds, and clocks differ, so a commit that builds on another wins first.
    const independent = await runGit(this.root, ['merge-base', '--independent', ...tips]);
    return tips.find((tip) => independent.includes(tip));
  }

  approvals(head: string, since?: string): Promise<Set<string>> {
    return approvalsBetween(this.#objects, head, since);
  }

  directives(head: string, since?: ActedOn): Promise<FoundDirectives> {
    return directivesBetween(this.#objects, head, since);
  }

  /** The whole repository as merging `head`, or else the working tree, into `base` would leave it. */
  async mergedTree(base: string, head: string | undefined): Promise<Merge> {
    const [baseOid, headOid] = [await this.resolve(base), await this.resolve(head ?? 'HEAD')];
    const ancestor = await askGit(this.root, ['merge-base', baseOid, headOid]);
    if (!ancestor) {
      const advice = (await this.#isShallow()) ? SHALLOW_ADVICE : 'They cannot be merged.';
      throw new Error(`${base} and ${head ?? 'HEAD'} have no commit in common here. ${advice}`);
    }
    const uncommitted = head === undefined ? await workingTree(this.root, this.#objects) : undefined;
    return merge(this, { ancestor, base: baseOid, head: headOid }, uncommitted);
  }

  async #lookUp(ref: string): Promise<string | undefined> {
    if (/^[-^]|\0/.test(ref)) return undefined;
    const verify = (name: string) => askGit(this.root, ['rev-parse', '--verify', '--quiet', name]);
    // In two steps, since a suffix would become part of a search such as ":/fix".
    const oid = await verify(ref);
    return oid && verify(`${oid}^{commit}`);
  }

  async #isShallow(): Promise<boolean> {
    return (await runGit(this.root, ['rev-parse', '--is-shallow-repository'])) === 'true';
  }

  async #hugeBlobs(commit: string): Promise<Set<string>> {
    const filter = [`--filter=blob:limit=${MAX_BLOB_BYTES + 1}`, '--filter-print-omitted', '--missing=allow-any'];
    const omitted = await runGit(this.root, ['rev-list', '--objects', '--quiet', ...filter, `${commit}^{tree}`]);
    return new Set(omitted.match(/(?<=^~)\w+/gm));
  }

  async #find<T>(read: (repository: LibraryRepository) => Promise<T>): Promise<T | undefined> {
    this.#repositories ??= objectFolders(this.root).then((folders) => folders.map(diskRepository));
    for (const repository of await this.#repositories) {
      try {
        return await read(repository);
      } catch (error) {
        if (!isNotFound(error)) throw error;
      }
    }
    return undefined;
  }
}

/** The repository's own objects, which a linked worktree shares, and those that it borrows. */
async function objectFolders(root: string): Promise<string[]> {
  const [format, own = ''] = (await runGit(root, ['rev-parse', '--show-object-format', '--git-path', 'objects'])).split(
    '\n',
  );
  if (format === 'sha256') throw new Error(`Cannot read commits of ${root}: ${SHA256_UNSUPPORTED}`);
  const folders = new Set([path.resolve(root, own)]);
  for (const folder of folders) {
    const list = path.join(folder, 'info', 'alternates');
    const lines = fs.existsSync(list) ? fs.readFileSync(list, 'utf8').split('\n') : [];
    for (const line of lines) if (line && !line.startsWith('#')) folders.add(path.resolve(folder, line));
  }
  return [...folders];
}
