import type { Leader } from '../companions/leaders.ts';
import type { ClusterInfo } from '../fleet/cluster-info.ts';
import type { PlacementView } from './context.ts';
import { taintText } from './tolerations.ts';
import { mayMoveUnasked, type SchedulingUnit } from './unit.ts';

/** Why a cluster is not open to an object. */
export interface FilterReason {
  readonly filter: string;
  /** Finishes a sentence that begins with the cluster's name. */
  readonly why: string;
  /** What is there already may stay. */
  readonly keeps?: boolean;
  /** Set when an automatic failover moves the object away. */
  readonly failover?: 'tainted' | 'unhealthy';
  /** Why a failover that is due does not happen. */
  readonly blockedBy?: string;
}

/** How the other objects of a planning cycle restrict this one. */
export interface SchedulingLimits {
  /** The ledger's room by cluster index, where it has to cap the snapshot's. */
  readonly rooms?: Float64Array;
  /** The clusters that the repository's CRD for this kind goes to. */
  readonly enabledOn?: ReadonlySet<string>;
  /** The clusters of its affinity group: those settled in this cycle, and those that may yet change. */
  readonly affinity?: { readonly settled: ReadonlySet<string>; readonly pending: ReadonlySet<string> };
  /** The clusters of its anti-affinity group. */
  readonly antiAffinity?: ReadonlySet<string>;
  /** For a companion, the objects that it is there for. */
  readonly leaders?: readonly Leader[];
  /** The clusters to take first where there is a choice. */
  readonly near?: ReadonlySet<string>;
  /** All of its replicas have to be on one cluster. */
  readonly oneCluster?: boolean;
  /** Clusters that keep what they have of it, and take no more. */
  readonly closed?: ReadonlyMap<string, FilterReason>;
}

export const REMOVED: FilterReason = { filter: 'removed', why: 'was removed from the fleet' };
const EVICTING: FilterReason = { filter: 'eviction', why: 'is being evicted from' };
const NOT_READY: FilterReason = { filter: 'ready', why: 'is not ready', keeps: true };
const ANTI_AFFINITY: FilterReason = {
  filter: 'workloadAntiAffinity',
  why: 'holds another workload of its anti-affinity group',
};
const NO_AFFINITY: FilterReason = { filter: 'workloadAffinity', why: 'holds no workload of its affinity group' };

export type ClusterFilter = (cluster: ClusterInfo) => FilterReason | undefined;

/** The filters that do not depend on the affinity term in use. */
export function filtersFor(
  unit: SchedulingUnit,
  view: PlacementView,
  limits: SchedulingLimits,
  current: ReadonlyMap<string, number>,
): ClusterFilter {
  const { apiVersion, kind } = unit.item.resource;
  const { bound } = unit.rules;
  const api = `${apiVersion} ${kind}`;
  const noApi: FilterReason = { filter: 'apiEnablements', why: `does not serve ${api}` };
  const runFilters: ClusterFilter = (cluster) => {
    if (cluster.removed) return REMOVED;
    if (bound && !bound.has(cluster.name)) return bound.reasonAgainst(cluster.name);
    if (unit.evicting.includes(cluster.name)) return EVICTING;
    const tainted = taintReason(unit, cluster, view);
    if (tainted && !tainted.keeps) return tainted;
    if (!servesKind(cluster, api, limits, current)) return noApi;
    for (const { by, groupsOf } of view.constraints) {
      if (by !== 'cluster' && groupsOf(cluster.facts).length === 0) {
        return { filter: 'spreadConstraints', why: `has no ${by} to spread by` };
      }
    }
    if (limits.antiAffinity?.has(cluster.name)) return ANTI_AFFINITY;
    return tainted ?? (cluster.ready ? limits.closed?.get(cluster.name) : NOT_READY);
  };
  return limits.affinity ? withWorkloadAffinity(runFilters, limits.affinity, view, current) : runFilters;
}

/** A cluster's list of APIs goes short when part of its discovery fails, which is no reason to remove anything. */
export function servesKind(
  { apis, name }: ClusterInfo,
  api: string,
  { enabledOn }: SchedulingLimits,
  current: ReadonlyMap<string, number>,
): boolean {
  return !apis || apis.kinds.has(api) || current.has(name) || enabledOn?.has(name) === true;
}

function taintReason(
  { item, rules }: SchedulingUnit,
  cluster: ClusterInfo,
  view: PlacementView,
): FilterReason | undefined {
  const taint = view.taints[cluster.index]?.taint;
  if (!taint) return undefined;
  const reason = { filter: 'taint', why: `has the taint ${taintText(taint)}` };
  if (taint.effect !== 'NoExecute') return { ...reason, keeps: true };
  if (!taint.automatic) return reason;
  if (cluster.suspect) return { ...reason, keeps: true };
  if (mayMoveUnasked(item, rules)) return { ...reason, failover: 'tainted' };
  return { ...reason, keeps: true, blockedBy: 'it has volumes. Set failover in its policy to let it move' };
}

function withWorkloadAffinity(
  runFilters: ClusterFilter,
  { settled, pending }: NonNullable<SchedulingLimits['affinity']>,
  view: PlacementView,
  current: ReadonlyMap<string, number>,
): ClusterFilter {
  const isUsable = (cluster: ClusterInfo) => {
    const reason = runFilters(cluster);
    return !reason || (reason.keeps && current.has(cluster.name));
  };
  // A running group has to be able to leave a cluster together, so the first to move does not wait for the rest.
  const usable = view.terms.flatMap(({ tiers }) => tiers.flat()).filter(isUsable);
  const anchors = new Set([
    ...settled,
    ...(current.size > 0 ? usable.map(({ name }) => name).filter((name) => pending.has(name)) : pending),
  ]);
  if (anchors.size === 0) return runFilters;
  const together = [...current.keys()].some((name) => anchors.has(name));
  return (cluster) => {
    const reason = runFilters(cluster);
    if (reason && !reason.keeps) return reason;
    return anchors.has(cluster.name) || (together && current.has(cluster.name)) ? reason : NO_AFFINITY;
  };
}
