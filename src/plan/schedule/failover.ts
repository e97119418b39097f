import type { Memory } from '../../api/stored.ts';
import { NONE, sortedSet } from '../../lib/collections.ts';
import type { Departure } from '../types.ts';
import type { SchedulingContext } from './context.ts';
import type { FilterReason } from './filters.ts';
import type { SchedulingUnit } from './unit.ts';

const UNHEALTHY: FilterReason = {
  filter: 'failover',
  why: 'has run it unhealthy for longer than its policy tolerates',
  failover: 'unhealthy',
};
export const AVOIDED: FilterReason = { filter: 'failover', why: 'is avoided since a failover, until a rebalance' };

/** Clusters that one scheduling attempt leaves out. */
export type ExcludedClusters = ReadonlyMap<string, FilterReason>;

const NO_CLUSTERS: ExcludedClusters = new Map();

/** The clusters that an object leaves, or stays away from, because of a failure. */
export class Failover {
  /** Clusters whose copy has been unhealthy for too long. */
  readonly failing: readonly string[];
  /** When the next copy's toleration ends. */
  readonly deadline: number;
  readonly #left: { readonly tainted: readonly string[]; readonly unhealthy: readonly string[] };

  constructor(
    private readonly unit: SchedulingUnit,
    { fleet, now }: SchedulingContext,
    current: ReadonlyMap<string, number>,
  ) {
    // What an unreachable cluster last said of its copy is old news.
    const watched = unit.unhealthy?.filter(([name]) => current.has(name) && fleet.byName.get(name)?.ready) ?? NONE;
    this.failing = watched.filter(([, deadline]) => deadline <= now).map(([name]) => name);
    this.deadline = Math.min(...watched.map(([, deadline]) => (deadline > now ? deadline : Infinity)));
    const { failedOver } = unit.memory;
    const remembered = !unit.fresh && failedOver?.placement === unit.rules.placementId ? failedOver : undefined;
    const stillAway = (names: readonly string[] = NONE) => names.filter((n) => fleet.byName.has(n) && !current.has(n));
    this.#left = { tainted: stillAway(remembered?.tainted), unhealthy: stillAway(remembered?.unhealthy) };
  }

  /**
   * The sets of clusters to leave out, strictest first. Each round is tried under every affinity term before the next.
   * An unhealthy copy never moves to where it was unhealthy before, or a bad image would circle the fleet for ever.
   */
  rounds(): ExcludedClusters[][] {
    const { tainted, unhealthy } = this.#left;
    const exclude = (avoided: readonly string[], failing: readonly string[] = NONE): ExcludedClusters =>
      new Map([...avoided.map((name) => [name, AVOIDED] as const), ...failing.map((n) => [n, UNHEALTHY] as const)]);
    const left = [...tainted, ...unhealthy];
    const staying = left.length > 0 ? [exclude(left), NO_CLUSTERS] : [NO_CLUSTERS];
    return this.failing.length > 0
      ? [[exclude(left, this.failing), exclude(unhealthy, this.failing)], staying]
      : [staying];
  }

  reasonAgainst(cluster: string): FilterReason | undefined {
    return this.failing.includes(cluster) ? UNHEALTHY : undefined;
  }

  /** What the next plan has to know. `leaving` gives the reason against each cluster that the object leaves. */
  remember(placed: ReadonlyMap<string, unknown>, leaving: ReadonlyMap<string, FilterReason>): Memory['failedOver'] {
    const names = (cause: 'tainted' | 'unhealthy') =>
      sortedSet([
        ...this.#left[cause].filter((name) => !placed.has(name)),
        ...[...leaving].filter(([, { failover }]) => failover === cause).map(([name]) => name),
      ]);
    // An object with no replicas is no work to move back, and what returns may need it there.
    const tainted = this.unit.item.replicas === undefined ? [] : names('tainted');
    const unhealthy = names('unhealthy');
    if (tainted.length + unhealthy.length === 0) return undefined;
    return { placement: this.unit.rules.placementId, tainted, unhealthy };
  }
}

const PURGE_MODES = {
  Directly: 'Directly',
  Immediately: 'Directly',
  Gracefully: 'Gracefully',
  Graciously: 'Gracefully',
  Never: 'Never',
} as const;

export function departureOf(
  { rules }: SchedulingUnit,
  cluster: string,
  { filter, why, failover }: FilterReason,
): Departure {
  const { application, cluster: onTaint } = rules.settings.failover ?? {};
  const message = `${cluster} ${why}.`;
  if (failover === 'unhealthy') {
    const purgeMode = PURGE_MODES[application?.purgeMode ?? 'Gracefully'];
    return { cluster, reason: 'ApplicationFailure', message, purgeMode };
  }
  if (filter === 'taint') {
    return { cluster, reason: 'TaintUntolerated', message, purgeMode: onTaint?.purgeMode ?? 'Gracefully' };
  }
  const reason = filter === 'removed' ? 'ClusterRemoved' : 'PlacementChanged';
  return { cluster, reason, message, purgeMode: 'Gracefully' };
}
