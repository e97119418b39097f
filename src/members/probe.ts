import { isDeepStrictEqual } from 'node:util';
import type { Cluster, ClusterStatus } from '../api/cluster.ts';
import { type Condition, findCondition, mergeConditions } from '../api/common.ts';
import { timestamp } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { Client } from '../kube/client.ts';
import { listApis } from '../kube/discovery.ts';
import { ApiError, hasStatus } from '../kube/errors.ts';
import { failureText } from '../kube/failure.ts';
import { NAMESPACES } from '../kube/paths.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Runtime } from '../lib/runtime.ts';
import { isAboutTheSame, type MeasuredCapacity, measureCapacity } from './capacity.ts';

/** What a probe found. Facts that could not be had are absent, which leaves the stored ones in place. */
export interface ProbeResult extends MeasuredCapacity, Pick<ClusterStatus, 'kubernetesVersion' | 'apiEnablements'> {
  readonly ready: Condition;
  /** Of the kube-system namespace, which lasts as long as the cluster. */
  readonly uid?: string;
}

export class NoCredentialsError extends Error {}

const TIMEOUT_MS = 5000;
const LONGEST_GAP_MS = 10_000;
/** One lost request is not an outage. */
const FAILURES_TO_TURN = 2;
const READY: Condition = { type: 'Ready', status: 'True', reason: 'ClusterReady', message: 'The API server is ready.' };

export const NOT_PROBED: ProbeResult = {
  ready: { type: 'Ready', status: 'Unknown', reason: 'NotProbed', message: 'The cluster has not answered yet.' },
};

/** Asks a member how it is, every few seconds, and what it has, once an interval. */
export class Probe {
  reading?: ProbeResult;
  /** What the store has, for an API that is down when a new process first looks. */
  storedApis?: ProbeResult['apiEnablements'];
  /** Resolves when the first attempt has ended, either way. */
  readonly tried: Promise<void>;
  readonly #queue: WorkQueue;
  #failures = 0;
  #inspectAt = 0;
  /** What the last look at capacity was not allowed to list. */
  #forbidden?: string;

  constructor(
    private readonly client: Client,
    private readonly runtime: Runtime,
    private readonly onReading: (reading: ProbeResult) => void,
  ) {
    this.#queue = new WorkQueue({ clock: runtime.clock }, { run: () => this.#ask() });
    this.tried = this.#queue.tried;
    this.#queue.add('ask');
    runtime.activity.set(this, true);
  }

  problems(cluster: string): Problem[] {
    if (!this.#forbidden) return [];
    const message = `Berth may not list ${this.#forbidden} on ${cluster}, so it cannot measure that cluster's room. Let its credentials list nodes and pods in all namespaces.`;
    return [{ severity: 'warning', message }];
  }

  stop(): void {
    void this.#queue.stop();
    this.runtime.activity.set(this, false);
  }

  /** Gives the time until the next. A failure is a reading, so the queue does not back off from it. */
  async #ask(): Promise<number> {
    try {
      (await this.client.stream({ method: 'GET', path: '/readyz', timeoutMs: TIMEOUT_MS })).resume();
      const due = this.#failures > 0 || this.runtime.clock.elapsed() >= this.#inspectAt;
      this.#report({ ...this.reading, ...(due && (await this.#inspect())), ready: READY });
      this.#failures = 0;
    } catch (error) {
      // A server that sheds load is up.
      if (!hasStatus(error, 429) && (++this.#failures >= FAILURES_TO_TURN || error instanceof NoCredentialsError)) {
        this.#report({ ...this.reading, ready: this.#notReady(error) });
      }
    }
    if (this.reading) this.runtime.activity.set(this, false);
    return Math.min(this.runtime.intervalMs, LONGEST_GAP_MS, this.#failures > 0 ? this.#failures * 500 : Infinity);
  }

  async #inspect(): Promise<Partial<ProbeResult>> {
    const { client } = this;
    const parts = await Promise.allSettled([
      client
        .send<{ gitVersion: string }>({ method: 'GET', path: '/version' })
        .then(({ gitVersion }) => ({ kubernetesVersion: gitVersion })),
      listApis(client, this.reading?.apiEnablements ?? this.storedApis).then((apiEnablements) => ({ apiEnablements })),
      measureCapacity(client),
      client.findByList(NAMESPACES, { name: 'kube-system' }).then((namespace) => ({ uid: namespace?.metadata.uid })),
    ]);
    const failure: unknown = parts[2].status === 'rejected' && parts[2].reason;
    const forbidden = hasStatus(failure, 403) ? (failure.details.kind ?? 'nodes') : undefined;
    if (forbidden !== this.#forbidden) this.runtime.refreshReport();
    this.#forbidden = forbidden;
    this.#inspectAt = this.runtime.clock.elapsed() + this.runtime.intervalMs;
    return Object.assign({}, ...parts.map((part) => (part.status === 'fulfilled' ? part.value : {})));
  }

  #notReady(error: unknown): Condition {
    const answered = error instanceof ApiError;
    const failure = answered
      ? `Its readiness check answers ${error.status}.`
      : failureText(error, this.runtime.redactor);
    const reason = error instanceof NoCredentialsError ? 'NoCredentials' : 'ClusterNotReachable';
    return { type: 'Ready', status: 'False', reason: answered ? 'ClusterNotReady' : reason, message: failure };
  }

  #report(reading: ProbeResult): void {
    if (this.#queue.stopped || isDeepStrictEqual(reading, this.reading)) return;
    this.reading = reading;
    this.onReading(reading);
  }
}

/** A Cluster with what the probe found. It is the same object when that adds nothing. */
export function withReading(cluster: Cluster, reading: ProbeResult, now: number): Cluster {
  const { ready, uid: _, resourceSummary: measured, ...facts } = reading;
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
