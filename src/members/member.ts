import { karmadaKindOf } from '../api/kinds.ts';
import { describe, groupOf, keyOf, type ResourceRef } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import { isCrd, isNamespace } from '../api/roles.ts';
import type { Copy } from '../changes/types.ts';
import type { Context } from '../deliver/types.ts';
import type { Client } from '../kube/client.ts';
import { hasStatus, TooEarlyError } from '../kube/errors.ts';
import { failureText } from '../kube/failure.ts';
import { WorkQueue } from '../lib/queue.ts';
import { Applier } from './applier.ts';
import { ClusterView, type ClusterViewOptions, kindId } from './cluster-view.ts';
import { Definitions } from './definitions.ts';
import { depart } from './departure.ts';
import type { LiveObject } from './live-object.ts';
import { sameWant, type Want } from './want.ts';

interface Entry {
  readonly want: Want;
  /** Whether this process has asked nothing else of the object, so that what was reported before may still hold. */
  readonly first: boolean;
  holding?: Applier;
  /** Absent until the want has been tried. */
  state?: 'applied' | 'shared' | 'kept' | 'leaving' | 'gone' | 'failed';
  failure?: string;
}

const CONCURRENCY = 8;
const FINALIZER_POLL_MS = 2000;
const MISSING_KIND_POLL_MS = 10_000;
/** A member that finishes nothing for this long is not waited for. */
const STALL_MS = 1000;

/** One cluster's copies. It has its own queue, so that nothing here can delay another cluster. */
export class Member {
  readonly view: ClusterView;
  readonly #entries = new Map<string, Entry>();
  readonly #untried = new Set<string>();
  readonly #kinds = new Map<string, ResourceRef>();
  readonly #definitions = new Definitions((key) => this.#untried.has(key));
  readonly #queue: WorkQueue;
  readonly #onCopy: (key: string) => void;
  #unreachable?: string;
  #progressAt = 0;

