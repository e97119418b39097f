import type { Target } from '../../api/binding.ts';
import { valueAt } from '../../api/object.ts';
import type { QuotaUsage } from '../../api/quota.ts';
import { NONE, sumOf } from '../../lib/collections.ts';
import type { ClusterSet } from '../fleet/cluster-info.ts';
import { JOB } from '../job.ts';
import type { Chain } from '../render/overrides.ts';
import type { Renderer } from '../render/renderer.ts';
import { siteOf } from '../render/tailor.ts';
import type { Placed } from '../schedule/allocate.ts';
import {
  awaitingRemoval,
  largerOf,
  podSizeOf,
  podsOf,
  recordedPodSize,
  requesting,
  sumUsage,
  usedOn,
} from './usage.ts';

interface Pods {
  readonly size: QuotaUsage;
  readonly count: number;
  /** A Job runs no more pods than it has completions. */
  readonly most: number;
  /** The cluster is not given this, and keeps what it has. */
  readonly isKept: boolean;
}

const countOr = (value: unknown, otherwise: number): number =>
  Number.isSafeInteger(value) && (value as number) >= 0 ? (value as number) : otherwise;

/** Measures one workload by the manifests that its clusters get. One of Karmada's bindings has only its requests. */
export class Gauge {
  /** Where it runs before this plan. */
  readonly running: readonly Target[];
  /** The sum of its shares then. */
  readonly replicas: number;
  readonly had: QuotaUsage;
  readonly wanted: QuotaUsage;

  constructor(
    readonly placed: Placed,
    private readonly renderer: Renderer | undefined,
    private readonly overrides: Chain,
    private readonly fleet: ClusterSet,
  ) {
    const { previous, earlier, memory, item } = placed.unit;
    this.running = previous.length > 0 || !earlier || !renderer ? previous : awaitingRemoval(earlier);
    this.replicas = sumOf(this.running, (target) => this.#shareOf(target));
    if (renderer) this.had = usedOn(this.running, memory.quota) ?? this.#estimate();
    else {
      // Karmada takes a failed cluster out of the binding before its replicas are placed again.
      const evicted = sumOf(earlier?.gracefulEvictionTasks ?? NONE, ({ replicas }) => replicas);
      this.replicas = Math.max(this.replicas, memory.quota?.replicas ?? this.replicas + evicted);
      this.had = sumUsage([[requesting(item.demand), this.replicas]]);
    }
    this.wanted = this.usageOn(placed.result.clusters);
  }

  usageOn(targets: readonly Target[]): QuotaUsage {
    const copies = targets.map((target) => this.#podsOn(target));
    const usage = sumUsage(copies.map(({ size, count, most }) => [size, Math.min(count, most)]));
    // What is not delivered frees nothing.
    return copies.some(({ isKept }) => isKept) ? largerOf(usage, this.had) : usage;
  }

  /** Karmada leaves out a count of zero. */
  #shareOf(target: Target): number {
    return this.placed.unit.item.replicas === undefined ? podsOf(target) : (target.replicas ?? 0);
  }

  #podsOn(target: Target): Pods {
    const { item, rules } = this.placed.unit;
    const { name, replicas } = target;
    const plain = { size: requesting(item.demand), count: this.#shareOf(target), most: Infinity };
    const portion = { replicas, completions: this.placed.result.completions?.get(name) };
    const copy = this.renderer?.render(this.overrides.on(this.fleet, name), siteOf(this.fleet, name), portion);
    const size = copy && 'manifest' in copy && podSizeOf(copy.manifest, item);
    if (!size) return { ...plain, isKept: copy !== undefined };
    const { dispatching, dispatchingOnClusters } = rules.settings.suspension ?? {};
    return {
      size,
      count: item.replicasPath ? countOr(valueAt(copy.manifest, item.replicasPath) ?? 1, plain.count) : 1,
      most: item.type === JOB ? countOr(valueAt(copy.manifest, ['spec', 'completions']), Infinity) : Infinity,
      isKept: Boolean(dispatching || dispatchingOnClusters?.clusterNames?.includes(name)),
    };
  }

  /** For a workload that ran before its quota came. Its binding has its counts and requests, and Git the rest. */
  #estimate(): QuotaUsage {
    const { earlier, item, memory } = this.placed.unit;
    // A binding that was made from what runs has no placement, and knows no requests.
    const recorded = earlier?.placement && recordedPodSize(earlier);
    const delivered = new Map(Object.entries(memory.delivered ?? {}));
    return sumUsage(
      this.running.flatMap((target): [QuotaUsage, number][] => {
        const { size, count, most } = this.#podsOn(target);
        const pods = Math.min(recorded ? (delivered.get(target.name) ?? this.#shareOf(target)) : count, most);
        if (!recorded) return [[size, pods]];
        return [
          [size, pods],
          [recorded, pods],
          [requesting(item.demand), -pods],
        ];
      }),
    );
  }
}
