import type { ClusterAffinity } from '../../api/common.ts';
import type { Placement } from '../../api/policy.ts';
import { matchesCluster } from '../../api/selectors.ts';
import { obtain } from '../../lib/collections.ts';
import type { ClusterInfo, ClusterSet } from '../fleet/cluster-info.ts';
import { Ledger } from '../fleet/ledger.ts';
import type { WorkloadPods } from '../nodes/pods.ts';
import type { Plugin } from '../plugin.ts';
import type { Demand } from '../requests.ts';
import type { Rules } from '../rules.ts';
import { type Constraint, constraintsOf, countGroups } from '../spread/constraints.ts';
import { checkTaints, type TaintCheck } from './tolerations.ts';

/** One affinity to try. */
export interface AffinityTerm {
  readonly name?: string;
  readonly affinity: ClusterAffinity;
  /** The clusters that it matches, then those of each overflow tier. None is in two. */
  readonly tiers: readonly (readonly ClusterInfo[])[];
}

/** What one placement selects in the fleet, shared by all objects that have it. Lists are by cluster index. */
export interface PlacementView {
  readonly terms: readonly AffinityTerm[];
  readonly constraints: readonly Constraint[];
  /** A `maxGroups` leaves out some of the clusters that match. */
  readonly picks: boolean;
  /** It picks, or has several terms to choose from. */
  readonly chooses: boolean;
  /** 0 where no rule matches. Absent without static weights. */
  readonly weights?: readonly number[];
  readonly taints: readonly TaintCheck[];
}

/** What the objects of one planning cycle share: the fleet, the time, and results by placement and pod size. */
export class SchedulingContext {
  readonly #views = new Map<string, PlacementView>();
  readonly #taints = new Map<string, TaintCheck[]>();
  readonly #rooms = new Map<string, Float64Array>();
  readonly #untouched: Ledger;
  #lastRooms?: { readonly pods: WorkloadPods; readonly rooms: Float64Array };

  constructor(
    readonly fleet: ClusterSet,
    readonly now: number,
    readonly plugins: readonly Plugin[],
  ) {
    this.#untouched = new Ledger(fleet);
  }

  /** The room on each cluster before this plan gives any away. */
  rooms(demand: Demand, pods?: WorkloadPods): Float64Array {
    if (pods) {
      if (this.#lastRooms?.pods !== pods) this.#lastRooms = { pods, rooms: this.#untouched.rooms(demand, pods) };
      return this.#lastRooms.rooms;
    }
    return obtain(this.#rooms, demand.join(), () => this.#untouched.rooms(demand));
  }

  view({ placement, placementId, bound }: Rules): PlacementView {
    return obtain(this.#views, bound ? `${placementId} ${bound.id}` : placementId, () => {
      const { clusters } = this.fleet;
      const tolerations = placement.clusterTolerations ?? [];
      const judge = () => clusters.map((cluster) => checkTaints(cluster, tolerations, this.now));
      const allowed = bound ? clusters.filter(({ name }) => bound.has(name)) : clusters;
      const [terms, constraints] = [termsOf(placement, allowed), constraintsOf(placement)];
      const picks = constraints.some((rule) => leavesOut(rule, terms));
      return {
        terms,
        constraints,
        picks,
        chooses: picks || terms.length > 1,
        weights: weightsOf(placement, clusters),
        taints: obtain(this.#taints, JSON.stringify(tolerations), judge),
      };
    });
  }
}

function termsOf(
  { clusterAffinity = {}, clusterAffinities }: Placement,
  clusters: readonly ClusterInfo[],
): AffinityTerm[] {
  const tiersOf = (affinities: readonly ClusterAffinity[]) => {
    const tiers = affinities.map((): ClusterInfo[] => []);
    for (const cluster of clusters) {
      const tier = affinities.findIndex((affinity) => matchesCluster(affinity, cluster.facts));
      if (tier >= 0) tiers[tier]?.push(cluster);
    }
    return tiers;
  };
  if (!clusterAffinities?.length) return [{ affinity: clusterAffinity, tiers: tiersOf([clusterAffinity]) }];
  return clusterAffinities.map((affinity) => ({
    name: affinity.affinityName,
    affinity,
    tiers: tiersOf([affinity, ...(affinity.overflowAffinities ?? [])]),
  }));
}

function leavesOut(rule: Constraint, terms: readonly AffinityTerm[]): boolean {
  const factsUnder = ({ tiers }: AffinityTerm) => tiers.flat().map(({ facts }) => facts);
  return rule.max < Infinity && terms.some((term) => countGroups(rule, factsUnder(term)) > rule.max);
}

function weightsOf({ replicaScheduling }: Placement, clusters: readonly ClusterInfo[]): number[] | undefined {
  const rules = replicaScheduling?.weightPreference?.staticWeightList;
  if (!rules?.length) return undefined;
  return clusters.map(({ facts }) =>
    rules.reduce(
      (most, rule) => (rule.weight > most && matchesCluster(rule.targetCluster, facts) ? rule.weight : most),
      0,
    ),
  );
}
