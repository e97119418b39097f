import type { Target } from '../../api/binding.ts';
import type { ClusterStatus, Taint } from '../../api/cluster.ts';
import { digest } from '../../api/object.ts';
import type { ClusterFacts, Labels } from '../../api/selectors.ts';
import { obtain, remembered } from '../../lib/collections.ts';
import { hashText } from '../hash.ts';
import type { CopySite } from '../render/tailor.ts';
import type { ClusterResources } from './capacity.ts';

export interface ClusterTaint extends Taint {
  /** A controller set it, not a person: what it sets off is a failover, not a drain. */
  readonly automatic: boolean;
}

interface Apis {
  /** Each as `apiVersion kind`. */
  readonly kinds: ReadonlySet<string>;
  readonly stamp: string;
}

/** All that scheduling reads of a cluster. */
export interface ClusterState {
  readonly facts: ClusterFacts;
  readonly taints: readonly ClusterTaint[];
  readonly ready: boolean;
  readonly removed: boolean;
  /** It stopped being ready together with most of the fleet, so the fault may be Berth's and nothing fails over. */
  readonly suspect: boolean;
  readonly apis?: Apis;
  readonly capacity?: ClusterResources;
  /** Its capacity is from Git, and so leaves out what Berth has placed. */
  readonly declaredCapacity: boolean;
  /** The id of its version and APIs, or '' while they are not known. */
  readonly capabilities: string;
  readonly annotations?: Labels;
}

export interface ClusterInfo extends ClusterState {
  readonly name: string;
  readonly index: number;
  readonly hash: number;
  readonly site: CopySite;
  /** Gives the same object for the same count, to save memory: thousands of bindings name each cluster. */
  target(replicas: number | undefined): Target;
}

export const apisOf = remembered((enablements: NonNullable<ClusterStatus['apiEnablements']>): Apis | undefined => {
  const kinds = enablements.flatMap(({ groupVersion, resources = [] }) =>
    resources.map(({ kind }) => `${groupVersion} ${kind}`),
  );
  return kinds.length > 0 ? { kinds: new Set(kinds), stamp: digest(kinds.sort().join()) } : undefined;
});

/** The clusters, sorted by name. A Planner keeps the same one for as long as they are unchanged. */
export interface ClusterSet {
  readonly clusters: readonly ClusterInfo[];
  readonly byName: ReadonlyMap<string, ClusterInfo>;
  /** Whether the nodes of any are known. */
  readonly hasNodes: boolean;
}

export function clusterSetOf(states: readonly ClusterState[]): ClusterSet {
  const clusters = states.map(infoOf);
  const hasNodes = clusters.some(({ capacity }) => capacity?.nodes);
  return { clusters, byName: new Map(clusters.map((cluster) => [cluster.name, cluster])), hasNodes };
}

function infoOf(state: ClusterState, index: number): ClusterInfo {
  const { name, zones, labels } = state.facts;
  // Plugins are handed these, and must not change them.
  Object.freeze(zones);
  Object.freeze(labels);
  const targets = new Map<number | undefined, Target>();
  const make = (replicas: number | undefined) => (replicas === undefined ? { name } : { name, replicas });
  const site = { ...state.facts, annotations: state.annotations, capabilities: state.capabilities };
  // The spread goes last, so that all share one hidden class. See docs/performance.md.
  return { name, index, site, hash: hashText(name), target: (replicas) => obtain(targets, replicas, make), ...state };
}
