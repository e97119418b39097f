import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf } from '../api/problem.ts';
import type { Live } from '../api/repository.ts';
import type { Store } from '../git/store.ts';
import { paced } from '../lib/pace.ts';
import { ownsStatusFile, prepareStatusFiles, statusCommitMessage, statusFiles } from '../report/status-files.ts';
import type { Report } from '../report/types.ts';
import { readLive } from '../source/live.ts';
import { Loop } from './loop.ts';

export interface Subject {
  report(): Report | undefined;
  /** Whether the report is about to change. */
  isBusy(): boolean;
  beforeWrite(): void;
}

const DEBOUNCE_MS = 200;
const SETTLE_MS = 3000;
/** After a start everything is looked at again, and a half-made picture must not be committed as a change. */
const FIRST_SETTLE_MS = 20_000;
const QUIET_MS = 60_000;
const FREE_COMMITS = 5;

/** Commits the report to the status branch. It has a loop and a cache of its own, so that it blocks no delivery. */
export class Publisher {
  readonly #loop: Loop;
  #published?: { files?: ReadonlyMap<string, string>; live?: Live };
  #streak = { revision: '', commits: 0, at: 0 };
  #costMs = 0;
  #stopped = false;

  constructor(
    private readonly store: Store,
    private readonly branch: string,
    private readonly intervalMs: number,
    private readonly subject: Subject,
    private readonly log: Logger,
  ) {
    this.#loop = new Loop(
      () => this.#settleAndPublish(),
      Math.max(intervalMs, 5000),
      (error, failures) =>
        log[failures === 1 ? 'warn' : 'debug']({ error: messageOf(error) }, 'cannot push the status'),
    );
  }

  get failing(): boolean {
    return this.#loop.error !== undefined;
  }

  /** A fleet whose health keeps changing gets fewer and fewer commits, down to one an interval. */
  wake(revision: string | undefined): void {
    const { commits, at } = this.#streak;
    const restless = revision === this.#streak.revision && commits >= FREE_COMMITS;
    const gap = restless ? Math.min(this.intervalMs, 1000 * 2 ** (commits - FREE_COMMITS)) : 0;
    this.#loop.nudge(Math.max(DEBOUNCE_MS, this.#costMs * 4, at + gap - performance.now()));
  }

  /** Compares with the branch again, in case someone has changed it. */
  resync(): void {
    this.#published &&= { live: this.#published.live };
    this.#loop.wake();
  }

  async publish(): Promise<void> {
    const report = this.subject.report();
    if (!report) return;
    await paced(prepareStatusFiles(report));
    const started = performance.now();
    const files = statusFiles(report);
    this.#costMs = Math.min(performance.now() - started, 500);
    const earlier = this.#published?.files;
    if (earlier?.size === files.size && [...files].every(([path, text]) => earlier.get(path) === text)) return;

    this.#published ??= { live: await this.#liveOnBranch() };
    const message = statusCommitMessage(this.#published.live, report);
    this.subject.beforeWrite();
    const { tip, committed } = await this.store.publish(this.branch, files, { message, owns: ownsStatusFile });
    this.#published = { files, live: report.live };
    if (!committed) return;
    const { revision, commits, at } = this.#streak;
    const goesOn = revision === report.revision && performance.now() < at + QUIET_MS;
    this.#streak = { revision: report.revision, commits: goesOn ? commits + 1 : 1, at: performance.now() };
    this.log.info({ commit: tip, subject: message.split('\n', 1)[0] }, 'status committed');
  }

  stop(): Promise<void> {
    this.#stopped = true;
    return this.#loop.stop();
  }

  async #settleAndPublish(): Promise<void> {
    const deadline = performance.now() + (this.#published ? SETTLE_MS : FIRST_SETTLE_MS);
    while (!this.#stopped && this.subject.isBusy() && performance.now() < deadline) await sleep(25);
    if (!this.#stopped) await this.publish();
  }

  /** Only the commit message depends on it, so a branch that cannot be read is written afresh. */
  async #liveOnBranch(): Promise<Live | undefined> {
    const tip = await this.store.fetch(this.branch);
    return tip ? readLive(this.store.tree(tip)).catch(() => undefined) : undefined;
  }
}
