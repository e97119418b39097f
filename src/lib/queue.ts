import { isDeepStrictEqual } from 'node:util';
import { Activity } from './activity.ts';
import type { Clock } from './clock.ts';
import { backoff, retryOf } from './retry.ts';

export interface QueueOptions<Key> {
  /** Brings one key up to date. It may return a time in milliseconds after which to run again. */
  readonly run: (key: Key) => Promise<unknown>;
  /** A function is asked each time that the queue looks for keys to start. */
  readonly concurrency?: number | (() => number);
  readonly longestRetryMs?: number;
  /** Lower tiers go first. */
  readonly tierOf?: (key: Key) => number;
  /** `repeated` says that the key's last failure was the same. */
  readonly onFailure?: (key: Key, error: unknown, repeated: boolean) => void;
  /** Called when a key that had failed succeeds. */
  readonly onRecovery?: (key: Key) => void;
}

interface RunningTask {
  readonly tier: number;
  /** Whether later tiers wait for it. */
  barrier: boolean;
  /** What was asked of its key meanwhile. */
  again?: { at: number; restart: boolean };
}

interface Delay {
  readonly at: number;
  readonly afterFailure: boolean;
  readonly cancel?: () => void;
}

const LONGEST_RETRY_MS = 30_000;
const TOO_EARLY_MS = 400;
/** So many retries count as work under way, since most failures pass in a moment. */
const PROMPT_RETRIES = 4;
/** How long a slow run may keep later tiers waiting. */
const BARRIER_MS = 2000;

/** Keys that need work. It is the one place that decides what is tried again, and when. A loop is a queue of one key. */
export class WorkQueue<Key = string> {
  /** The last reported failure of each key that has not succeeded since. */
  readonly errors = new Map<Key, unknown>();
  /** Resolves when the first run has ended, either way, or the queue is stopped. */
  readonly tried: Promise<void>;
  #markTried = () => {};
  readonly #tiers: Set<Key>[] = [];
  readonly #running = new Map<Key, RunningTask>();
  readonly #runs = new Activity();
  readonly #delayed = new Map<Key, Delay>();
  /** The delayed keys that count as work under way. */
  readonly #dueSoon = new Set<Key>();
  readonly #failures = new Map<Key, number>();
  #inputs: ReadonlyMap<Key, unknown> = new Map();
  #state: 'open' | 'shut' | 'stopped' = 'open';
  #pumpScheduled = false;

  constructor(
    private readonly runtime: { clock: Clock; activity?: Activity },
    private readonly options: QueueOptions<Key>,
  ) {
    this.tried = new Promise((resolve) => {
      this.#markTried = resolve;
    });
  }

  get stopped(): boolean {
    return this.#state === 'stopped';
  }

  /** The keys that are due, and have not started. */
  get waiting(): Key[] {
    return this.#tiers.flatMap((tier) => [...tier]);
  }

  /** Runs a key within `delayMs`, so that a burst folds into one run. One that is backing off keeps waiting. */
  add(key: Key, delayMs = 0): void {
    this.#request(key, delayMs, false);
  }

  /** As `add`, for a key whose input has changed, so that its earlier failures no longer count. */
  restart(key: Key, delayMs = 0): void {
    this.#request(key, delayMs, true);
  }

