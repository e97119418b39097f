import { compareText, describe, refOf } from '../../api/object.ts';
import { containerResourceOf, type FederatedResourceQuota, usageKeyOf } from '../../api/quota.ts';
import type { Sourced } from '../../api/repository.ts';
import { isTenant, sourcesByName } from '../../api/tenancy.ts';
import { groupBy } from '../../lib/collections.ts';
import type { PlanningCycle } from '../cycle.ts';
import { quantityText, toUnits } from '../requests.ts';
import type { QuotaLimit } from './admit.ts';

export interface NamedLimit extends QuotaLimit {
  readonly quota: Sourced<FederatedResourceQuota>;
  /** As the quota spells it. */
  readonly name: string;
}

export const amountText = (name: string, units: number): string => {
  const resource = containerResourceOf(name);
  return units === 0 || usageKeyOf(name) === 'pods' || name.includes('/') ? `${units}` : quantityText(resource, units);
};

/** Whose objects a quota counts: a tenant's its own, and any other's those of every source that shares a cluster. */
export function coverageOf({ sourceName: own }: Sourced, { snapshot, bounds }: PlanningCycle): QuotaLimit['covers'] {
  if (isTenant(sourcesByName(snapshot.repository.config).get(own))) return (sourceName) => sourceName === own;
  return (sourceName) => bounds.overlap(own, sourceName);
}

/** What can be counted of a quota's `overall`. Karmada's bindings say nothing of limits. */
export function limitsOf(quota: Sourced<FederatedResourceQuota>, cycle: PlanningCycle): NamedLimit[] {
  const covers = coverageOf(quota, cycle);
  const overall = Object.entries(quota.object.spec.overall).sort(([a], [b]) => compareText(a, b));
  return overall.flatMap(([name, amount]) => {
    const key = usageKeyOf(name);
    if (!key || (cycle.snapshot.schedulerName !== undefined && key.startsWith('limits.'))) return [];
    return { quota, name, key, hard: toUnits(containerResourceOf(name), amount), covers };
  });
}

/** Such as `FederatedResourceQuota shop/team: cpu would be 10 of 8 (2 over)`. */
export function excessText(passed: readonly { limit: NamedLimit; total: number }[]): string {
  return Array.from(
    groupBy(passed, ({ limit }) => limit.quota),
    ([quota, all]) => {
      const amounts = all.map(({ limit: { name, hard }, total }) => {
        const [would, allowed, over] = [total, hard, total - hard].map((units) => amountText(name, units));
        return `${name} would be ${would} of ${allowed} (${over} over)`;
      });
      return `${describe(refOf(quota.object))}: ${amounts.join(', ')}`;
    },
  ).join('; and ');
}
