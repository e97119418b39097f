import { isDeepStrictEqual } from 'node:util';
import type { Cluster, ClusterStatus } from '../api/cluster.ts';
import { type Condition, findCondition, mergeConditions } from '../api/common.ts';
import { timestamp } from '../api/object.ts';
import { without } from '../api/values.ts';
import type { Client } from '../kube/client.ts';
import { listApis } from '../kube/discovery.ts';
import { ApiError, hasStatus } from '../kube/errors.ts';
import { failureText } from '../kube/failure.ts';
import { NAMESPACES } from '../kube/paths.ts';
import { within } from '../lib/clock.ts';
import { defined } from '../lib/collections.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Runtime } from '../lib/runtime.ts';
import { Census } from './capacity.ts';
import type { Interest } from './nodes/interest.ts';
import type { MeasuredCapacity } from './nodes/summary.ts';
import type { WaitingPods } from './nodes/waiting.ts';

/** What a probe found. Facts that could not be had are absent, which leaves the stored ones in place. */
export interface ProbeResult extends Pick<ClusterStatus, 'kubernetesVersion' | 'apiEnablements'> {
  readonly ready: Condition;
  /** Of the kube-system namespace, which lasts as long as the cluster. */
  readonly uid?: string;
  /** Empty for a cluster with no nodes, or whose nodes may not be seen. */
  readonly capacity?: MeasuredCapacity;
  /** Only here so that a change asks for a pass. */
  readonly waiting?: readonly WaitingPods[];
}

export class NoCredentialsError extends Error {}

export const PROBE_TIMEOUT_MS = 5000;
const LIST_WAIT_MS = 2000;
const LONGEST_GAP_MS = 10_000;
/** One lost request is not an outage. */
const FAILURES_TO_TURN = 2;
export const READY: Condition = {
  type: 'Ready',
  status: 'True',
  reason: 'ClusterReady',
  message: 'The API server is ready.',
};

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
  readonly census: Census;
  readonly #queue: WorkQueue;
  #failures = 0;
  #inspectAt = 0;

  constructor(
    private readonly client: Client,
    private readonly runtime: Runtime,
    private readonly onReading: (reading: ProbeResult) => void,
  ) {
    this.census = new Census(client, runtime);
    this.#queue = new WorkQueue({ clock: runtime.clock }, { run: () => this.#ask() });
    this.tried = this.#queue.tried;
    this.#queue.add('ask');
    runtime.activity.set(this, true);
  }

  /** A commit may ask about a label or a pod that the summary has left out, and its first plan has to know. */
  askAbout(interest: () => Interest): void {
    if (this.census.interest === interest) return;
    this.census.interest = interest;
    if (this.reading?.capacity?.nodeShapes) this.#reportCapacity();
  }

  stop(): void {
    void this.#queue.stop();
    this.census.stop();
    this.runtime.activity.set(this, false);
  }

  /** Gives the time until the next. A failure is a reading, so the queue does not back off from it. */
  async #ask(): Promise<number> {
    try {
      (await this.client.stream({ method: 'GET', path: '/readyz', timeoutMs: PROBE_TIMEOUT_MS })).resume();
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
    const { client, census } = this;
    const parts = await Promise.allSettled([
      client
        .send<{ gitVersion: string }>({ method: 'GET', path: '/version' })
        .then(({ gitVersion }) => ({ kubernetesVersion: gitVersion })),
      listApis(client, this.reading?.apiEnablements ?? this.storedApis).then((apiEnablements) => ({ apiEnablements })),
      this.#followNodes(),
      client.findByList(NAMESPACES, { name: 'kube-system' }).then((namespace) => ({ uid: namespace?.metadata.uid })),
    ]);
    this.#inspectAt = this.runtime.clock.elapsed() + this.runtime.intervalMs;
    const measured = defined({ capacity: census.read(), waiting: census.waiting() });
    return Object.assign(measured, ...parts.map((part) => (part.status === 'fulfilled' ? part.value : {})));
  }

  /** A large cluster takes long to list. Its stored summary serves meanwhile, so that delivery need not wait. */
  async #followNodes(): Promise<void> {
    const { clock, activity } = this.runtime;
    const listed = this.census.follow(this.#failures > 0).then(() => true);
    const isDone = await (this.census.stored?.nodeShapes ? within(clock, LIST_WAIT_MS, listed) : listed);
    if (!isDone) activity.during(listed.then(() => this.#reportCapacity()));
  }

  #reportCapacity(): void {
    const capacity = this.census.read();
    if (this.reading && capacity) this.#report({ ...this.reading, capacity });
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
  const { ready, uid: _, waiting: _waiting, capacity, ...facts } = reading;
  const stored = cluster.status;
  const earlier = findCondition(stored?.conditions, 'Ready');
  if (earlier && ready === NOT_PROBED.ready) return cluster;
  // Where Berth cannot look, it leaves a condition that someone else keeps.
  const foreign = earlier && earlier.message !== READY.message && earlier.message !== NOT_PROBED.ready.message;
  if (foreign && ready.reason === 'NoCredentials') return cluster;
  const status: ClusterStatus = {
    // Totals outlast the right to see nodes, as they do the nodes. Shapes would go on ruling pods out.
    ...(capacity ? without(stored, ['nodeShapes']) : stored),
    ...defined({ ...facts, ...capacity }),
    conditions: mergeConditions(stored?.conditions, [ready], timestamp(now)),
  };
  return isDeepStrictEqual(status, stored) ? cluster : { ...cluster, status };
}
