import type { Logger } from 'pino';
import { messageOf } from '../api/problem.ts';
import type { Store } from '../git/store.ts';
import { watchLocalRepository } from '../git/watch.ts';
import { Loop } from './loop.ts';
import type { Settings } from './settings.ts';

/** Keeps the tip of the source branch at hand. It has a loop of its own, so that a hanging remote delays no pass. */
export class Fetcher {
  head?: { readonly revision: string; readonly seenAt: number };
  /** When the remote last answered, in milliseconds since the epoch. */
  fetchedAt?: number;
  /** Called after each attempt, with whether it found a new tip. */
  onAttempt: (moved: boolean) => void = () => {};
  /** Resolves when the first attempt has ended, either way. */
  readonly tried: Promise<void>;
  readonly #loop: Loop;
  readonly #watching: Promise<{ close(): Promise<void> } | undefined>;

  constructor(
    readonly store: Store,
    { remote, branch, intervalMs }: Settings,
    log: Logger,
  ) {
    let tried: () => void;
    this.tried = new Promise((resolve) => {
      tried = resolve;
    });
    const fetch = async () => {
      const revision = await store.fetch(branch);
      if (!revision) throw new Error(`The repository has no branch ${branch}.`);
      if (this.#loop.error) log.info('fetching works again');
      const moved = revision !== this.head?.revision;
      if (moved) this.head = { revision, seenAt: performance.now() };
      this.fetchedAt = Date.now();
      this.#loop.wake(intervalMs, true);
      tried();
      this.onAttempt(moved);
    };
    this.#loop = new Loop(fetch, intervalMs, (error, failures) => {
      log[failures === 1 ? 'warn' : 'debug']({ error: messageOf(error) }, 'cannot fetch');
      tried();
      this.onAttempt(false);
    });
    this.#watching = watchLocalRepository(remote.url, branch, () => this.wake());
    // The watch comes first, so that no push falls between the two.
    void this.#watching.finally(() => this.wake());
  }

  /** Why the last attempt failed. */
  get error(): unknown {
    return this.#loop.error;
  }

  wake(): void {
    this.#loop.wake();
  }

  async stop(): Promise<void> {
    await Promise.all([this.#loop.stop(), this.store.close(), this.#watching.then((watch) => watch?.close())]);
  }
}
