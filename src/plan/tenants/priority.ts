import { groupBy } from '../../lib/collections.ts';
import type { SchedulingUnit } from '../schedule/unit.ts';

/** The tenant among whose own units a unit's priority counts. Only the root has ClusterPropagationPolicies. */
const circleOf = ({ rules, priority }: SchedulingUnit) =>
  priority && rules.ref.kind === 'ClusterPropagationPolicy' ? undefined : rules.bound?.tenant;

export const fleetPriority = (unit: SchedulingUnit): number => (circleOf(unit) ? 0 : (unit.priority ?? 0));

/** Each tenant's priorities say which of its units takes which of its turns, and gain it no earlier one. */
export function withTenantsPriorities(sorted: readonly SchedulingUnit[]): readonly SchedulingUnit[] {
  if (!sorted.some((unit) => unit.priority && circleOf(unit))) return sorted;
  const queues = new Map(
    Array.from(groupBy(sorted, circleOf), ([tenant, own]) => [
      tenant,
      (tenant ? own.toSorted((a, b) => (b.priority ?? 0) - (a.priority ?? 0)) : own).values(),
    ]),
  );
  return sorted.map((unit) => queues.get(circleOf(unit))?.next().value as SchedulingUnit);
}
