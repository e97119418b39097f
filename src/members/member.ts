import { scaleTargetOf } from '../api/divided.ts';
import { describe, groupOf, keyOf, type ResourceRef, type TypeMeta } from '../api/object.ts';
import { TIERS, tierOf } from '../api/order.ts';
import type { Problem } from '../api/problem.ts';
import { isSecret } from '../api/roles.ts';
import type { BindingChange, Work } from '../decide/types.ts';
import type { ObservedCopy } from '../gates/types.ts';
import type { Client } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { failureText } from '../kube/failure.ts';
import { WorkQueue } from '../lib/queue.ts';
import { RetryError } from '../lib/retry.ts';
import type { Runtime } from '../lib/runtime.ts';
import { NotLeadingError } from '../lib/writer.ts';
import { Applier } from './applier.ts';
import type { Backlog } from './backlog.ts';
import { ClusterView, type ClusterViewOptions, isRescaled, kindId } from './cluster-view.ts';
import { type CopyProgress, observedCopy } from './copy.ts';
import { Definitions } from './definitions.ts';
import { PodCauses } from './health/causes.ts';
import type { LiveObject } from './live-object.ts';
import { isPulled } from './pulled.ts';
import { removeCopy } from './removal.ts';
import { isToStart, tendRun } from './run.ts';
import { Strays } from './strays.ts';
import { type MemberWork, memberWorkOf, sameWork } from './work.ts';

export interface MemberOptions extends ClusterViewOptions {
  readonly onCopy: (key: string) => void;
  readonly backlog: Backlog;
}

const FINALIZER_POLL_MS = 2000;
const MISSING_KIND_POLL_MS = 10_000;

const isLeaving = ({ verb }: MemberWork): boolean => verb === 'remove' || verb === 'release';

/** One cluster's copies. It has its own queue, so that nothing here can delay another cluster. */
export class Member {
  readonly view: ClusterView;
  readonly strays: Strays;
  readonly #entries = new Map<string, CopyProgress>();
  readonly #untried = new Set<string>();
  readonly #kinds = new Map<string, ResourceRef>();
  readonly #definitions: Definitions;
  readonly #causes: PodCauses;
  readonly #queue: WorkQueue;
  #snapshot = new Map<string, ObservedCopy>();
  /** The keys whose copies have changed since the snapshot. */
  readonly #changed = new Set<string>();
  #unreachable?: string;

