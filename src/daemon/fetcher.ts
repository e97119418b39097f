import { messageOf } from '../api/problem.ts';
import type { Store } from '../git/store.ts';
import { watchLocalRepository } from '../git/watch.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Ambient } from '../lib/runtime.ts';
import type { Settings } from './settings.ts';

const FETCH = 'fetch';
/** A remote that drops packets gives no error until the fetch times out, which is long after this. */
const SLOW_FETCH_MS = 30_000;

/** Keeps the tip of the source branch at hand. It has a queue of its own, so that a hanging remote delays no pass. */
export class Fetcher {
  head?: { readonly revision: string; readonly seenAt: number };
  /** False from `refresh` until a fetch that began after it has succeeded. */
  isFresh = true;
  /** When the remote last answered, in milliseconds since the epoch. */
  fetchedAt?: number;
  /** Called after each attempt, with whether it found a new tip, or made sure of one after `refresh`. */
  onAttempt: (moved: boolean) => void = () => {};
  /** Resolves when the first attempt has ended, either way. */
  readonly tried: Promise<void>;
  readonly #queue: WorkQueue;
  readonly #clock: Ambient['clock'];
  /** When the attempt that is under way began. */
  #askedAt?: number;
  /** Those who wait for an attempt that has yet to begin. */
  readonly #refreshing: (() => void)[] = [];
  readonly #watching: Promise<{ close(): Promise<void> } | undefined>;

  constructor(
    readonly store: Store,
    { remote, branch, intervalMs }: Pick<Settings, 'remote' | 'branch' | 'intervalMs'>,
    { log, clock }: Ambient,
  ) {
    this.#clock = clock;
    const fetch = async () => {
      this.#askedAt = clock.elapsed();
      const waiting = this.#refreshing.splice(0);
      const revision = await store.fetch(branch).finally(() => {
        this.#askedAt = undefined;
        // By then the queue has noted how it ended.
        for (const resolve of waiting) clock.after(0, resolve);
      });
      if (!revision) throw new Error(`The repository has no branch ${branch}.`);
      const moved = revision !== this.head?.revision;
      if (moved) this.head = { revision, seenAt: clock.elapsed() };
      this.fetchedAt = clock.now();
      const wasFresh = this.isFresh;
      this.isFresh = this.#refreshing.length === 0;
      this.onAttempt(moved || !wasFresh);
      return intervalMs;
    };
    const onFailure = (_key: string, error: unknown, repeated: boolean) => {
      log[repeated ? 'debug' : 'warn']({ error: messageOf(error) }, 'cannot fetch');
      this.onAttempt(false);
    };
    const onRecovery = () => log.info('fetching works again');
    this.#queue = new WorkQueue({ clock }, { run: fetch, longestRetryMs: intervalMs, onFailure, onRecovery });
    this.tried = this.#queue.tried;
    this.#watching = watchLocalRepository(remote.url, branch, () => this.wake());
    // The watch comes first, so that no push falls between the two.
    void this.#watching.finally(() => this.wake());
  }

  /** Why the last attempt failed. */
  get error(): unknown {
    return this.#queue.errors.get(FETCH);
  }

  /** Why `head` may be out of date. */
  get trouble(): string | undefined {
    if (this.error) return messageOf(this.error);
    const isSlow = this.#askedAt !== undefined && this.#clock.elapsed() - this.#askedAt > SLOW_FETCH_MS;
    return isSlow ? `A fetch has not ended after ${SLOW_FETCH_MS / 1000} seconds.` : undefined;
  }

  /** Doubts `head` until the remote has been asked again. The promise is for that attempt, however it ends. */
  refresh(): Promise<void> {
    this.isFresh = false;
    void this.#watching.finally(() => this.wake());
    return new Promise((resolve) => this.#refreshing.push(resolve));
  }

  wake(): void {
    this.#queue.restart(FETCH);
  }

  async stop(): Promise<void> {
    await Promise.all([this.#queue.stop(), this.store.close(), this.#watching.then((watch) => watch?.close())]);
  }
}
