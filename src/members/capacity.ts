import type { KubeObject } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { Client } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { Informer } from '../kube/informer.ts';
import { LIMIT_RANGES, NODES, PODS, RESOURCE_QUOTAS, type Resource, RUNTIME_CLASSES } from '../kube/paths.ts';
import { NONE } from '../lib/collections.ts';
import type { Runtime } from '../lib/runtime.ts';
import { Memo } from '../plan/memo.ts';
import { DeadBand } from './nodes/dead-band.ts';
import type { Interest } from './nodes/interest.ts';
import {
  limitRangeFactsOf,
  nodeRecordOf,
  type PodRecord,
  PodRecords,
  quotaFactsOf,
  runtimeFactsOf,
} from './nodes/records.ts';
import { type MeasuredCapacity, summarise } from './nodes/summary.ts';
import { type WaitingPods, waitingAmong } from './nodes/waiting.ts';

const UNFINISHED = 'status.phase!=Succeeded,status.phase!=Failed';
/** A page is parsed whole, and one of this size is garbage again before it can grow the heap. */
const PAGE_SIZE = 50;

type CensusWatch = Pick<Informer<unknown>, 'resource' | 'error' | 'inStep' | 'tried' | 'hurry' | 'stop'>;

const isForbidden = ({ error }: CensusWatch) => hasStatus(error, 403);

/** Follows one member's nodes and pods, and what admits pods there. It keeps a few numbers of each. */
export class Census {
  /** What the repository asks about. It is worked out only for a cluster that has nodes. */
  interest?: () => Interest;
  /** What the store has, so that a new process leaves it alone while it is about right. */
  stored?: MeasuredCapacity;
  readonly #records = new PodRecords();
  readonly #deadBand = new DeadBand();
  readonly #summary = new Memo<MeasuredCapacity>();
  readonly #waiting = new Memo<readonly WaitingPods[]>();
  readonly #informers: CensusWatch[] = [];
  #watches?: ReturnType<Census['watchLoad']>;
  #rules?: ReturnType<Census['watchRules']>;
  /** Counts every change, so that nothing is summed up twice. */
  #changes = 0;
  #stopped = false;

  constructor(
    private readonly client: Client,
    private readonly runtime: Pick<Runtime, 'clock' | 'intervalMs' | 'refreshReport'>,
  ) {}

  /** Starts the watches that are not running yet, and waits for their first lists. */
  async follow(afterOutage: boolean): Promise<void> {
    if (this.#stopped) return;
    if (afterOutage) for (const informer of this.#informers) informer.hurry();
    this.#watches ??= this.watchLoad();
    await this.#watches.nodes.tried;
    if (!this.#stopped && this.#watches.nodes.values().length > 0) this.#rules ??= this.watchRules();
    await Promise.all(this.#informers.map(({ tried }) => tried));
  }

  /** The summary to store. Undefined while nothing new can be said. */
  read(): MeasuredCapacity | undefined {
    if (!this.#watches || !this.interest) return undefined;
    const { nodes, pods } = this.#watches;
    if (isForbidden(nodes) || isForbidden(pods)) return {};
    if (!this.#informers.every((informer) => informer.inStep || isForbidden(informer))) return undefined;
    if (nodes.values().length === 0) {
      this.#records.keepOnly(pods.values());
      return {};
    }
    if (!this.#rules) return undefined;
    const { quotas, limitRanges, runtimeClasses } = this.#rules;
    const interest = this.interest();
    const known = <T>(informer: Informer<T | undefined>) => informer.values().flatMap((one) => one ?? []);
    const measured = this.#summary.for([this.#changes, interest.stamp], () => {
      const all = pods.values();
      this.#records.keepOnly(all);
      const rules = { quotas: known(quotas), limitRanges: known(limitRanges), runtimeClasses: known(runtimeClasses) };
      return summarise({ nodes: nodes.values(), pods: all, ...rules }, interest);
    });
    return this.#deadBand.settle(measured, this.stored, interest, this.runtime.clock.elapsed());
  }

  /** None while the watch is out of step: they may have found a node since. */
  pods(): readonly PodRecord[] {
    return this.#watches?.pods.inStep ? this.#watches.pods.values() : NONE;
  }

  /** The unschedulable pods of the repository's workloads. */
  waiting(): readonly WaitingPods[] {
    return this.#waiting.for([this.#changes, this.#watches?.pods.inStep, this.interest], () => {
      const pods = this.pods();
      const isAnyStuck = pods.some(({ unschedulableSince }) => unschedulableSince);
      return isAnyStuck && this.interest ? waitingAmong(pods, this.interest().workloads) : NONE;
    });
  }

  problems(cluster: string): Problem[] {
    const refused = (watches: Record<string, CensusWatch> = {}) =>
      Object.values(watches).flatMap((informer) => (isForbidden(informer) ? informer.resource.plural : []));
    const [[load], rules] = [refused(this.#watches), refused(this.#rules).join(', ')];
    const message = load
      ? `Berth may not list ${load} on ${cluster}, so it cannot measure that cluster's room. Let its credentials list and watch nodes and pods in all namespaces.`
      : `Berth may not list ${rules} on ${cluster}, so that cluster's room leaves them out. Let its credentials list and watch them.`;
    return load || rules ? [{ severity: 'warning', message }] : [];
  }

  stop(): void {
    this.#stopped = true;
    for (const informer of this.#informers) informer.stop();
  }

  private watchLoad() {
    return {
      nodes: this.#watch(NODES, nodeRecordOf),
      pods: this.#watch(PODS, (pod) => this.#records.of(pod), UNFINISHED),
    };
  }

  private watchRules() {
    return {
      quotas: this.#watch(RESOURCE_QUOTAS, quotaFactsOf),
      limitRanges: this.#watch(LIMIT_RANGES, limitRangeFactsOf),
      runtimeClasses: this.#watch(RUNTIME_CLASSES, runtimeFactsOf),
    };
  }

  #watch<T>(resource: Resource, keep: (object: KubeObject) => T, fieldSelector?: string): Informer<T> {
    const informer = new Informer(this.client, resource, this.runtime, {
      keep,
      fieldSelector,
      pageSize: PAGE_SIZE,
      onlyReads: true,
      optional: resource === RUNTIME_CLASSES,
      pollMs: this.runtime.intervalMs,
      onChange: () => this.#changes++,
      onState: this.runtime.refreshReport,
    });
    this.#informers.push(informer);
    return informer;
  }
}
