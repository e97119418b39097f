import { defined } from '../../lib/collections.ts';
import type { CachedBinding } from '../cached-object.ts';
import type { PlanningCycle } from '../cycle.ts';
import { amountText, limitsOf } from './limits.ts';
import type { PlannedQuota, QuotaResource } from './types.ts';

export interface ExplainedQuota extends PlannedQuota {
  /** `own` is this object's part of what is used. */
  readonly resources: (QuotaResource & { readonly own?: string })[];
}

/** The quotas that count an object. */
export function explainQuotas({ inputs }: CachedBinding, cycle: PlanningCycle): ExplainedQuota[] | undefined {
  const { item, verdict } = inputs;
  if (!cycle.quotas || !verdict || verdict.record.retained) return undefined;
  const { all, planned } = cycle.quotas;
  return all.flatMap((quota, index) => {
    if (quota.object.metadata.namespace !== item.resource.namespace) return [];
    const summary = planned[index] as PlannedQuota;
    const limits = limitsOf(quota, cycle).filter(({ covers }) => covers(item.source?.sourceName));
    const resources = summary.resources.map((resource) => {
      const limit = limits.find(({ name }) => name === resource.name);
      return defined({ ...resource, own: limit && amountText(limit.name, verdict.record.used[limit.key] ?? 0) });
    });
    return limits.length > 0 ? { ...summary, resources } : [];
  });
}
