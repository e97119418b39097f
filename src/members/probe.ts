import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Cluster, ClusterStatus } from '../api/cluster.ts';
import { type Condition, findCondition, mergeConditions } from '../api/common.ts';
import { timestamp } from '../api/object.ts';
import type { Context } from '../deliver/types.ts';
import type { Client } from '../kube/client.ts';
import { listApis } from '../kube/discovery.ts';
import { ApiError } from '../kube/errors.ts';
import { failureText } from '../kube/failure.ts';
import { type Capacity, isAboutTheSame, measureCapacity } from './capacity.ts';

/** What a probe found. Facts that could not be had are absent, which leaves the stored ones in place. */
export interface Reading extends Capacity, Pick<ClusterStatus, 'kubernetesVersion' | 'apiEnablements'> {
  readonly ready: Condition;
}

export class NoCredentialsError extends Error {}

const TIMEOUT_MS = 5000;
const LONGEST_GAP_MS = 10_000;
/** One lost request is not an outage. */
const FAILURES_TO_TURN = 2;
const READY: Condition = { type: 'Ready', status: 'True', reason: 'ClusterReady', message: 'The API server is ready.' };

export const NOT_PROBED: Reading = {
  ready: { type: 'Ready', status: 'Unknown', reason: 'NotProbed', message: 'The cluster has not answered yet.' },
};

/** Asks a member how it is, every few seconds, and what it has, once an interval. */
export class Probe {
  reading?: Reading;
  /** Resolves when the first attempt has ended, either way. */
  readonly tried: Promise<void>;
  readonly #stopping = new AbortController();
  #surveyAt = 0;

  constructor(
    private readonly client: Client,
    private readonly context: Context,
    private readonly onReading: (reading: Reading) => void,
  ) {
    this.tried = new Promise((resolve) => void this.#run(resolve));
  }

  stop(): void {
    this.#stopping.abort();
  }

  async #run(tried: () => void): Promise<void> {
    const { signal } = this.#stopping;
    const gap = Math.min(this.context.intervalMs, LONGEST_GAP_MS);
    for (let failures = 0; !signal.aborted; ) {
      try {
        await this.client
          .stream({ method: 'GET', path: '/readyz', timeoutMs: TIMEOUT_MS })
          .then((body) => body.resume());
        const due = failures > 0 || performance.now() >= this.#surveyAt;
        this.#report({ ...this.reading, ...(due && (await this.#survey())), ready: READY });
        failures = 0;
      } catch (error) {
        // A server that sheds load is up.
        const throttled = error instanceof ApiError && error.status === 429;
        if (!throttled && (++failures >= FAILURES_TO_TURN || error instanceof NoCredentialsError)) {
          this.#report({ ...this.reading, ready: this.#notReady(error) });
        }
      }
      tried();
      await sleep(failures > 0 ? Math.min(gap, failures * 500) : gap, undefined, { signal }).catch(() => {});
    }
  }

  async #survey(): Promise<Partial<Reading>> {
    const { client } = this;
    const parts = await Promise.allSettled([
      client
        .send<{ gitVersion: string }>({ method: 'GET', path: '/version' })
        .then(({ gitVersion }) => ({ kubernetesVersion: gitVersion })),
      listApis(client, this.reading?.apiEnablements).then((apiEnablements) => ({ apiEnablements })),
      measureCapacity(client),
    ]);
    this.#surveyAt = performance.now() + this.context.intervalMs;
    return Object.assign({}, ...parts.map((part) => (part.status === 'fulfilled' ? part.value : {})));
  }

  #notReady(error: unknown): Condition {
    const answered = error instanceof ApiError;
    const failure = answered
      ? `Its readiness check answers ${error.status}.`
      : failureText(error, this.context.redactor);
    const reason = error instanceof NoCredentialsError ? 'NoCredentials' : 'ClusterNotReachable';
    return { type: 'Ready', status: 'False', reason: answered ? 'ClusterNotReady' : reason, message: failure };
  }

  #report(reading: Reading): void {
    if (this.#stopping.signal.aborted || isDeepStrictEqual(reading, this.reading)) return;
    this.reading = reading;
    this.onReading(reading);
  }
}

/** A Cluster with what the probe found. It is the same object when that adds nothing. */
export function withReading(cluster: Cluster, reading: Reading, now: number): Cluster {
  const { ready, resourceSummary: measured, ...facts } = reading;
  const stored = cluster.status;
  const earlier = findCondition(stored?.conditions, 'Ready');
  if (earlier && ready === NOT_PROBED.ready) return cluster;
  // Where Berth cannot look, it leaves a condition that someone else keeps.
  const foreign = earlier && earlier.message !== READY.message && earlier.message !== NOT_PROBED.ready.message;
  if (foreign && ready.reason === 'NoCredentials') return cluster;
  const unchanged = !measured || (stored?.resourceSummary && isAboutTheSame(stored.resourceSummary, measured));
  const status: ClusterStatus = {
    ...stored,
    ...Object.fromEntries(Object.entries(facts).filter(([, value]) => value !== undefined)),
    ...(!unchanged && { resourceSummary: measured }),
    conditions: mergeConditions(stored?.conditions, [ready], timestamp(now)),
  };
  return isDeepStrictEqual(status, stored) ? cluster : { ...cluster, status };
}
