import { groupBy } from '../lib/collections.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Runtime } from '../lib/runtime.ts';
import { deliveryStatusOf, rolloutOutcomeOf } from '../report/delivery-status.ts';
import { isUnderWay } from '../report/rollouts.ts';
import type { Report } from '../report/types.ts';
import type { Services } from './controller.ts';

const DEBOUNCE_MS = 50;

/** Follows the commit in force until it is delivered, and tells the forge, the log and the metrics. */
export class Progress {
  readonly #queue: WorkQueue;
  #delivered?: string;
  #refused?: string;
  /** The commits whose rollouts are under way, with what was last said of those that are no longer in force. */
  #rolling = new Map<string, string | undefined>();

  constructor(
    private readonly runtime: Pick<Runtime, 'clock' | 'activity'>,
    private readonly services: Pick<Services, 'log' | 'fetcher' | 'metrics' | 'hooks'>,
    private readonly reportOf: () => Report | undefined,
  ) {
    const run = () => runtime.activity.idle().then(() => this.#check());
    this.#queue = new WorkQueue({ clock: runtime.clock }, { run });
  }

  wake(): void {
    if (this.services.fetcher.head?.revision !== this.#delivered) this.#queue.add('check', DEBOUNCE_MS);
  }

  #check(): void {
    const { log, fetcher, metrics, hooks } = this.services;
    const report = this.reportOf();
    if (!report) return;
    const { revision, refused } = report;
    if (refused && refused !== this.#refused) {
      const description = 'Refused for its errors. The last good commit stays in force.';
      hooks.reportDelivery(refused, { state: 'failure', description });
    }
    this.#refused = refused;
    this.#followEarlier(report);
    if (!revision || refused || revision === this.#delivered) return;

    const result = deliveryStatusOf(report);
    hooks.reportDelivery(revision, result);
    if (result.state !== 'success') return;
    this.#delivered = revision;
    const ms =
      fetcher.head?.revision === revision ? Math.round(this.runtime.clock.elapsed() - fetcher.head.seenAt) : undefined;
    if (ms !== undefined) metrics.deliverySeconds.observe(ms / 1000);
    log.info({ revision, ms }, 'delivered');
  }

  /** Later commits may come before a rollout ends, and its own is the one to fail. */
  #followEarlier({ rollouts = [], revision: inForce, refused }: Report): void {
    const earlier = this.#rolling;
    this.#rolling = new Map();
    for (const [revision, own] of groupBy(rollouts, (rollout) => rollout.revision)) {
      const isRolling = own.some(isUnderWay);
      if (!revision || (!isRolling && !earlier.has(revision))) continue;
      const result = revision === inForce && !refused ? undefined : rolloutOutcomeOf(own);
      if (isRolling) this.#rolling.set(revision, result?.description);
      if (result && result.description !== earlier.get(revision)) this.services.hooks.reportDelivery(revision, result);
    }
  }

  async stop(): Promise<void> {
    await this.#queue.stop();
    this.#check();
  }
}
