import { messageOf } from '../api/problem.ts';
import { within } from '../lib/clock.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Runtime } from '../lib/runtime.ts';
import type { Report } from '../report/types.ts';
import type { StatusBranch } from '../state/status-branch.ts';

const PUBLISH = 'publish';
const DEBOUNCE_MS = 200;
const SETTLE_MS = 3000;
/** After a start everything is looked at again, and a half-made picture must not be committed as a change. */
const FIRST_SETTLE_MS = 20_000;
const QUIET_MS = 60_000;
const FREE_COMMITS = 5;

/** Says when the report is committed. It has a queue of its own, so that it blocks no delivery. */
export class Publisher {
  readonly #queue: WorkQueue;
  #streak = { revision: '', commits: 0, at: 0 };
  #settleMs = FIRST_SETTLE_MS;
  /** A report is about to be made, and will have whatever changes until then. */
  #isSettling = false;

  constructor(
    private readonly runtime: Pick<Runtime, 'log' | 'clock' | 'activity' | 'intervalMs'>,
    private readonly branch: Pick<StatusBranch, 'publish' | 'printMs' | 'wakeAt'>,
    private readonly reportOf: () => Report | undefined,
  ) {
    const { log, clock, activity, intervalMs } = runtime;
    const run = async () => {
      this.#isSettling = true;
      await within(clock, this.#settleMs, activity.idle());
      this.#isSettling = false;
      if (!this.#queue.stopped) await this.publish();
      return branch.wakeAt && Math.max(branch.wakeAt - clock.now(), DEBOUNCE_MS);
    };
    this.#queue = new WorkQueue(
      { clock },
      {
        run,
        longestRetryMs: Math.max(intervalMs, 5000),
        onFailure: (_key, error, repeated) =>
          log[repeated ? 'debug' : 'warn']({ error: messageOf(error) }, 'cannot push the status'),
      },
    );
  }

  get failing(): boolean {
    return this.#queue.errors.size > 0;
  }

  /** A fleet whose health keeps changing gets fewer and fewer commits, down to one an interval. */
  wake(revision: string | undefined): void {
    if (this.#isSettling) return;
    const { clock, intervalMs } = this.runtime;
    const { commits, at } = this.#streak;
    const restless = revision === this.#streak.revision && commits >= FREE_COMMITS;
    const gap = restless ? Math.min(intervalMs, 1000 * 2 ** (commits - FREE_COMMITS)) : 0;
    this.#queue.add(PUBLISH, Math.max(DEBOUNCE_MS, Math.min(this.branch.printMs, 500) * 4, at + gap - clock.elapsed()));
  }

  resync(): void {
    this.#queue.restart(PUBLISH);
  }

  async publish(): Promise<void> {
    const committed = await this.branch.publish(() => {
      const report = this.reportOf();
      if (report) this.#settleMs = SETTLE_MS;
      return report;
    });
    if (!committed) return;
    const now = this.runtime.clock.elapsed();
    const { revision, commits, at } = this.#streak;
    const goesOn = revision === committed.revision && now < at + QUIET_MS;
    this.#streak = { revision: committed.revision, commits: goesOn ? commits + 1 : 1, at: now };
  }

  stop(): Promise<void> {
    return this.#queue.stop();
  }
}
