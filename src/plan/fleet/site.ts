import type { Target } from '../../api/binding.ts';
import type { ClusterStatus, Taint } from '../../api/cluster.ts';
import { digest } from '../../api/object.ts';
import type { ClusterFacts } from '../../api/selectors.ts';
import { obtain, remembered } from '../../lib/collections.ts';
import { hashText } from '../hash.ts';
import type { Capacity } from './capacity.ts';

export interface SiteTaint extends Taint {
  /** A controller set it, not a person: what it sets off is a failover, not a drain. */
  readonly automatic: boolean;
}

interface Apis {
  /** Each as `apiVersion kind`. */
  readonly kinds: ReadonlySet<string>;
  readonly stamp: string;
}

/** All that scheduling reads of a cluster. */
export interface SiteState {
  readonly facts: ClusterFacts;
  readonly taints: readonly SiteTaint[];
  readonly ready: boolean;
  readonly removed: boolean;
  /** It vanished together with most of the fleet. */
  readonly suspect: boolean;
  readonly apis?: Apis;
  readonly capacity?: Capacity;
  /** Its capacity is from Git, and so leaves out what Berth has placed. */
  readonly declaredCapacity: boolean;
}

export interface Site extends SiteState {
  readonly name: string;
  readonly index: number;
  readonly hash: number;
  /** The same object for the same count: thousands of bindings name each cluster. */
  target(replicas: number | undefined): Target;
}

export const apisOf = remembered((enablements: NonNullable<ClusterStatus['apiEnablements']>): Apis | undefined => {
  const kinds = enablements.flatMap(({ groupVersion, resources = [] }) =>
    resources.map(({ kind }) => `${groupVersion} ${kind}`),
  );
  return kinds.length > 0 ? { kinds: new Set(kinds), stamp: digest(kinds.sort().join()) } : undefined;
});

/** The clusters, sorted by name. A Planner keeps the same one for as long as they are unchanged. */
export class Fleet {
  readonly sites: readonly Site[];
  readonly byName: ReadonlyMap<string, Site>;

  private constructor(
    states: readonly SiteState[],
    private readonly signature: string,
  ) {
    this.sites = states.map(siteOf);
    this.byName = new Map(this.sites.map((site) => [site.name, site]));
  }

  static of(states: readonly SiteState[], earlier: Fleet | undefined): Fleet {
    const signature = JSON.stringify(
      states.map((state) => ({ ...state, apis: state.apis?.stamp, capacity: state.capacity?.stamp })),
    );
    return earlier?.signature === signature ? earlier : new Fleet(states, signature);
  }
}

function siteOf(state: SiteState, index: number): Site {
  const { name, zones, labels } = state.facts;
  // Plugins are handed these.
  Object.freeze(zones);
  Object.freeze(labels);
  const targets = new Map<number | undefined, Target>();
  const make = (replicas: number | undefined) => (replicas === undefined ? { name } : { name, replicas });
  return { ...state, name, index, hash: hashText(name), target: (replicas) => obtain(targets, replicas, make) };
}
