import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Tree } from '../source/tree.ts';
import { CacheFolder, type Contents } from './cache-folder.ts';
import { applyEdits, Differ, type Edits } from './edit.ts';
import { ancestry, edgeOf, hasGap, MAX_COMMITS, mergeBase } from './history.ts';
import { makeCommit } from './library.ts';
import { refOf } from './location.ts';
import { FOLDER_MODE, idOf, type Objects } from './objects.ts';
import { Pack, writePack } from './pack.ts';
import { PackSet } from './pack-set.ts';
import { type FetchRequest, Remote, type RemoteOptions } from './remote.ts';
import { withSignature } from './signatures/header.ts';
import type { TrustedSigners } from './signatures/trusted-signers.ts';
import type { Distrust, Sign } from './signatures/types.ts';
import { type OnIgnored, verifiedHistory } from './signatures/verified-history.ts';
import { type ActedOn, approvalsBetween, directivesBetween, type FoundDirectives } from './trailers.ts';
import { findEntry, Trees } from './trees.ts';

export interface StoreOptions extends RemoteOptions {
  /** Signs the commits that are made. */
  sign?: Sign;
  /** Whose commits are trusted. Absent when anyone's are. */
  signers?: TrustedSigners;
}

export interface PublishOptions {
  message: string;
  /** The paths that are Berth's to write and delete. */
  owns: (path: string) => boolean;
  /** Called each time that the tip has been read. It throws to stop the push. */
  check?: () => void;
}

interface Pushed {
  tip: string;
  committed: boolean;
}

export class StaleTipError extends Error {
  constructor(
    branch: string,
    readonly tip: string | undefined,
  ) {
    super(`The branch ${branch} has moved since it was read.`);
  }
}

/** How much history comes with a tip. More is fetched when more than this arrived at once. */
const HISTORY_DEPTH = 50;
const MAX_TIPS = 8;
const PUSH_ATTEMPTS = 8;

/** A cache of one remote's commits, kept in memory and copied to a folder. One process uses a folder at a time. */
export class Store {
  readonly #remote: Remote;
  readonly #folder: CacheFolder;
  readonly #sign?: Sign;
  readonly #signers?: TrustedSigners;
  readonly #tips: Contents['tips'] = new Map();
  readonly #pins: Contents['pins'] = new Map();
  readonly #trees = new Trees();
  readonly #differ = new Differ();
  readonly #closing = new AbortController();
  /** Fetches, pushes and compactions take turns. Reads and pins never wait for them. */
  readonly #inTurn = pLimit(1);
  readonly #saving = pLimit(1);
  #objects = new PackSet();

  private constructor(dir: string, options: StoreOptions) {
    this.#remote = new Remote(options, this.#closing.signal);
    this.#sign = options.sign;
    this.#signers = options.signers;
    this.#folder = new CacheFolder(dir, this.#remote.location.display);
  }

