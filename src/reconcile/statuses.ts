import type { Binding, BindingStatus } from '../api/binding.ts';
import { findCondition } from '../api/common.ts';
import { keyOf } from '../api/object.ts';
import type { BindingChange, Decision } from '../decide/types.ts';
import { failureText } from '../kube/failure.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Runtime } from '../lib/runtime.ts';
import { yieldIfDue } from '../lib/yield.ts';
import type { Collection } from '../state/store.ts';
import { withCopies, withoutCopies, withScheduling } from './binding-status.ts';
import type { Component, Delivery } from './delivery.ts';

/** Keeps each binding's status true, in the background. */
export class Statuses implements Component {
  readonly #queue: WorkQueue;
  /** The last recorded change of each object. */
  #changes = new Map<string, BindingChange>();

  constructor(
    private readonly runtime: Runtime,
    private readonly bindings: Collection<Binding>,
    private readonly delivery: Pick<Delivery, 'health' | 'members' | 'emit'>,
  ) {
    const { log, redactor, refreshReport } = runtime;
    this.#queue = new WorkQueue(runtime, {
      concurrency: 8,
      run: (key) => this.#update(key),
      onFailure: (key, error) => log.warn({ key, error: failureText(error, redactor) }, 'status not written'),
    });
    bindings.watch((now) => {
      const key = now && keyOf(now.spec.resource);
      if (key && this.#changes.has(key)) this.#queue.add(key);
      refreshReport();
    });
    if (delivery.members) delivery.members.onCopy = (key) => this.#queue.add(key);
  }

  follow({ changes }: Decision, unrecorded: ReadonlySet<string>): void {
    const earlier = this.#changes;
    this.#changes = new Map();
    for (const next of changes.bindings) {
      const before = earlier.get(next.key);
      const change = unrecorded.has(next.key) ? before : next;
      if (change) this.#changes.set(next.key, change);
      if (change?.works !== before?.works) this.#queue.add(next.key);
    }
  }

  resync(): void {
    for (const key of this.#changes.keys()) this.#queue.restart(key);
  }

  stop(): void {
    void this.#queue.stop();
  }

  async #update(key: string): Promise<void> {
    await yieldIfDue();
    // Delivery goes first, and each status is then written once.
    await this.delivery.members?.caughtUp();
    const change = this.#changes.get(key);
    const named = (change?.record ?? change?.earlier)?.metadata;
    const stored = named && this.bindings.get(named);
    if (!change || change.frozen || !stored) return;
    const written = await this.bindings.setStatus(stored, this.#statusOf(change, stored));
    const known = new Set(failuresOf(stored).map(String));
    for (const [reason, message] of written === stored ? [] : failuresOf(written)) {
      if (!known.has(String([reason, message]))) this.delivery.emit?.(written, 'Warning', reason, message);
    }
  }

  #statusOf({ key, planned, record }: BindingChange, stored: Binding): BindingStatus {
    const { health, members } = this.delivery;
    const now = this.runtime.clock.now();
    const isPlanned = planned && record && this.bindings.isStored(record);
    const status = isPlanned ? withScheduling(stored, planned, this.runtime.redactor, now) : (stored.status ?? {});
    if (members) return withCopies(stored, status, (cluster) => members.copy(cluster, key), now);
    return health === 'karmada' ? status : withoutCopies(status);
  }
}

function failuresOf({ status }: Binding): [reason: string, message: string][] {
  const scheduled = findCondition(status?.conditions, 'Scheduled');
  return [
    ...(scheduled?.status === 'False' ? [['ScheduleFailed', scheduled.message ?? ''] as [string, string]] : []),
    ...(status?.aggregatedStatus ?? [])
      .filter(({ appliedMessage }) => appliedMessage)
      .map(({ clusterName, appliedMessage }): [string, string] => ['ApplyFailed', `${clusterName}: ${appliedMessage}`]),
  ];
}