  constructor(
    name: string,
    client: Client,
    private readonly runtime: Runtime,
    private readonly options: MemberOptions,
  ) {
    this.view = new ClusterView(
      name,
      client,
      runtime,
      options,
      (...change) => this.#saw(...change),
      (kind) => this.#stepChanged(kind),
    );
    this.strays = new Strays(this.view, () => Array.from(this.#entries.values(), ({ work }) => work.resource));
    this.#definitions = new Definitions(runtime.clock, (key) => this.#untried.has(key));
    this.#causes = new PodCauses(client, runtime, {
      liveOf: (key) => {
        const resource = this.#entries.get(key)?.work.resource;
        return resource && this.view.seen(resource);
      },
      isBusy: () => this.#untried.size > 0 || this.#unreachable !== undefined,
      onChange: (key) => this.#copyChanged(key),
    });
    this.#queue = new WorkQueue(runtime, {
      concurrency: () => options.backlog.concurrency,
      tierOf: (key) => {
        const work = this.#entries.get(key)?.work;
        return !work || isLeaving(work) ? TIERS.removal : tierOf(work.resource, work.replicasPath !== undefined);
      },
      run: (key) => this.#reconcile(key),
      onFailure: (key, error) => this.#failed(key, error),
    });
  }

  assign(change: BindingChange, given: Work): void {
    const { key } = change;
    const [earlier, work] = [this.#entries.get(key), memberWorkOf(change, given)];
    if (earlier && sameWork(earlier.work, work)) return;
    this.#entries.set(key, { work, first: !earlier || (earlier.first && earlier.work.verb === 'keep') });
    this.#changed.add(key);
    this.strays.note(key, work.resource, true);
    this.#kinds.set(kindId(work.resource), work.resource);
    this.#definitions.expect(key, work);
    if (this.#untried.add(key).size === 1) this.#noteProgress();
    this.#queue.restart(key);
  }

  forget(key: string): void {
    const entry = this.#entries.get(key);
    // The watch may not have heard yet of a copy that has just gone.
    if (entry && entry.state !== 'gone' && this.strays.note(key, entry.work.resource, false)) this.runtime.replan();
    this.#entries.delete(key);
    this.#untried.delete(key);
    this.#changed.add(key);
  }

  isGone(key: string): boolean {
    return this.#entries.get(key)?.state === 'gone';
  }

  /** Undefined when it has not been looked at yet. */
  copy(key: string): ObservedCopy | undefined {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    const seen = { live: this.#causes.explained(key), isKnown: this.view.isInStep(entry.work.resource) };
    return observedCopy(entry, seen, this.view.lastAutoscaler(key), this.#unreachable);
  }

  /** Every copy as it is now. Later changes leave the result as it is. */
  copies(): ReadonlyMap<string, ObservedCopy> {
    if (this.#changed.size > 0) this.#snapshot = new Map(this.#snapshot);
    for (const key of this.#changed) {
      const copy = this.copy(key);
      if (copy) this.#snapshot.set(key, copy);
      else this.#snapshot.delete(key);
    }
    this.#changed.clear();
    return this.#snapshot;
  }

  /** With a reason, the member is left alone until this is called without one. */
  setUnreachable(reason: string | undefined): void {
    this.#queue.setOpen(!reason);
    this.strays.setReachable(!reason);
    if (reason === this.#unreachable) return;
    this.#unreachable = reason;
    if (!reason) {
      // What was seen before the outage must not let a move go on.
      for (const [key, { work }] of this.#entries) this.#entries.set(key, { work, first: false });
      this.view.hurry();
      this.resync();
    }
    for (const key of this.#entries.keys()) this.#copyChanged(key);
  }

  problems(): Problem[] {
    const problems = [...this.view.problems(this.#kinds), ...this.strays.problems()];
    for (const { work, applier, failure } of this.#unreachable ? [] : this.#entries.values()) {
      if (!failure && !applier?.opponent) continue;
      const { file, line } = work.source ?? {};
      const subject = `${describe(work.resource)} on ${this.view.name}`;
      const fight = `${subject} keeps being changed by ${applier?.opponent}. Berth puts it back less and less often.`;
      const message = failure ? `${subject}: ${failure}` : fight;
      problems.push({
        severity: failure ? 'error' : 'warning',
        file,
        line,
        message,
        ...(work.tenant && { source: work.tenant }),
      });
    }
    return problems;
  }

  resync(): void {
    this.view.discovery.forget();
    this.strays.resync();
    for (const [key, { applier }] of this.#entries) {
      applier?.resync();
      this.#queue.restart(key);
    }
  }

  stop(): void {
    void this.#queue.stop();
    this.strays.stop();
    this.view.stop();
    this.#causes.stop();
    this.#untried.clear();
    this.#noteProgress();
  }

  #saw(resource: ResourceRef, now: LiveObject | undefined, before: LiveObject | undefined): void {
    const key = keyOf(resource);
    if (this.strays.note(key, resource, this.#entries.has(key))) this.runtime.replan();
    const entry = this.#entries.get(key);
    const scaled = isRescaled(now, before) && (this.view.scaledBy(key) ?? scaleTargetOf(entry?.work.manifest));
    if (scaled) {
      // An autoscaler's start, new ceiling or end may leave its workload as it was.
      this.#entries.get(scaled)?.applier?.resync();
      this.#queue.add(scaled);
    }
    if (!entry) return;
    if (entry.work.run?.phase !== 'clearing' && entry.work.run && !now && before?.finished) entry.ended = before;
    this.#definitions.saw(key, resource, now, before);
    // Deleting or editing an object is how people clear a refusal, so that earns another try.
    if (now?.uid !== before?.uid || now?.generation !== before?.generation) this.#queue.restart(key);
    else this.#queue.add(key);
    this.#copyChanged(key);
  }

  /** That a copy is absent is known only while its kind is in step, and no event tells of that. */
  #stepChanged({ kind }: TypeMeta): void {
    for (const [key, { work, state }] of this.#entries) {
      if (state && work.resource.kind === kind && !this.view.seen(work.resource)) this.#copyChanged(key);
    }
  }

  async #reconcile(key: string): Promise<number | undefined> {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    const { work } = entry;
    const { readOnly } = this.options;
    if (isLeaving(work) && !readOnly) {
      const gone = await removeCopy(this.view, work, this.#twinsOf(work.resource));
      this.#settle(key, entry, gone ? 'gone' : 'leaving');
      return gone ? undefined : FINALIZER_POLL_MS;
    }
    if (readOnly || work.verb === 'keep' || !work.manifest) return this.#watch(key, entry);
    if (work.run && !isToStart(this.view, entry)) {
      const isDone = await tendRun(this.view, work);
      return (await this.#watch(key, entry)) ?? (isDone ? undefined : FINALIZER_POLL_MS);
    }
    const wasAutoscaled = this.view.lastAutoscaler(key);
    entry.applier ??= new Applier(this.view, work, work.manifest);
    const result = await entry.applier.reconcile().catch((error) => {
      // A failure of work that has been replaced meanwhile says nothing of the new work.
      const isEarly = this.#definitions.isOnItsWay(work.resource) || this.#entries.get(key) !== entry;
      throw isEarly ? new RetryError('early') : error;
    });
    this.#settle(key, entry, typeof result === 'string' ? result : 'applied');
    if (this.view.lastAutoscaler(key) !== wasAutoscaled) this.#copyChanged(key);
    // Time alone ends the warning of an opponent, and the report has to hear of that too.
    const { opposedForMs } = entry.applier;
    if (opposedForMs || entry.isOpposed) this.runtime.refreshReport();
    entry.isOpposed = opposedForMs !== undefined;
    return typeof result === 'string' ? opposedForMs : result.wait;
  }

  /** Follows a copy that Berth does not write. */
  async #watch(key: string, entry: CopyProgress): Promise<number | undefined> {
    const { resource, replicasPath, manifest } = entry.work;
    const { readOnly } = this.options;
    // Read-only credentials seldom reach Secrets.
    if (readOnly && isSecret(resource)) return this.#settle(key, entry, 'unwatched');
    const served = await this.view.discovery.find(resource);
    const informer = served && (await this.view.watch(served, replicasPath));
    if (informer && !informer.filled) throw informer.error;
    const seen = informer?.get(resource);
    if (readOnly && served && manifest && seen?.judged && entry.compared?.version !== seen.specVersion) {
      const live = await this.view.client.findByList(served, resource);
      entry.compared = {
        version: seen.specVersion,
        same: live !== undefined && isPulled(live, manifest, replicasPath),
      };
      this.#copyChanged(key);
    }
    if (seen?.replicas !== undefined && seen.replicas !== entry.work.replicas && entry.scaledAt !== seen.specVersion) {
      // Read-only credentials may not reach autoscalers.
      await this.view.findAutoscaler(resource).catch((error) => hasStatus(error, 403) || Promise.reject(error));
      entry.scaledAt = seen.specVersion;
      this.#copyChanged(key);
    }
    this.#settle(key, entry, readOnly ? 'watched' : 'kept');
    return served ? undefined : MISSING_KIND_POLL_MS;
  }

  #failed(key: string, error: unknown): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    const { log, redactor } = this.runtime;
    if (hasStatus(error, 404)) this.view.discovery.forget();
    const { resource, user } = entry.work;
    const account = user && hasStatus(error, 403) ? `Berth writes it as ${user}, and was refused. ` : '';
    const failure = account + failureText(error, redactor, resource);
    // The election logs a lost Lease once, and not for each copy in the queue.
    if (failure !== entry.failure && !(error instanceof NotLeadingError)) {
      log.warn({ cluster: this.view.name, object: describe(entry.work.resource), error: failure }, 'not delivered');
    }
    this.#settle(key, entry, 'failed', failure);
  }

  #settle(key: string, entry: CopyProgress, state: CopyProgress['state'], failure?: string): undefined {
    if (this.#entries.get(key) !== entry || (entry.state === state && entry.failure === failure)) return;
    Object.assign(entry, { state, failure });
    if (this.#untried.delete(key)) this.#noteProgress();
    this.#copyChanged(key);
    this.runtime.refreshReport();
  }

  #copyChanged(key: string): void {
    // No pod runs on a control plane.
    if (!this.options.federated) this.#causes.follow(key);
    this.#changed.add(key);
    this.options.onCopy(key);
  }

  #noteProgress(): void {
    this.options.backlog.note(this, this.#untried.size > 0 && !this.#unreachable);
  }

  #twinsOf(resource: ResourceRef): ResourceRef[] {
    return [...this.#kinds.values()]
      .filter(({ apiVersion, kind }) => kind === resource.kind && groupOf(apiVersion) !== groupOf(resource.apiVersion))
      .map(({ apiVersion }) => ({ ...resource, apiVersion }))
      .filter((twin) => this.#entries.get(keyOf(twin))?.work.verb === 'apply');
  }
}
