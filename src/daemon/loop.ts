import { backoff } from '../lib/retry.ts';

/** Work that is asked for often and never overlaps itself. A burst of wake-ups folds into one run. */
export class Loop {
  /** What the last run threw. */
  error: unknown;
  #due?: { at: number; timer?: NodeJS.Timeout; retry: boolean };
  #running?: Promise<void>;
  #failures = 0;
  #stopped = false;

  constructor(
    private readonly work: () => Promise<void>,
    private readonly longestRetryMs: number,
    private readonly onFailure: (error: unknown, failures: number) => void,
  ) {}

  /** A retry that is waiting its turn does not count. */
  get busy(): boolean {
    return this.#running !== undefined || (this.#due !== undefined && !this.#due.retry);
  }

  /** Runs within `delayMs`, or as soon after as the run in progress has ended. */
  wake(delayMs = 0, retry = false): void {
    const at = performance.now() + delayMs;
    if (this.#stopped || (this.#due && this.#due.at <= at)) return;
    clearTimeout(this.#due?.timer);
    this.#due = { at, retry };
    this.#schedule();
  }

  /** As `wake`, but it does not cut a backoff short. */
  nudge(delayMs: number): void {
    if (!this.#due?.retry) this.wake(delayMs);
  }

  /** Resolves when the run in progress has ended. */
  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#due?.timer);
    this.#due = undefined;
    await this.#running;
  }

  #schedule(): void {
    if (!this.#due || this.#running) return;
    this.#due.timer = setTimeout(
      () => {
        this.#due = undefined;
        // After the assignment, so that a wake-up from inside the work finds it running.
        this.#running = Promise.resolve().then(() => this.#run());
      },
      Math.max(0, this.#due.at - performance.now()),
    );
  }

  async #run(): Promise<void> {
    try {
      await this.work();
      this.error = undefined;
      this.#failures = 0;
    } catch (error) {
      this.error = error;
      if (!this.#stopped) this.onFailure(error, ++this.#failures);
      this.wake(backoff(this.#failures, this.longestRetryMs), true);
    }
    this.#running = undefined;
    this.#schedule();
  }
}