  constructor(
    name: string,
    client: Client,
    context: Context,
    onCopy: (key: string) => void,
    options: ClusterViewOptions = {},
  ) {
    this.#onCopy = onCopy;
    this.view = new ClusterView(name, client, context, options, (resource, now, before) =>
      this.#saw(resource, now, before),
    );
    this.#queue = new WorkQueue({
      concurrency: CONCURRENCY,
      tierOf: (key) => tierOf(this.#entries.get(key)?.want),
      run: (key) => this.#reconcile(key),
      onFailure: (key, error) => this.#failed(key, error),
    });
  }

  get busy(): boolean {
    return this.#queue.busy;
  }

  /** Whether it has new work and is getting through it. */
  get catchingUp(): boolean {
    return this.#untried.size > 0 && this.#queue.busy && performance.now() < this.#progressAt + STALL_MS;
  }

  want(key: string, want: Want): void {
    const earlier = this.#entries.get(key);
    if (earlier && sameWant(earlier.want, want)) return;
    if (this.#untried.size === 0) this.#progressAt = performance.now();
    this.#entries.set(key, { want, first: !earlier });
    this.#kinds.set(kindId(want.resource), want.resource);
    this.#definitions.want(key, want);
    this.#untried.add(key);
    this.#queue.restart(key);
  }

  forget(key: string): void {
    this.#entries.delete(key);
    this.#untried.delete(key);
  }

  resourceOf(key: string): ResourceRef | undefined {
    return this.#entries.get(key)?.want.resource;
  }

  isGone(key: string): boolean {
    return this.#entries.get(key)?.state === 'gone';
  }

  /** Undefined when it has not been looked at yet. */
  copy(key: string): Copy | undefined {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    const { want, state, holding } = entry;
    const seen = this.view.seen(want.resource);
    const unknown: Copy = { applied: false, health: 'Unknown', status: seen?.status };
    if (this.#unreachable) return { ...unknown, appliedMessage: this.#unreachable };
    if (!state) return entry.first ? undefined : unknown;
    if (state === 'shared') return { applied: true, health: 'Healthy' };
    const observed = { ...unknown, health: seen?.health ?? 'Unknown', askedReplicas: seen?.replicas };
    if (state === 'applied') return { ...observed, applied: true, askedReplicas: holding?.replicas };
    if (state === 'failed') return { ...observed, appliedMessage: entry.failure };
    const applied = seen !== undefined && (!want.why || holding?.matches(seen) === true);
    return { ...observed, applied, appliedMessage: applied ? undefined : want.why };
  }

  /** With a reason, the member is left alone until this is called without one. */
  setUnreachable(reason: string | undefined): void {
    this.#queue.setOpen(!reason);
    if (reason === this.#unreachable) return;
    this.#unreachable = reason;
    if (!reason) {
      // What was seen before the outage must not let a move go on.
      for (const [key, { want }] of this.#entries) this.#entries.set(key, { want, first: false });
      this.view.hurry();
      this.resync();
    }
    for (const key of this.#entries.keys()) this.#onCopy(key);
  }

  problems(): Problem[] {
    const problems = this.view.problems();
    for (const { want, holding, failure } of this.#unreachable ? [] : this.#entries.values()) {
      if (!failure && !holding?.opponent) continue;
      const { file, line } = want.source ?? {};
      const subject = `${describe(want.resource)} on ${this.view.name}`;
      const fight = `${subject} keeps being changed by ${holding?.opponent}. Berth puts it back less and less often.`;
      problems.push({
        severity: failure ? 'error' : 'warning',
        file,
        line,
        message: failure ? `${subject}: ${failure}` : fight,
      });
    }
    return problems;
  }

  resync(): void {
    this.view.discovery.forget();
    this.view.keepWatching(new Set([...this.#entries.values()].map(({ want }) => kindId(want.resource))));
    for (const [key, { holding }] of this.#entries) {
      holding?.resync();
      this.#queue.restart(key);
    }
  }

  stop(): void {
    this.#queue.stop();
    this.view.stop();
  }

  #saw(resource: ResourceRef, now: LiveObject | undefined, before: LiveObject | undefined): void {
    const key = keyOf(resource);
    if (!this.#entries.has(key)) return;
    this.#definitions.saw(key, resource, now, before);
    // Deleting or editing an object is how people clear a refusal, so that earns another try.
    if (now?.uid !== before?.uid || now?.generation !== before?.generation) this.#queue.restart(key);
    else this.#queue.add(key);
    this.#onCopy(key);
  }

  async #reconcile(key: string): Promise<number | undefined> {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    const { want } = entry;
    if (want.verb === 'remove' || want.verb === 'release') {
      const gone = await depart(this.view, want, this.#twinsOf(want.resource));
      this.#settle(key, entry, gone ? 'gone' : 'leaving');
      return gone ? undefined : FINALIZER_POLL_MS;
    }
    if (want.manifest) entry.holding ??= new Applier(this.view, want, want.manifest);
    if (want.verb === 'keep' || !entry.holding) {
      const served = await this.view.discovery.find(want.resource);
      const informer = served && (await this.view.watch(served, want.replicasPath));
      if (informer && !informer.filled) throw informer.error;
      this.#settle(key, entry, 'kept');
      return served ? undefined : MISSING_KIND_POLL_MS;
    }
    const result = await entry.holding.reconcile().catch((error) => {
      throw this.#definitions.isOnItsWay(want.resource) ? new TooEarlyError() : error;
    });
    this.#settle(key, entry, typeof result === 'string' ? result : 'applied');
    if (entry.holding.opponent) this.view.context.restate();
    return typeof result === 'string' ? undefined : result.wait;
  }

  #failed(key: string, error: unknown): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    const { log, redactor } = this.view.context;
    if (hasStatus(error, 404)) this.view.discovery.forget();
    const failure = failureText(error, redactor, entry.want.resource);
    if (failure !== entry.failure) {
      log.warn({ cluster: this.view.name, object: describe(entry.want.resource), error: failure }, 'not delivered');
    }
    this.#settle(key, entry, 'failed', failure);
  }

  #settle(key: string, entry: Entry, state: Entry['state'], failure?: string): void {
    if (this.#entries.get(key) !== entry || (entry.state === state && entry.failure === failure)) return;
    Object.assign(entry, { state, failure });
    if (this.#untried.delete(key)) this.#progressAt = performance.now();
    this.#onCopy(key);
    this.view.context.restate();
  }

  #twinsOf(resource: ResourceRef): ResourceRef[] {
    return [...this.#kinds.values()]
      .filter(({ apiVersion, kind }) => kind === resource.kind && groupOf(apiVersion) !== groupOf(resource.apiVersion))
      .map(({ apiVersion }) => ({ ...resource, apiVersion }))
      .filter((twin) => this.#entries.get(keyOf(twin))?.want.verb === 'apply');
  }
}

/** Namespaces and CRDs, then policies, then what pods refer to, then what runs pods, and removals last. */
function tierOf(want: Want | undefined): number {
  if (!want || want.verb === 'remove' || want.verb === 'release') return 4;
  if (isNamespace(want.resource) || isCrd(want.resource)) return 0;
  if (karmadaKindOf(want.resource)) return 1;
  return want.replicasPath || ['DaemonSet', 'CronJob', 'Pod'].includes(want.resource.kind) ? 3 : 2;
}
