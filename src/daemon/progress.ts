import type { Logger } from 'pino';
import type { ForgeHooks } from '../preview/hooks.ts';
import { deliveryStatusOf } from '../report/delivery-status.ts';
import type { Fetcher } from './fetcher.ts';
import { Loop } from './loop.ts';
import type { Metrics } from './metrics.ts';
import type { Subject } from './publisher.ts';
import type { Settings } from './settings.ts';

interface Audience {
  readonly settings: Settings;
  readonly log: Logger;
  readonly fetcher: Fetcher;
  readonly metrics: Metrics;
  readonly hooks: ForgeHooks;
}

const CHECK_MS = 50;

/** Follows the commit in force until it is delivered, and tells the forge, the log and the metrics. */
export class Progress {
  readonly #loop: Loop;
  #delivered?: string;
  #refused?: string;

  constructor(
    private readonly audience: Audience,
    private readonly subject: Subject,
  ) {
    this.#loop = new Loop(
      async () => (subject.isBusy() ? this.wake() : this.#check()),
      10_000,
      () => {},
    );
  }

  wake(): void {
    const head = this.audience.fetcher.head?.revision;
    if (head !== this.#delivered && !this.audience.settings.would) this.#loop.wake(CHECK_MS);
  }

  #check(): void {
    const { log, fetcher, metrics, hooks } = this.audience;
    const report = this.subject.report();
    if (!report) return;
    const { revision, refused } = report;
    if (refused && refused !== this.#refused) {
      const description = 'Refused for its errors. The last good commit stays in force.';
      hooks.reportDelivery(refused, { state: 'failure', description });
    }
    this.#refused = refused;
    if (!revision || refused || revision === this.#delivered) return;

    const verdict = deliveryStatusOf(report);
    hooks.reportDelivery(revision, verdict);
    if (verdict.state !== 'success') return;
    this.#delivered = revision;
    const ms = fetcher.head?.revision === revision ? Math.round(performance.now() - fetcher.head.seenAt) : undefined;
    if (ms !== undefined) metrics.deliverySeconds.observe(ms / 1000);
    log.info({ revision, ms }, 'delivered');
  }

  async stop(): Promise<void> {
    await this.#loop.stop();
    if (!this.audience.settings.would && !this.subject.isBusy()) this.#check();
  }
}
