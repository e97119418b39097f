import type { Placement } from '../../api/policy.ts';
import { type ClusterFacts, labelOf } from '../../api/selectors.ts';
import { NONE } from '../../lib/collections.ts';

export interface Constraint {
  /** `cluster`, `zone`, `region`, `provider`, or `label KEY`. */
  readonly by: string;
  readonly min: number;
  readonly max: number;
  /** Empty for a cluster that lacks the property. */
  groupsOf(cluster: ClusterFacts): readonly string[];
}

const FIELDS = { cluster: 'name', zone: 'zones', region: 'region', provider: 'provider' } as const;

export function constraintsOf({ spreadConstraints = [] }: Placement): Constraint[] {
  return spreadConstraints.map(({ spreadByField: field = 'cluster', spreadByLabel: label, minGroups, maxGroups }) => ({
    by: label ? `label ${label}` : field,
    min: minGroups || 1,
    max: maxGroups || Infinity,
    groupsOf(cluster) {
      const value = label ? labelOf(cluster.labels, label) : cluster[FIELDS[field]];
      return typeof value === 'string' ? [value] : (value ?? NONE);
    },
  }));
}

export function countGroups({ by, groupsOf }: Constraint, clusters: readonly ClusterFacts[]): number {
  if (by === 'cluster') return clusters.length;
  const groups = new Set<string>();
  for (const cluster of clusters) for (const group of groupsOf(cluster)) groups.add(group);
  return groups.size;
}

export function firstBroken(
  constraints: readonly Constraint[],
  clusters: readonly ClusterFacts[],
): Constraint | undefined {
  return constraints.find((constraint) => {
    const count = countGroups(constraint, clusters);
    return count < constraint.min || count > constraint.max;
  });
}

export function constraintText({ by, min, max }: Constraint): string {
  return `spread by ${by} (minGroups ${min}${max === Infinity ? '' : `, maxGroups ${max}`})`;
}
