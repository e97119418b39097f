import { type Binding, bindingsByKey } from '../api/binding.ts';
import { describe, type KubeObject, refOf, sameJson } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { FleetState, Stored } from '../api/state.ts';
import { deliveredBy } from '../api/stored.ts';
import type { BindingChange, ClusterChange, Decision } from '../decide/types.ts';
import { ApiError, hasStatus } from '../kube/errors.ts';
import { failureText, WarningQueue } from '../kube/failure.ts';
import { Activity } from '../lib/activity.ts';
import { RetryError, retryOf } from '../lib/retry.ts';
import type { Runtime } from '../lib/runtime.ts';
import { shouldYield, yieldIfDue } from '../lib/yield.ts';
import { sameTargets } from '../plan/targets.ts';
import { isStageChange } from '../report/staged.ts';
import { plainText } from '../report/terminal.ts';
import { targetsText } from '../report/words.ts';
import { namedDigests, type StateStore } from '../state/store.ts';
import type { Component, Delivery } from './delivery.ts';
import { RolloutLog } from './rollout-log.ts';

interface PendingWrite {
  /** What is written. If it was refused for good, the same is not sent again. */
  readonly subject: KubeObject;
  readonly perform: () => Promise<void>;
}

const CONCURRENCY = 16;

/** Writes a decision to the store, before anything is done for it. A write that is refused blocks only its own object. */
export class Recorder implements Component {
  saved?: FleetState;
  readonly #queue: WarningQueue;
  /** By the key of a binding's object, or by a Cluster's name. */
  #pending = new Map<string, PendingWrite>();
  /** The writes that the pass is waiting for. It waits for one try of each. */
  readonly #firstTries = new Activity();
  readonly #rolloutLog: RolloutLog;
  #outage?: unknown;

  constructor(
    private readonly runtime: Runtime,
    private readonly store: StateStore,
    private readonly delivery: Pick<Delivery, 'emit'>,
  ) {
    this.#rolloutLog = new RolloutLog(runtime);
    const refusalOf = (key: string, error: unknown) => {
      const write = this.#pending.get(key);
      return write && retryOf(error) !== 'raced' ? `The hub refused ${describe(refOf(write.subject))}` : undefined;
    };
    this.#queue = new WarningQueue(runtime, refusalOf, { concurrency: CONCURRENCY, run: (key) => this.#write(key) });
  }

  /** Gives the keys of the objects that could not be recorded. Throws if the store does not answer. */
  async record(decision: Decision, stored: Stored): Promise<Set<string>> {
    await this.#addVersions(decision, stored);
    await this.store.saveState(decision.state);
    this.saved = decision.state;
    const earlier = this.#pending;
    [this.#pending, this.#outage] = [new Map(), undefined];
    const start = (key: string, write: PendingWrite | undefined) => {
      if (!write) return;
      this.#pending.set(key, write);
      if (this.#queue.stopped) return;
      if (this.isRefused(key) && sameJson(earlier.get(key)?.subject, write.subject)) return;
      this.#firstTries.set(write, true);
      this.#queue.restart(key);
    };

    for (const change of decision.clusters) start(change.name, this.#clusterWrite(change));
    let byKey: Map<string, Binding> | undefined;
    for (const change of decision.paused ? [] : decision.changes.bindings) {
      if (shouldYield()) await yieldIfDue();
      if (change.frozen || (change.record && this.store.bindings.isStored(change.record))) continue;
      byKey ??= bindingsByKey(stored.bindings);
      start(change.key, this.#bindingWrite(change, byKey.get(change.key)));
    }
    await this.#firstTries.idle();
    if (this.#outage) throw new Error(`Cannot write to the hub: ${failureText(this.#outage, this.runtime.redactor)}`);
    await this.store.flush();
    this.#rolloutLog.note(decision.rollouts);
    return new Set(this.#pending.keys());
  }

  /** It goes by the state: a version that could not be read is in no decision, and may yet be restored. */
  async dropUnusedVersions(state: FleetState): Promise<void> {
    const named = namedDigests(state);
    const unused = [...this.store.versions.digests()].filter((digest) => !named.has(digest));
    if (unused.length > 0) await this.store.versions.remove(unused);
  }

  /** Whether trying again would be of no use. */
  isRefused(key: string): boolean {
    return retryOf(this.#queue.errors.get(key)) === 'never';
  }

  problems(): Problem[] {
    return this.#queue.problems('error');
  }

  resync(): void {
    for (const key of this.#pending.keys()) this.#queue.restart(key);
  }

  stop(): void {
    void this.#queue.stop();
    for (const write of this.#pending.values()) this.#firstTries.set(write, false);
  }

  async #addVersions({ versions }: Decision, stored: Stored): Promise<void> {
    const missing = new Map([...(versions ?? [])].filter(([digest]) => !stored.versions?.has(digest)));
    if (missing.size === 0) return;
    await this.store.versions.add(missing).catch((error) => {
      const why = failureText(error, this.runtime.redactor);
      throw new RetryError(
        retryOf(error) === 'raced' ? 'raced' : undefined,
        `Cannot store a rollout's version, so nothing is delivered: ${why}`,
      );
    });
  }

  async #write(key: string): Promise<void> {
    const write = this.#pending.get(key);
    if (!write) return;
    try {
      // With the store away, every further write would wait for its own deadline.
      if (this.#outage) return;
      await write.perform();
      if (this.#pending.get(key) === write) this.#pending.delete(key);
      if (shouldYield()) await yieldIfDue();
    } catch (error) {
      if (!isOutage(error)) throw error;
      this.#outage = error;
      if (!this.#firstTries.busy) this.runtime.replan();
    } finally {
      this.#firstTries.set(write, false);
    }
  }

  #bindingWrite({ record, planned }: BindingChange, basis: Binding | undefined): PendingWrite | undefined {
    const { bindings } = this.store;
    if (!record) return basis && { subject: basis, perform: () => bindings.remove(basis) };
    const perform = async () => {
      const written = await bindings.put(record, basis);
      const [from, to] = [deliveredBy(basis), deliveredBy(written)];
      if (from.length === 0 || sameTargets(from, to) || isStageChange(basis, written)) return;
      const move = { from: plainText(targetsText(from)), to: plainText(targetsText(to)) };
      const cause = planned ? planned.cause : 'it left the plan';
      this.runtime.log.info({ object: describe(record.spec.resource), ...move, cause }, 'moved');
      this.delivery.emit?.(written, 'Normal', 'Moved', `From ${move.from} to ${move.to}${cause && `: ${cause}`}`);
    };
    return { subject: record, perform };
  }

  #clusterWrite({ earlier, declaration, status, remove }: ClusterChange): PendingWrite | undefined {
    const { clusters } = this.store;
    if (remove) return earlier && { subject: earlier, perform: () => clusters.remove(earlier) };
    const newDeclaration = declaration && !clusters.isStored(declaration) ? declaration : undefined;
    const newStatus = sameJson(status, earlier?.status ?? {}) ? undefined : status;
    const subject = newDeclaration ?? (newStatus && earlier);
    const perform = async () => {
      // A condition goes before the taint that it causes. After a crash the other order would lift the taint again.
      const basis = earlier && newStatus ? await clusters.setStatus(earlier, newStatus) : earlier;
      const written = newDeclaration && (await clusters.put(newDeclaration, basis));
      if (written && newStatus && !earlier) await clusters.setStatus(written, newStatus);
    };
    return subject && { subject: { ...subject, status }, perform };
  }
}

function isOutage(error: unknown): boolean {
  return error instanceof ApiError ? hasStatus(error, 401, 429, 503) : retryOf(error) === undefined;
}