  /** Restarts the keys whose input is new, gone or other than at the last call. True if there are any. */
  follow(inputs: ReadonlyMap<Key, unknown>): boolean {
    const keys = new Set([...inputs.keys(), ...this.#inputs.keys()]);
    const changed = [...keys].filter((key) => !isDeepStrictEqual(inputs.get(key), this.#inputs.get(key)));
    this.#inputs = inputs;
    for (const key of changed) this.restart(key);
    return changed.length > 0;
  }

  /** A shut queue collects keys and starts none. */
  setOpen(open: boolean): void {
    if (!this.stopped) this.#state = open ? 'open' : 'shut';
    this.#pumpSoon();
  }

  /** Starts nothing more. The promise is for the runs under way. */
  stop(): Promise<void> {
    this.#state = 'stopped';
    for (const key of this.#delayed.keys()) this.#undelay(key);
    this.runtime.activity?.set(this, false);
    this.#markTried();
    return this.#runs.idle();
  }

  #request(key: Key, delayMs: number, restart: boolean): void {
    if (this.stopped) return;
    const at = this.runtime.clock.elapsed() + delayMs;
    const [run, delay] = [this.#running.get(key), this.#delayed.get(key)];
    if (run) {
      run.again = { at: Math.min(at, run.again?.at ?? at), restart: restart || run.again?.restart === true };
      return;
    }
    if (restart) this.#failures.delete(key);
    else if (delay?.afterFailure) return;
    if (delayMs <= 0 || this.#tiers.some((tier) => tier.has(key))) this.#enqueue(key);
    else this.#delay(key, Math.min(at, delay?.at ?? at) - this.runtime.clock.elapsed(), false, true);
    this.#pumpSoon();
  }

  #enqueue(key: Key): void {
    this.#undelay(key);
    const tier = this.options.tierOf?.(key) ?? 0;
    while (this.#tiers.length <= tier) this.#tiers.push(new Set());
    for (const other of this.#tiers) if (other !== this.#tiers[tier]) other.delete(key);
    this.#tiers[tier]?.add(key);
    this.#pumpSoon();
  }

  #delay(key: Key, ms: number, afterFailure: boolean, soon: boolean): void {
    this.#undelay(key);
    if (this.stopped) return;
    const cancel = ms === Infinity ? undefined : this.runtime.clock.after(ms, () => this.#enqueue(key));
    this.#delayed.set(key, { at: this.runtime.clock.elapsed() + ms, afterFailure, cancel });
    if (soon) this.#dueSoon.add(key);
  }

  #undelay(key: Key): void {
    this.#delayed.get(key)?.cancel?.();
    this.#delayed.delete(key);
    this.#dueSoon.delete(key);
  }

  /** Not at once, so that keys which are added together start in the order of their tiers. */
  #pumpSoon(): void {
    const pending = this.#running.size + this.#dueSoon.size > 0 || this.#tiers.some((tier) => tier.size > 0);
    this.runtime.activity?.set(this, this.#state === 'open' && pending);
    if (this.#pumpScheduled) return;
    this.#pumpScheduled = true;
    queueMicrotask(() => {
      this.#pumpScheduled = false;
      this.#pump();
    });
  }

  #pump(): void {
    const { concurrency = 1 } = this.options;
    const most = typeof concurrency === 'number' ? concurrency : concurrency();
    for (const [tier, keys] of this.#tiers.entries()) {
      if (keys.size === 0) continue;
      for (const run of this.#running.values()) if (run.barrier && run.tier < tier) return;
      for (const key of keys) {
        if (this.#state !== 'open' || this.#running.size >= most) return;
        keys.delete(key);
        this.#runs.during(this.#work(key, tier));
      }
    }
  }

  async #work(key: Key, tier: number): Promise<void> {
    const failures = (this.#failures.get(key) ?? 0) + 1;
    const run: RunningTask = { tier, barrier: failures === 1 };
    this.#running.set(key, run);
    const lift = () => {
      run.barrier = false;
      this.#pumpSoon();
    };
    const cancelLift = this.options.tierOf && this.runtime.clock.after(BARRIER_MS, lift);
    try {
      const later = await this.options.run(key);
      this.#failures.delete(key);
      if (this.errors.delete(key)) this.options.onRecovery?.(key);
      if (typeof later === 'number') this.#delay(key, later, false, false);
    } catch (error) {
      if (retryOf(error) === 'early') this.#delay(key, TOO_EARLY_MS, true, true);
      else this.#fail(key, error, failures);
    }
    cancelLift?.();
    this.#markTried();
    this.#running.delete(key);
    if (run.again) this.#request(key, run.again.at - this.runtime.clock.elapsed(), run.again.restart);
    this.#pumpSoon();
  }

  #fail(key: Key, error: unknown, failures: number): void {
    const retry = retryOf(error);
    const { longestRetryMs = LONGEST_RETRY_MS, onFailure } = this.options;
    this.#failures.set(key, failures);
    // Losing a race with another writer is no news, unless it keeps happening.
    if (!this.stopped && !(retry === 'raced' && failures < PROMPT_RETRIES)) {
      const repeated = this.errors.has(key) && String(this.errors.get(key)) === String(error);
      this.errors.set(key, error);
      onFailure?.(key, error, repeated);
    }
    if (retry === 'never') this.#delay(key, Infinity, true, false);
    else {
      const soon = failures <= PROMPT_RETRIES && retry !== 'blocked';
      this.#delay(key, backoff(this.runtime.clock, failures, longestRetryMs, error), true, soon);
    }
  }
}
