import type { Ceiling } from '../../api/ceiling.ts';
import type { ClusterStatus } from '../../api/cluster.ts';
import { canonicalJson, digest } from '../../api/object.ts';
import { remembered } from '../../lib/collections.ts';
import { addableKinds, EVERY_NODE_HAS } from '../nodes/growth.ts';
import type { NodeKind } from '../nodes/matching.ts';
import type { NodeSet } from '../nodes/node-set.ts';
import { add, unitsOf } from '../requests.ts';

export interface ClusterResources {
  readonly allocatable: ReadonlyMap<string, number>;
  readonly free: ReadonlyMap<string, number>;
  /** Where they are known, room is counted node by node. */
  readonly nodes?: NodeSet;
  /** Set where nodes scale on demand. The totals are then those of its ceiling. */
  readonly addable?: readonly NodeKind[];
  /** Changes when any figure does. */
  readonly stamp: string;
}

/** Undefined when the summary says nothing. Throws on a bad quantity. */
export const capacityOf = remembered(
  (summary: NonNullable<ClusterStatus['resourceSummary']>): ClusterResources | undefined => {
    const allocatable = unitsOf(summary.allocatable);
    if (allocatable.size === 0) return undefined;
    const taken = add(unitsOf(summary.allocated), unitsOf(summary.allocating));
    const free = new Map([...allocatable].map(([resource, units]) => [resource, units - (taken.get(resource) ?? 0)]));
    const figures = [...allocatable].map(([resource, units]) => `${resource} ${units} ${free.get(resource)}`);
    return { allocatable, free, stamp: digest(figures.sort().join(), 8) };
  },
);

export function withNodes(totals: ClusterResources, nodes: NodeSet): ClusterResources {
  return { ...totals, nodes, stamp: digest(`${totals.stamp} ${nodes.stamp}`, 8) };
}

/** What the cluster has once it has scaled as far as it may. */
export function upToCeiling(now: ClusterResources | undefined, ceiling: Ceiling): ClusterResources {
  const [allocatable, free] = [new Map(now?.allocatable), new Map(now?.free)];
  for (const resource of EVERY_NODE_HAS) {
    allocatable.delete(resource);
    free.set(resource, Infinity);
  }
  for (const [resource, stated] of unitsOf(ceiling.resources)) {
    const [size, unused] = [now?.allocatable.get(resource) ?? 0, now?.free.get(resource) ?? 0];
    allocatable.set(resource, Math.max(stated, size));
    free.set(resource, unused + Math.max(0, stated - size));
  }
  const stamp = digest(`${now?.stamp} ${canonicalJson(ceiling)}`, 8);
  return { allocatable, free, nodes: now?.nodes, addable: addableKinds(ceiling, now?.nodes), stamp };
}
