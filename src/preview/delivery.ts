import type { CheckResult } from '../report/delivery-status.ts';
import { Queue } from './queue.ts';

const REMEMBERED_COMMITS = 50;
const FIRST_RETRY_MS = 5000;
const LONGEST_RETRY_MS = 900_000;

/** A count that changes is no news, and would use up the 1,000 statuses that GitHub allows a commit. */
function gistOf({ state, description }: CheckResult): string {
  return `${state} ${description.replace(/\b\d[\d,]* \w+/g, '')}`;
}

/** Passes on each change of a commit's verdict once, in the background, and tries again until it has arrived. */
export class DeliveryStatuses {
  readonly #latest = new Map<string, CheckResult>();
  readonly #queue: Queue<string, CheckResult>;
  #retryMs = FIRST_RETRY_MS;

  constructor(
    send: (revision: string, verdict: CheckResult) => Promise<void>,
    onFailure: (revision: string, error: unknown) => void,
  ) {
    this.#queue = new Queue(REMEMBERED_COMMITS, async (revision, verdict) => {
      try {
        await send(revision, verdict);
        this.#retryMs = FIRST_RETRY_MS;
      } catch (error) {
        onFailure(revision, error);
        const retry = () => this.#latest.get(revision) === verdict && this.#queue.add(revision, verdict);
        setTimeout(retry, this.#retryMs).unref();
        this.#retryMs = Math.min(this.#retryMs * 2, LONGEST_RETRY_MS);
      }
    });
  }

  report(revision: string, verdict: CheckResult): void {
    const last = this.#latest.get(revision);
    if (last && gistOf(last) === gistOf(verdict)) return;
    if (!this.#queue.add(revision, verdict)) return;
    this.#latest.delete(revision);
    this.#latest.set(revision, verdict);
    for (const oldest of [...this.#latest.keys()].slice(0, -REMEMBERED_COMMITS)) this.#latest.delete(oldest);
  }

  idle(): Promise<void> {
    return this.#queue.idle();
  }
}
