import type { ClusterAffinity } from '../../api/common.ts';
import type { Placement } from '../../api/policy.ts';
import { matchesCluster } from '../../api/selectors.ts';
import { obtain } from '../../lib/collections.ts';
import { Ledger } from '../fleet/ledger.ts';
import type { Fleet, Site } from '../fleet/site.ts';
import type { Plugin } from '../plugin.ts';
import type { Demand } from '../requests.ts';
import type { Rules } from '../rules.ts';
import { type Constraint, constraintsOf } from '../spread/constraints.ts';
import { judgeTaints, type TaintVerdict } from './tolerations.ts';

/** One affinity to try. */
export interface Term {
  readonly name?: string;
  readonly affinity: ClusterAffinity;
  /** The clusters that it matches, then those of each overflow tier. None is in two. */
  readonly tiers: readonly (readonly Site[])[];
}

/** A placement laid over the fleet. Lists are by site index. */
export interface View {
  readonly terms: readonly Term[];
  readonly constraints: readonly Constraint[];
  /** 0 where no rule matches. Absent without static weights. */
  readonly weights?: readonly number[];
  readonly taints: readonly TaintVerdict[];
}

/** What the objects of one pass share: the fleet, the time, and what each placement and pod size makes of them. */
export class Survey {
  readonly #views = new Map<string, View>();
  readonly #taints = new Map<string, TaintVerdict[]>();
  readonly #rooms = new Map<string, Float64Array>();
  readonly #untouched: Ledger;

  constructor(
    readonly fleet: Fleet,
    readonly now: number,
    readonly plugins: readonly Plugin[],
  ) {
    this.#untouched = new Ledger(fleet.sites);
  }

  /** The room on each cluster before this plan gives any away. */
  rooms(demand: Demand): Float64Array {
    return obtain(this.#rooms, demand.join(), () => this.#untouched.rooms(demand));
  }

  view({ placement, placementId }: Rules): View {
    return obtain(this.#views, placementId, () => {
      const { sites } = this.fleet;
      const tolerations = placement.clusterTolerations ?? [];
      const judge = () => sites.map((site) => judgeTaints(site, tolerations, this.now));
      return {
        terms: termsOf(placement, sites),
        constraints: constraintsOf(placement),
        weights: weightsOf(placement, sites),
        taints: obtain(this.#taints, JSON.stringify(tolerations), judge),
      };
    });
  }
}

function termsOf({ clusterAffinity = {}, clusterAffinities }: Placement, sites: readonly Site[]): Term[] {
  const tiersOf = (affinities: readonly ClusterAffinity[]) => {
    const tiers = affinities.map((): Site[] => []);
    for (const site of sites) {
      const tier = affinities.findIndex((affinity) => matchesCluster(affinity, site.facts));
      if (tier >= 0) tiers[tier]?.push(site);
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

function weightsOf({ replicaScheduling }: Placement, sites: readonly Site[]): number[] | undefined {
  const rules = replicaScheduling?.weightPreference?.staticWeightList;
  if (!rules?.length) return undefined;
  return sites.map(({ facts }) =>
    rules.reduce(
      (most, rule) => (rule.weight > most && matchesCluster(rule.targetCluster, facts) ? rule.weight : most),
      0,
    ),
  );
}
