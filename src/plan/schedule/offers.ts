import { affinityMiss } from '../../api/selectors.ts';
import { findNamed, groupBy, NONE } from '../../lib/collections.ts';
import { hasKnownRoom, unmeasuredAmong } from '../assign/shares.ts';
import { STATIC_WEIGHT, type Strategy } from '../assign/strategies.ts';
import { FitError, guarded } from '../fit-error.ts';
import type { ClusterInfo } from '../fleet/cluster-info.ts';
import { hashText, tieOf } from '../hash.ts';
import type { ClusterInput, Plugin } from '../plugin.ts';
import type { Bound } from '../sources/bounds.ts';
import type { AffinityTerm, PlacementView, SchedulingContext } from './context.ts';
import type { ExcludedClusters } from './failover.ts';
import type { FeasibleCluster } from './feasible.ts';
import { type ClusterFilter, type FilterReason, filtersFor, type SchedulingLimits, servesKind } from './filters.ts';
import type { SchedulingUnit } from './unit.ts';

const UNWEIGHTED: FilterReason = { filter: 'staticWeightList', why: 'matches no rule of staticWeightList' };

/** The clusters under one affinity term. */
export interface Offer {
  readonly term: AffinityTerm;
  /** Sorted by name. */
  readonly candidates: readonly FeasibleCluster[];
  /** Those of the term's clusters that were rejected, or that take nothing new. */
  readonly reasons: ReadonlyMap<string, FilterReason>;
  readonly bound?: Bound;
}

/** Filters and scores the fleet for one object. */
export class Offers {
  readonly runFilters: ClusterFilter;
  readonly #rooms: Float64Array;
  readonly #hash: number;

  constructor(
    private readonly unit: SchedulingUnit,
    private readonly context: SchedulingContext,
    private readonly view: PlacementView,
    private readonly limits: SchedulingLimits,
    private readonly current: ReadonlyMap<string, number>,
  ) {
    this.runFilters = filtersFor(unit, view, limits, current);
    this.#rooms = context.rooms(unit.item.demand, unit.pods);
    this.#hash = hashText(unit.item.key);
  }

  under(term: AffinityTerm, strategy: Strategy, excluded: ExcludedClusters): Offer | FitError {
    const reasons = new Map<string, FilterReason>();
    let candidates: FeasibleCluster[] = [];
    for (const [tier, clusters] of (strategy.weighsRoom ? term.tiers : term.tiers.slice(0, 1)).entries()) {
      for (const cluster of clusters) {
        const filtered = this.runFilters(cluster);
        const reason = filtered && !filtered.keeps ? filtered : (excluded.get(cluster.name) ?? filtered);
        if (reason) reasons.set(cluster.name, reason);
        if (reason && !(reason.keeps && this.current.has(cluster.name))) continue;
        const candidate = this.#consultPlugins(this.#candidate(cluster, tier, reason !== undefined));
        if (candidate instanceof FitError) return candidate;
        if ('info' in candidate) candidates.push(candidate);
        else reasons.set(cluster.name, candidate);
      }
    }
    if (term.tiers.length > 1) candidates.sort((a, b) => a.info.index - b.info.index);
    if (this.view.weights && candidates.every(({ weight }) => weight === 0)) {
      candidates = candidates.map((candidate) => ({ ...candidate, weight: 1 }));
    } else if (this.view.weights && strategy === STATIC_WEIGHT) {
      for (const { name, weight } of candidates) if (weight === 0) reasons.set(name, UNWEIGHTED);
      candidates = candidates.filter(({ weight }) => weight > 0);
    }
    return { term, candidates, reasons, bound: this.unit.rules.bound };
  }

  /** Whether the object could be there at all, whatever its policy says: the kind is served, and no plugin objects. */
  canHold(cluster: ClusterInfo): boolean {
    const { apiVersion, kind } = this.unit.item.resource;
    if (this.unit.rules.bound?.has(cluster.name) === false) return false;
    if (!servesKind(cluster, `${apiVersion} ${kind}`, this.limits, this.current)) return false;
    if (this.context.plugins.length === 0) return true;
    const answer = this.#consultPlugins(this.#candidate(cluster, 0, false));
    return answer instanceof FitError ? this.current.has(cluster.name) : 'info' in answer;
  }

