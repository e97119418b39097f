import { canonicalJson } from '../api/object.ts';
import { groupBy, NONE, obtain } from '../lib/collections.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Runtime } from '../lib/runtime.ts';
import { type CheckResult, rolloutOutcomeOf } from '../report/delivery-status.ts';
import { sourceBranchesOf } from '../report/other-repositories.ts';
import { mainPartOf, partOfBranch, type ReportPart } from '../report/report-parts.ts';
import { isUnderWay } from '../report/rollouts.ts';
import type { Report } from '../report/types.ts';
import type { Services } from './controller.ts';

const DEBOUNCE_MS = 50;

type Say = (revision: string, result: CheckResult) => void;

/** Follows each repository's commit in force until it is delivered, and tells the forges, the log and the metrics. */
export class Progress {
  readonly #queue: WorkQueue;
  readonly #main = new BranchProgress();
  #others = new Map<string, BranchProgress>();

  constructor(
    private readonly runtime: Pick<Runtime, 'clock' | 'activity'>,
    private readonly services: Pick<Services, 'log' | 'fetcher' | 'metrics' | 'hooks'>,
    private readonly reportOf: () => Report | undefined,
  ) {
    const run = () => runtime.activity.idle().then(() => this.#check());
    this.#queue = new WorkQueue({ clock: runtime.clock }, { run });
  }

  wake(): void {
    if (this.#others.size > 0 || this.services.fetcher.head?.revision !== this.#main.delivered)
      this.#queue.add('check', DEBOUNCE_MS);
  }

  #check(): void {
    const report = this.reportOf();
    if (!report) return;
    this.#checkMain(report);
    this.#checkOthers(report);
  }

  #checkMain(report: Report): void {
    const { log, fetcher, metrics, hooks } = this.services;
    const { revision } = report;
    if (!this.#main.follow(mainPartOf(report), (commit, result) => hooks.reportDelivery(commit, result))) return;
    const ms =
      fetcher.head?.revision === revision ? Math.round(this.runtime.clock.elapsed() - fetcher.head.seenAt) : undefined;
    if (ms !== undefined) metrics.deliverySeconds.observe(ms / 1000);
    log.info({ revision, ms }, 'delivered');
  }

  #checkOthers(report: Report): void {
    const { log, hooks } = this.services;
    const known = this.#others;
    this.#others = new Map();
    for (const branch of report.repository ? sourceBranchesOf(report.repository.config) : NONE) {
      const id = canonicalJson(branch);
      const progress = obtain(this.#others, id, () => known.get(id) ?? new BranchProgress());
      const part = partOfBranch(report, branch);
      if (!part || !progress.follow(part, (commit, result) => hooks.reportDelivery(commit, result, branch))) continue;
      for (const source of branch.sources) log.info({ source, revision: part.revision }, 'delivered');
    }
  }

  async stop(): Promise<void> {
    await this.#queue.stop();
    this.#check();
  }
}

/** What has been said of one branch's commits. */
class BranchProgress {
  delivered?: string;
  #refused?: string;
  /** The commits whose rollouts are under way, with what was last said of those that are no longer in force. */
  #rolling = new Map<string, string | undefined>();

  /** True when the commit in force has just been delivered. */
  follow(part: ReportPart, say: Say): boolean {
    const { revision, refused } = part;
    if (refused && refused !== this.#refused) say(refused, { state: 'failure', description: part.refusal() });
    this.#refused = refused;
    // New settings at the root can refuse a source's commit that was delivered, and then take it again.
    if (refused === this.delivered) this.delivered = undefined;
    this.#followEarlier(part, say);
    if (!revision || refused || revision === this.delivered) return false;
    const result = part.outcome();
    say(revision, result);
    if (result.state === 'success') this.delivered = revision;
    return result.state === 'success';
  }

  /** Later commits may come before a rollout ends, and its own is the one to fail. */
  #followEarlier({ rollouts = [], revision: inForce, refused }: ReportPart, say: Say): void {
    const earlier = this.#rolling;
    this.#rolling = new Map();
    for (const [revision, own] of groupBy(rollouts, (rollout) => rollout.revision)) {
      const isRolling = own.some(isUnderWay);
      if (!revision || revision === refused || (!isRolling && !earlier.has(revision))) continue;
      const result = revision === inForce && !refused ? undefined : rolloutOutcomeOf(own);
      if (isRolling) this.#rolling.set(revision, result?.description);
      if (result && result.description !== earlier.get(revision)) say(revision, result);
    }
  }
}
