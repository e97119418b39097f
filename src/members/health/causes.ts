import type { Client } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { within } from '../../lib/clock.ts';
import { WorkQueue } from '../../lib/queue.ts';
import type { Runtime } from '../../lib/runtime.ts';
import { withCause } from '../health.ts';
import type { LiveObject } from '../live-object.ts';
import { findCause } from './pod-query.ts';

/** Most workloads are unready for no longer than it takes their pods to start. */
const MOMENT_MS = 3000;
const LONGEST_GAP_MS = 30_000;
/** Where no news is expected: for a Job that has ended, and after a refusal. */
const IDLE_GAP_MS = 300_000;
/** Between any two workloads, so that a cluster in trouble is not asked about all of them at once. */
const PACE_MS = 100;

/** What is known of one version of a workload. */
interface Inquiry {
  readonly version: string;
  dueAt: number;
  looks: number;
  cause?: string;
  /** Whether the last look found nothing. A cause goes only at the second, since a crashing pod has good moments. */
  missed?: boolean;
  /** Set until the first look at a workload that was in trouble before it was seen. */
  answered?: () => void;
}

export interface PodCausesOptions {
  readonly liveOf: (key: string) => LiveObject | undefined;
  /** Whether the cluster has better things to do, or does not answer. */
  readonly isBusy: () => boolean;
  readonly onChange: (key: string) => void;
}

/** Asks one cluster's pods why their workloads are not healthy. Its queue is its own, so it delays no delivery. */
export class PodCauses {
  readonly #inquiries = new Map<string, Inquiry>();
  readonly #queue: WorkQueue;

  constructor(
    private readonly client: Client,
    private readonly runtime: Pick<Runtime, 'clock' | 'activity'>,
    private readonly options: PodCausesOptions,
  ) {
    this.#queue = new WorkQueue({ clock: runtime.clock }, { run: (key) => this.#look(key) });
  }

  /** To be called whenever a copy may have changed. */
  follow(key: string): void {
    const live = this.options.liveOf(key);
    if (!live?.pods || this.#inquiries.get(key)?.version === versionOf(live)) return;
    const { clock, activity } = this.runtime;
    const wait = Math.min(MOMENT_MS, live.pods.changedAt + MOMENT_MS - clock.now());
    const inquiry: Inquiry = { version: versionOf(live), dueAt: clock.elapsed() + wait, looks: 0 };
    if (wait <= 0) {
      // So `--once` reports it, and the first report after a restart does not lack it.
      const answer = new Promise<void>((resolve) => {
        inquiry.answered = resolve;
      });
      activity.during(within(clock, MOMENT_MS, answer));
    }
    this.#inquiries.set(key, inquiry);
    this.#queue.restart(key, wait);
  }

  /** The live object, with the cause if one is known. */
  explained(key: string): LiveObject | undefined {
    const [live, inquiry] = [this.options.liveOf(key), this.#inquiries.get(key)];
    if (!live?.pods || inquiry?.version !== versionOf(live)) return live;
    return inquiry.answered ? { ...live, awaitsCause: true } : withCause(live, inquiry.cause);
  }

  stop(): void {
    void this.#queue.stop();
    for (const { answered } of this.#inquiries.values()) answered?.();
  }

  async #look(key: string): Promise<number | undefined> {
    const { clock } = this.runtime;
    const [live, inquiry] = [this.options.liveOf(key), this.#inquiries.get(key)];
    if (!inquiry) return undefined;
    if (inquiry.dueAt > clock.elapsed()) return inquiry.dueAt - clock.elapsed();
    if (live?.pods && this.options.isBusy()) return MOMENT_MS / 3;

    let gap = Math.min(LONGEST_GAP_MS, 1000 * 2 ** inquiry.looks++);
    const found =
      live?.pods &&
      (await findCause(this.client, live.pods).catch((error) => {
        if (hasStatus(error, 403)) gap = IDLE_GAP_MS;
        return undefined;
      }));
    const { cause, missed, answered } = inquiry;
    // The pods of a Job that has ended will not change, though they may go.
    const isKept = !missed || (live?.pods && live.finished);
    Object.assign(inquiry, { cause: found ?? (isKept ? cause : undefined), missed: !found, answered: undefined });
    inquiry.dueAt = clock.elapsed() + gap;
    if (answered || inquiry.cause !== cause) this.options.onChange(key);
    answered?.();
    if (live?.pods) {
      await new Promise<void>((resolve) => clock.after(PACE_MS, resolve));
      return live.finished && gap >= LONGEST_GAP_MS ? IDLE_GAP_MS : gap;
    }
    if (inquiry.cause) return gap;
    this.#inquiries.delete(key);
    return undefined;
  }
}

/** Scaling changes the generation, but neither the hash nor what is wrong with the pods. */
function versionOf({ uid, hash, pods }: LiveObject): string {
  return `${uid} ${hash} ${pods?.labelSelector} ${pods?.deploymentRevision}`;
}
