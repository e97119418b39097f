import { BlockedError, hasStatus, isPermanent, TooEarlyError } from '../kube/errors.ts';
import { backoff } from './retry.ts';

export interface QueueOptions {
  readonly concurrency: number;
  /** Brings one key up to date. It may return a time in milliseconds after which to run again. */
  readonly run: (key: string) => Promise<number | undefined>;
  /** Lower tiers go first. */
  readonly tierOf?: (key: string) => number;
  readonly onFailure?: (key: string, error: unknown) => void;
}

const LONGEST_RETRY_MS = 30_000;
const TOO_EARLY_MS = 400;
/** Early retries count as work in progress, since most failures pass in a moment. */
const PROMPT_RETRIES = 4;
/** How long a slow job may hold back the tiers after its own. */
const BARRIER_MS = 2000;

/** Keys that need work. It is the one place that decides what is tried again, and when. */
export class WorkQueue {
  readonly #options: QueueOptions;
  readonly #tiers: Set<string>[] = [];
  readonly #running = new Map<string, { tier: number; barrier: boolean; again?: 'add' | 'restart' }>();
  readonly #delayed = new Map<string, { timer?: NodeJS.Timeout; prompt: boolean }>();
  readonly #failures = new Map<string, number>();
  #state: 'open' | 'shut' | 'stopped' = 'open';
  #pumpScheduled = false;

  constructor(options: QueueOptions) {
    this.#options = options;
  }

  get busy(): boolean {
    if (this.#state !== 'open') return false;
    if (this.#running.size > 0 || this.#tiers.some((tier) => tier.size > 0)) return true;
    return [...this.#delayed.values()].some(({ prompt }) => prompt);
  }

  /** A key that is backing off, or has failed for good, keeps waiting. */
  add(key: string): void {
    if (this.#state === 'stopped' || this.#delayed.has(key)) return;
    const running = this.#running.get(key);
    if (running) {
      running.again ??= 'add';
      return;
    }
    const tier = this.#options.tierOf?.(key) ?? 0;
    while (this.#tiers.length <= tier) this.#tiers.push(new Set());
    for (const other of this.#tiers) if (other !== this.#tiers[tier]) other.delete(key);
    this.#tiers[tier]?.add(key);
    this.#pumpSoon();
  }

  /** For a key whose input has changed, so that its earlier failures no longer count. */
  restart(key: string): void {
    clearTimeout(this.#delayed.get(key)?.timer);
    this.#delayed.delete(key);
    this.#failures.delete(key);
    const running = this.#running.get(key);
    if (running) running.again = 'restart';
    else this.add(key);
  }

  /** A shut queue collects keys and starts none. */
  setOpen(open: boolean): void {
    if (this.#state !== 'stopped') this.#state = open ? 'open' : 'shut';
    this.#pumpSoon();
  }

  stop(): void {
    this.#state = 'stopped';
    for (const { timer } of this.#delayed.values()) clearTimeout(timer);
  }

  /** Not at once, so that keys which are added together start in the order of their tiers. */
  #pumpSoon(): void {
    if (this.#pumpScheduled) return;
    this.#pumpScheduled = true;
    queueMicrotask(() => {
      this.#pumpScheduled = false;
      this.#pump();
    });
  }

  #pump(): void {
    for (const [tier, keys] of this.#tiers.entries()) {
      if (keys.size === 0) continue;
      for (const job of this.#running.values()) if (job.barrier && job.tier < tier) return;
      for (const key of keys) {
        if (this.#state !== 'open' || this.#running.size >= this.#options.concurrency) return;
        keys.delete(key);
        void this.#work(key, tier);
      }
    }
  }

  async #work(key: string, tier: number): Promise<void> {
    const failures = (this.#failures.get(key) ?? 0) + 1;
    const job: { tier: number; barrier: boolean; again?: 'add' | 'restart' } = { tier, barrier: failures === 1 };
    this.#running.set(key, job);
    const lift = setTimeout(() => {
      job.barrier = false;
      this.#pumpSoon();
    }, BARRIER_MS);
    try {
      const later = await this.#options.run(key);
      this.#failures.delete(key);
      if (later !== undefined) this.#delay(key, later, false);
    } catch (error) {
      if (error instanceof TooEarlyError) this.#delay(key, TOO_EARLY_MS, true);
      else this.#fail(key, error, failures, job.again === 'restart');
    }
    clearTimeout(lift);
    this.#running.delete(key);
    if (job.again) this[job.again](key);
    this.#pumpSoon();
  }

  #fail(key: string, error: unknown, failures: number, outdated: boolean): void {
    this.#failures.set(key, failures);
    // Losing a race with another writer is no news, unless it keeps happening.
    const raced = hasStatus(error, 409) && failures < PROMPT_RETRIES;
    if (!raced && !outdated && this.#state !== 'stopped') this.#options.onFailure?.(key, error);
    const prompt = failures <= PROMPT_RETRIES && !(error instanceof BlockedError || hasStatus(error, 403));
    if (isPermanent(error)) this.#delayed.set(key, { prompt: false });
    else this.#delay(key, backoff(failures, LONGEST_RETRY_MS, error), prompt);
  }

  #delay(key: string, ms: number, prompt: boolean): void {
    if (this.#state === 'stopped') return;
    const timer = setTimeout(() => {
      this.#delayed.delete(key);
      this.add(key);
    }, ms);
    this.#delayed.set(key, { timer, prompt });
  }
}
