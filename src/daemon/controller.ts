import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf } from '../api/problem.ts';
import { openDelivery } from '../deliver/open.ts';
import type { Context, Delivery, Outcome, Pass } from '../deliver/types.ts';
import type { Store } from '../git/store.ts';
import { paced } from '../lib/pace.ts';
import type { Redactor } from '../lib/redact.ts';
import { backoff } from '../lib/retry.ts';
import { Planner } from '../plan/planner.ts';
import type { ForgeHooks } from '../preview/hooks.ts';
import type { Report } from '../report/types.ts';
import { Reader } from '../source/reader.ts';
import { type Commit, Commits } from './commits.ts';
import type { Fetcher } from './fetcher.ts';
import { Loop } from './loop.ts';
import type { Metrics } from './metrics.ts';
import { Progress } from './progress.ts';
import { Publisher } from './publisher.ts';
import { Rebalancer } from './rebalance.ts';
import { reportOf } from './report.ts';
import type { Settings } from './settings.ts';

/** What lasts from one term to the next. */
export interface Services {
  readonly settings: Settings;
  readonly log: Logger;
  readonly redactor: Redactor;
  readonly fetcher: Fetcher;
  readonly statusStore: Store;
  readonly metrics: Metrics;
  readonly hooks: ForgeHooks;
}

const DEBOUNCE_MS = 25;
const LONGEST_RETRY_MS = 10_000;
/** How long a first pass waits for Git before it goes on with the last good commit. */
const FIRST_FETCH_MS = 5000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** One stretch of leading: the passes, and the reports of what came of them. */
export class Term {
  readonly passes: Loop;
  readonly publisher?: Publisher;
  readonly #commits: Commits;
  readonly #rebalancer: Rebalancer;
  readonly #progress: Progress;
  readonly #planner = new Planner();
  readonly #context: Context;
  #delivery?: Delivery;
  #last?: { commit: Commit; outcome: Outcome };
  #passed = false;
  #passMs = 0;
  #retries = 0;
  #stopped = false;

  constructor(
    private readonly services: Services,
    isLeading: () => boolean,
  ) {
    const { settings, log, redactor, fetcher, statusStore, metrics } = services;
    const { intervalMs, would } = settings;
    const beforeWrite = () => {
      if (would) throw new Error('A dry run writes nothing.');
      if (this.#stopped || !isLeading()) throw new Error('This replica is not the leader.');
    };
    // Events come in bursts. The longer a pass takes, the more of them it should fold.
    const replan = () => this.passes.wake(Math.max(DEBOUNCE_MS, Math.min(this.#passMs, 500)));
    this.#context = { log, redactor, intervalMs, would, beforeWrite, replan, restate: () => this.#restate() };
    this.#commits = new Commits(fetcher.store, new Reader(settings.reader), settings.folder, log, redactor);
    this.#rebalancer = new Rebalancer(log, replan);
    const subject = { report: () => this.report(), isBusy: () => this.busy, beforeWrite };
    this.#progress = new Progress(services, subject);
    this.publisher = would ? undefined : new Publisher(statusStore, settings.statusBranch, intervalMs, subject, log);
    this.passes = new Loop(
      () => this.#pass(),
      LONGEST_RETRY_MS,
      (error, failures) => {
        metrics.failedPasses.inc();
        log[failures <= 3 ? 'error' : 'debug']({ error: messageOf(error) }, 'pass failed');
        this.#restate();
      },
    );
    fetcher.onAttempt = (moved) => (moved || this.#commits.reconsider()) && this.passes.wake();
    this.passes.wake();
  }

  get busy(): boolean {
    return this.passes.busy || this.#delivery?.busy === true;
  }

  report(): Report | undefined {
    if (!this.#delivery || !this.#passed) return undefined;
    const { settings, redactor } = this.services;
    return reportOf(
      settings.delivery.mode,
      this.#commits,
      this.#last,
      this.#delivery.standing(),
      this.passes.error,
      redactor,
    );
  }

  resync(): void {
    this.#delivery?.resync();
    this.passes.wake();
    this.publisher?.resync();
  }

  /** Writes stop at once. The promise is for the work that was under way. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.services.fetcher.onAttempt = () => {};
    this.#rebalancer.stop();
    this.#delivery?.stop();
    await Promise.all([this.passes.stop(), this.publisher?.stop(), this.#progress.stop()]);
  }

  #restate(): void {
    this.publisher?.wake(this.#commits.revision);
    this.#progress.wake();
  }

  async #start(): Promise<Delivery> {
    const { settings, fetcher } = this.services;
    const delivery = await openDelivery(settings.delivery, this.#context);
    try {
      const patience = settings.once ? [] : [sleep(FIRST_FETCH_MS, undefined, { ref: false })];
      const [recalled] = await Promise.all([delivery.start(), Promise.race([fetcher.tried, ...patience])]);
      if (this.#stopped) throw new Error('Berth is stopping.');
      await this.#commits.resume(recalled);
      return delivery;
    } catch (error) {
      delivery.stop();
      throw error;
    }
  }

  async #pass(): Promise<void> {
    const { fetcher, metrics, log } = this.services;
    this.#delivery ??= await this.#start();
    const started = performance.now();
    await this.#commits.advance(fetcher.head?.revision);
    const commit = this.#commits.inForce;
    if (commit && !this.#stopped) {
      this.#rebalancer.follow(commit.repository.config.rebalance);
      const outcome = await this.#delivery.deliver(this.#passOf(commit, started));
      const known = new Set(this.#last?.outcome.holds.map(({ id }) => id));
      for (const { id, reason, items } of outcome.holds.filter((hold) => !known.has(hold.id))) {
        log.warn({ id, reason, items: items.slice(0, 20), approve: `berth approve ${id}` }, 'held for approval');
      }
      this.#last = { commit, outcome };
      this.#follow(outcome, this.#delivery);
    }
    this.#passMs = performance.now() - started;
    metrics.passSeconds.observe(this.#passMs / 1000);
    this.#passed = true;
    this.#restate();
  }

  #follow({ result, plan }: Outcome, delivery: Delivery): void {
    this.#retries = result === 'retry' ? this.#retries + 1 : 0;
    if (result === 'retry') this.passes.wake(backoff(this.#retries, 60_000), this.#retries > 3);
    if (plan.replanAt) this.passes.wake(Math.min(Math.max(plan.replanAt - Date.now(), 0) + 10, LONGEST_TIMER_MS), true);
    if (result !== 'recorded') return;
    this.#commits.recorded();
    this.#rebalancer.recorded(delivery.waitsForHealth);
  }

  #passOf(commit: Commit, started: number): Pass {
    const { log, settings } = this.services;
    const now = Date.now();
    const plan: Pass['plan'] = async (parts) => {
      const snapshot = { ...parts, now, plugins: settings.plugins };
      const rebalance = await this.#rebalancer.batchFor(snapshot, (trial) => paced(new Planner().steps(trial)));
      const result = await paced(this.#planner.steps({ ...snapshot, rebalance }));
      const fields = {
        revision: commit.revision,
        bindings: result.bindings.length,
        ms: Math.round(performance.now() - started),
      };
      log[commit === this.#last?.commit ? 'debug' : 'info'](fields, 'planned');
      return result;
    };
    return { ...commit, now, plan };
  }
}
