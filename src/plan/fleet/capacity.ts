import type { ClusterStatus } from '../../api/cluster.ts';
import { digest } from '../../api/object.ts';
import { remembered } from '../../lib/collections.ts';
import { add, unitsOf } from '../requests.ts';

export interface ClusterResources {
  readonly allocatable: ReadonlyMap<string, number>;
  readonly free: ReadonlyMap<string, number>;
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