  #candidate(cluster: ClusterInfo, tier: number, closed: boolean): FeasibleCluster {
    const { name, provider, region, zones, labels } = cluster.facts;
    const share = this.current.get(name);
    const current = share ?? 0;
    const free = this.#rooms[cluster.index] as number;
    const snapshotRoom = closed ? 0 : cluster.declaredCapacity ? Math.max(0, free - current) : free;
    return {
      name,
      provider,
      region,
      zones,
      labels,
      room: Math.min(snapshotRoom, this.limits.rooms?.[cluster.index] ?? Infinity),
      current,
      snapshotRoom,
      closed,
      minimum: 0,
      weight: this.view.weights?.[cluster.index] ?? 1,
      score: 0,
      tie: tieOf(this.#hash, cluster.hash),
      info: cluster,
      tier,
      present: share !== undefined,
      near: this.limits.near?.has(name) ?? false,
    };
  }

  #consultPlugins(candidate: FeasibleCluster): FeasibleCluster | FilterReason | FitError {
    let score = 0;
    for (const plugin of this.context.plugins) {
      if (!plugin.filter && !plugin.score) continue;
      const { resource, source, replicas } = this.unit.item;
      const cluster = { ...candidate.info.facts, room: candidate.snapshotRoom, current: candidate.current };
      const answer = consult(plugin, { resource: { ...resource }, object: source?.object, replicas, cluster });
      if (typeof answer !== 'number') return answer;
      score += answer;
    }
    return score === 0 ? candidate : { ...candidate, score };
  }
}

function consult(plugin: Plugin, input: ClusterInput): number | FilterReason | FitError {
  const who = `The plugin ${plugin.name}`;
  const wrong = (text: string) => new FitError('SchedulerError', `${who} failed: its ${text}.`);
  const passes: unknown = plugin.filter ? guarded(who, () => plugin.filter?.(input)) : true;
  if (passes instanceof FitError) return passes;
  if (passes === false || typeof passes === 'string') {
    return { filter: `plugin ${plugin.name}`, why: `is rejected by ${plugin.name}${passes ? `: ${passes}` : ''}` };
  }
  // A forgotten `return` must not read as a rejection, which would move work away.
  if (passes !== true) return wrong('filter has to return true, false or a reason');
  const score: unknown = plugin.score ? guarded(who, () => plugin.score?.(input)) : 0;
  if (score instanceof FitError) return score;
  return Number.isFinite(score) ? (score as number) : wrong('score has to be a finite number');
}

/** The clusters that a strategy puts last in their tier, because their room is not known. */
export function unmeasuredIn({ candidates }: Offer, { weighsRoom }: Strategy): readonly string[] {
  if (!weighsRoom || candidates.every(hasKnownRoom)) return NONE;
  return [...groupBy(candidates, ({ tier }) => tier).values()].flatMap(unmeasuredAmong).map(({ name }) => name);
}

/** Why a cluster has no part in an offer, or takes nothing new. */
export function reasonAgainst(
  cluster: ClusterInfo,
  { term, candidates, reasons, bound }: Offer,
): FilterReason | undefined {
  if (bound && !bound.has(cluster.name)) return bound.reasonAgainst(cluster.name);
  const reason = reasons.get(cluster.name);
  if (reason) return reason;
  const miss = affinityMiss(term.affinity, cluster.facts);
  if (!miss || findNamed(candidates, cluster.name)) return undefined;
  const why = {
    clusterNames: 'is not in clusterNames',
    exclude: 'is excluded',
    labelSelector: 'does not match the labelSelector',
    fieldSelector: 'does not match the fieldSelector',
  }[miss];
  return { filter: miss, why };
}
