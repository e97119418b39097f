import { messageOf } from '../api/problem.ts';
import { Activity } from '../lib/activity.ts';
import type { Clock } from '../lib/clock.ts';
import { WorkQueue } from '../lib/queue.ts';
import { RetryError } from '../lib/retry.ts';
import type { CheckResult } from '../report/delivery-status.ts';

const REMEMBERED_COMMITS = 50;
/** A forge counts requests, so even the first retry waits. */
const FIRST_RETRY_MS = 5000;
const LONGEST_RETRY_MS = 900_000;

/** A count that changes is no news, and would use up the 1,000 statuses that GitHub allows a commit. */
function gistOf({ state, description }: CheckResult): string {
  return `${state} ${description.replace(/\b\d[\d,]* \w+/g, '')}`;
}

/** Passes on each change of a commit's delivery status once, in the background, and tries again until it has arrived. */
export class DeliveryStatuses {
  readonly sending = new Activity();
  readonly queue: WorkQueue;
  readonly #latest = new Map<string, CheckResult>();

  constructor(
    clock: Clock,
    send: (revision: string, result: CheckResult) => Promise<void>,
    onFailure: (revision: string, error: unknown) => void,
  ) {
    const run = async (revision: string) => {
      const result = this.#latest.get(revision);
      if (!result) return;
      await send(revision, result).catch((error) => {
        throw new RetryError('blocked', messageOf(error), FIRST_RETRY_MS);
      });
    };
    this.queue = new WorkQueue({ clock, activity: this.sending }, { run, onFailure, longestRetryMs: LONGEST_RETRY_MS });
  }

  report(revision: string, result: CheckResult): void {
    const last = this.#latest.get(revision);
    if (last && gistOf(last) === gistOf(result)) return;
    this.#latest.delete(revision);
    this.#latest.set(revision, result);
    for (const oldest of [...this.#latest.keys()].slice(0, -REMEMBERED_COMMITS)) this.#latest.delete(oldest);
    this.queue.restart(revision);
  }
}
