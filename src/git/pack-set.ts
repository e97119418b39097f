import { sumOf } from '../lib/collections.ts';
import { yieldIfDue } from '../lib/yield.ts';
import { ancestry } from './history.ts';
import {
  FOLDER_MODE,
  type GitCommit,
  type GitObject,
  MAX_BLOB_BYTES,
  type Objects,
  parseFolder,
  tooLarge,
} from './objects.ts';
import { Pack, writePack } from './pack.ts';

const MAX_PACKS = 64;
const SLACK_BYTES = 16 * 2 ** 20;

/**
 * The objects of a cache. Packs are only added, and a commit's files are in its own pack or an earlier one. Compaction
 * makes a new set, so whoever still has this one can go on reading.
 */
export class PackSet implements Objects {
  readonly packs: Pack[] = [];
  readonly #homes = new Map<string, Pack>();
  #settledBytes: number;

  constructor(packs: readonly Pack[] = []) {
    for (const pack of packs) this.add(pack);
    this.#settledBytes = bytesOf(packs.slice(0, 2));
  }

  add(pack: Pack): void {
    if (this.packs.length === 0) this.#settledBytes = pack.bytes.length;
    this.packs.push(pack);
    for (const oid of pack.oids()) this.#homes.set(oid, pack);
  }

  has(oid: string): boolean {
    return this.#homes.has(oid);
  }

  async commit(oid: string): Promise<GitCommit | undefined> {
    return this.#homes.get(oid)?.commit(oid);
  }

  async read(oid: string): Promise<Buffer> {
    await yieldIfDue();
    // A commit arrives whole, apart from the files that the remote was asked to leave out.
    const bytes = (await this.#homes.get(oid)?.read(oid))?.bytes;
    if (!bytes || bytes.length > MAX_BLOB_BYTES) throw tooLarge();
    return bytes;
  }

  get overgrown(): boolean {
    return this.packs.length > MAX_PACKS || bytesOf(this.packs) > 2 * this.#settledBytes + SLACK_BYTES;
  }

  /** A set that contains each root with its history to the given depth. */
  async compacted(roots: Iterable<readonly [oid: string, depth: number]>, signal: AbortSignal): Promise<PackSet> {
    const wanted = new Set<string>();
    for (const [root, depth] of roots) {
      for (const [oid, { tree }] of await ancestry(this, [root], { depth })) {
        signal.throwIfAborted();
        await this.#mark(tree, wanted.add(oid));
      }
    }
    // The first pack depends on no other and is usually most of the bytes, so it stays while it is mostly in use.
    const [first] = this.packs;
    const inFirst = [...(first?.oids() ?? [])].filter((oid) => wanted.has(oid));
    const kept = first && inFirst.length * 2 >= first.size ? [first] : [];
    if (kept.length > 0) for (const oid of inFirst) wanted.delete(oid);
    if (wanted.size === 0) return new PackSet(kept);
    return new PackSet([...kept, await Pack.fromBytes(await writePack(this.#objects(wanted, signal)))]);
  }

  async #mark(tree: string, wanted: Set<string>): Promise<void> {
    if (wanted.has(tree)) return;
    wanted.add(tree);
    for (const { mode, oid } of parseFolder(await this.read(tree))) {
      if (mode === FOLDER_MODE) await this.#mark(oid, wanted);
      else if (mode !== '160000') wanted.add(oid);
    }
  }

  async *#objects(oids: Iterable<string>, signal: AbortSignal): AsyncGenerator<GitObject> {
    for (const oid of oids) {
      signal.throwIfAborted();
      const home = this.#homes.get(oid);
      if (home) yield await home.read(oid);
    }
  }
}

function bytesOf(packs: readonly Pack[]): number {
  return sumOf(packs, ({ bytes }) => bytes.length);
}