  static async open(dir: string, options: StoreOptions): Promise<Store> {
    const store = new Store(dir, options);
    const { packs, tips, pins } = await store.#folder.load();
    store.#objects = new PackSet(packs);
    for (const [ref, tip] of tips) if (store.#objects.has(tip.oid)) store.#tips.set(ref, tip);
    for (const [name, oid] of pins) if (store.#objects.has(oid)) store.#pins.set(name, oid);
    return store;
  }

  /**
   * The tip of a branch or a full ref. Undefined only when the remote answers and has no such branch. With `depth`,
   * that much history is downloaded even if the tip is already here.
   */
  async fetch(branch: string, depth?: number): Promise<string | undefined> {
    const ref = refOf(branch);
    return this.#change(async () => {
      const earlier = this.#tips.get(ref)?.oid;
      const tip = await this.#fetch(ref, depth);
      const gap = !depth && tip && earlier && tip !== earlier && (await hasGap(this.#objects, tip, earlier));
      return gap ? this.#fetch(ref, MAX_COMMITS) : tip;
    });
  }

  async has(oid: string): Promise<boolean> {
    return this.#objects.has(oid);
  }

  /** It stays readable for as long as it is referenced. */
  tree(oid: string, folder = '.'): Tree {
    return this.#trees.of(this.#objects, oid, folder);
  }

  async readText(oid: string, path: string): Promise<string | undefined> {
    const objects = this.#objects;
    const entry = await findEntry(objects, oid, path);
    if (!entry || entry.mode === FOLDER_MODE || entry.mode === '160000') return undefined;
    return new TextDecoder().decode(await objects.read(entry.oid));
  }

  /** Keeps a commit through restarts and compaction, until the name is given to another. */
  async pin(name: string, oid: string): Promise<void> {
    if (!this.#objects.has(oid)) throw new Error(`Commit ${oid} has not been fetched.`);
    this.#pins.set(name, oid);
    await this.#save();
  }

  async pinned(name: string): Promise<string | undefined> {
    return this.#pins.get(name);
  }

  get verifies(): boolean {
    return this.#signers !== undefined;
  }

  /** Undefined for a commit that is trusted. Only the commit itself is read, and none of its files. */
  async distrustOf(oid: string): Promise<Distrust | undefined> {
    if (!this.#objects.has(oid)) throw new Error(`Commit ${oid} has not been fetched.`);
    return this.#signers?.distrustOf(await this.#objects.read(oid));
  }

  async approvals(head: string, since?: string, onIgnored?: OnIgnored): Promise<Set<string>> {
    return approvalsBetween(await this.#trustedHistory(head, since, onIgnored), head, since);
  }

  async directives(head: string, since?: ActedOn): Promise<FoundDirectives> {
    return directivesBetween(await this.#trustedHistory(head, since?.revision), head, since);
  }

  async #trustedHistory(head: string, since: string | undefined, onIgnored?: OnIgnored): Promise<Objects> {
    const objects = this.#objects;
    if (!this.#signers) return objects;
    const earlier = since && objects.has(since) ? since : (await objects.commit(head))?.parents[0];
    return verifiedHistory(objects, this.#signers, earlier, onIgnored);
  }

  mergeBase(one: string, other: string): Promise<string | undefined> {
    return mergeBase(this.#objects, one, other);
  }

  /** In milliseconds since the epoch. */
  async commitTime(oid: string): Promise<number | undefined> {
    return (await this.#objects.commit(oid))?.time;
  }

  async commitMessage(oid: string): Promise<string | undefined> {
    return (await this.#objects.commit(oid))?.message;
  }

  /** Makes the owned paths of a branch equal `files`, in one commit on top of whatever is there. */
  publish(
    branch: string,
    files: ReadonlyMap<string, string>,
    { message, owns, check }: PublishOptions,
  ): Promise<Pushed> {
    return this.#push(branch, message, async (tip) => {
      check?.();
      return this.#differ.edits(tip ? await this.tree(tip).list() : [], files, owns);
    });
  }

  /** Commits edits that were worked out from a known tip, or from no branch, and gives the new tip. */
  async edit(branch: string, expectedTip: string | undefined, edits: Edits, message: string): Promise<string> {
    const { tip } = await this.#push(branch, message, async (found) => {
      if (found !== expectedTip) throw new StaleTipError(branch, found);
      return edits;
    });
    return tip;
  }

  #push(branch: string, message: string, editsOn: (tip: string | undefined) => Promise<Edits>): Promise<Pushed> {
    return this.#change(async () => {
      const ref = refOf(branch);
      let tip = await this.#fetch(ref);
      for (let attempt = 1; ; attempt++) {
        const edits = await editsOn(tip);
        if (tip && edits.size === 0) return { tip, committed: false };
        const parent = tip ? await this.#objects.commit(tip) : undefined;
        const { tree, created } = await applyEdits(this.#objects, parent?.tree, edits);
        const unsigned = await makeCommit(tree, tip, message);
        const commit = this.#sign ? withSignature(unsigned, await this.#sign(unsigned.bytes)) : unsigned;
        const oid = idOf(commit);
        const pack = await writePack([commit, ...created]);
        try {
          await this.#remote.upload(ref, tip, oid, pack);
        } catch (error) {
          // A race and a protected branch are refused alike, and an answer can be lost. The tip tells them apart.
          await sleep(Math.random() * 25 * attempt);
          const now = await this.#fetch(ref).catch(() => tip);
          if (now === oid) return { tip: oid, committed: true };
          if (now === tip || attempt === PUSH_ATTEMPTS) throw error;
          tip = now;
          continue;
        }
        this.#objects.add(await Pack.fromBytes(pack));
        await this.#remember(ref, oid, 1);
        return { tip: oid, committed: true };
      }
    });
  }

  /** Aborts what is in flight. Commits that are already here can still be read. */
  async close(): Promise<void> {
    this.#closing.abort(new Error('Berth is stopping.'));
    await this.#inTurn(() => this.#saving(() => {}));
  }

  async #fetch(ref: string, depth?: number): Promise<string | undefined> {
    const { tip, pack } = await this.#remote.download(ref, async (found) =>
      this.#objects.has(found) && !depth ? undefined : this.#fetchRequest(depth ?? HISTORY_DEPTH),
    );
    if (!tip) return undefined;
    if (pack) this.#objects.add(await Pack.fromBytes(pack));
    if (!(await this.#objects.commit(tip))) throw new Error(`The Git remote named commit ${tip}, but did not send it.`);
    if (pack || this.#tips.get(ref)?.oid !== tip) await this.#remember(ref, tip, depth ?? HISTORY_DEPTH);
    return tip;
  }

  async #fetchRequest(depth: number): Promise<FetchRequest> {
    const haves = [...new Set([...this.#tips.values()].map(({ oid }) => oid))];
    return { depth, haves, shallows: edgeOf(await ancestry(this.#objects, haves)).map(([oid]) => oid) };
  }

  async #remember(ref: string, oid: string, depth: number): Promise<void> {
    this.#tips.delete(ref);
    this.#tips.set(ref, { oid, depth });
    for (const oldest of [...this.#tips.keys()].slice(0, -MAX_TIPS)) this.#tips.delete(oldest);
    // A full disk must not stop delivery. The next save writes what this one could not, and `pin` reports a failure.
    await this.#save().catch(() => {});
  }

  #save(): Promise<void> {
    return this.#saving(() => this.#folder.save({ packs: this.#objects.packs, tips: this.#tips, pins: this.#pins }));
  }

  /** Runs work that may add a pack. The caller does not wait for the compaction that may follow. */
  #change<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#inTurn(work);
    // A compaction that fails has changed nothing, and the next change tries again.
    this.#inTurn(() => this.#compact()).catch(() => {});
    return result;
  }

  async #compact(): Promise<void> {
    if (!this.#objects.overgrown) return;
    const tips = [...this.#tips.values()].map(({ oid, depth }) => [oid, depth] as const);
    const pins = [...this.#pins.values()].map((oid) => [oid, 1] as const);
    const compacted = await this.#objects.compacted([...tips, ...pins], this.#closing.signal);
    const pinnedMeanwhile = [...this.#pins.values()].some((oid) => !compacted.has(oid));
    if (pinnedMeanwhile) return;
    this.#objects = compacted;
    await this.#save();
  }
}
