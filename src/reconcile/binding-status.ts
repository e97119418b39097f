import { type Binding, type BindingStatus, type CopyStatus, recordedClusters } from '../api/binding.ts';
import { type Condition, mergeConditions } from '../api/common.ts';
import { timestamp } from '../api/object.ts';
import type { ObservedCopy } from '../gates/types.ts';
import type { Redactor } from '../lib/redact.ts';
import type { PlannedBinding } from '../plan/types.ts';

/** As Karmada's API spells it. */
const STORED_HEALTH = {
  Progressing: 'Unhealthy',
  Failed: 'Unhealthy',
  Healthy: 'Healthy',
  Unknown: 'Unknown',
} as const;

/** The scheduler's share of a status, for a binding whose spec holds what was planned. */
export function withScheduling(
  stored: Binding,
  planned: PlannedBinding,
  redactor: Redactor,
  now: number,
): BindingStatus {
  const { status = {}, metadata, spec } = stored;
  const scheduled: Condition = {
    type: 'Scheduled',
    status: planned.scheduled ? 'True' : 'False',
    reason: planned.reason,
    message: planned.message ? redactor.text(planned.message) : 'It is placed as its policy asks.',
  };
  const conditions = mergeConditions(status.conditions, [scheduled], timestamp(now));
  if (!planned.scheduled) return { ...status, conditions };
  const triggeredAt = Date.parse(spec.rescheduleTriggeredAt ?? '');
  const triggered = triggeredAt <= now && triggeredAt > Date.parse(status.lastScheduledTime ?? '');
  const isNews = triggered || status.schedulerObservedGeneration !== metadata.generation;
  return {
    ...status,
    conditions,
    schedulerObservedGeneration: metadata.generation,
    schedulerObservingAffinityName: planned.affinityName,
    lastScheduledTime: isNews ? timestamp(now) : status.lastScheduledTime,
  };
}

/** Adds how each copy is doing. A copy that has not been looked at yet keeps what was said of it before. */
export function withCopies(
  binding: Binding,
  status: BindingStatus,
  copyOn: (cluster: string) => ObservedCopy | undefined,
  now: number,
): BindingStatus {
  const earlier = new Map(status.aggregatedStatus?.map((copy) => [copy.clusterName, copy]));
  const timed = binding.spec.failover?.application !== undefined;
  const aggregatedStatus = [...new Set(recordedClusters(binding))].sort().map((clusterName): CopyStatus => {
    const before = earlier.get(clusterName);
    const copy = copyOn(clusterName);
    if (!copy) return before ?? { clusterName, applied: false, health: 'Unknown' };
    const { applied, appliedMessage } = copy;
    const health = STORED_HEALTH[copy.health];
    const { unhealthySince, failure: _, cause: earlierCause, ...lastKnown } = before?.status ?? {};
    const cause = copy.awaitsCause ? earlierCause : copy.trouble?.cause;
    const mayFailOver = timed && health === 'Unhealthy' && copy.patienceMs === undefined;
    const facts = {
      ...(copy.status ?? (health === 'Unknown' ? lastKnown : {})),
      ...(copy.autoscaler && { autoscaled: true, ...copy.autoscaler }),
      ...(copy.health === 'Failed' && { failure: copy.trouble?.failure ?? copy.reason }),
      ...(cause && { cause }),
      ...(mayFailOver && { unhealthySince: unhealthySince ?? timestamp(now) }),
    };
    return { clusterName, applied, appliedMessage, health, status: Object.keys(facts).length > 0 ? facts : undefined };
  });

  const targets = new Set(binding.spec.clusters?.map(({ name }) => name));
  const lacking = aggregatedStatus.filter(({ clusterName, applied }) => targets.has(clusterName) && !applied);
  const applied: Omit<Condition, 'type'> =
    lacking.length > 0
      ? {
          status: 'False',
          reason: 'FullyAppliedFailed',
          message: `It is not applied on ${lacking.map(({ clusterName }) => clusterName).join(', ')}.`,
        }
      : targets.size > 0
        ? { status: 'True', reason: 'FullyAppliedSuccess', message: 'It is applied on all of its clusters.' }
        : { status: 'False', reason: 'NoClusters', message: 'It has no cluster.' };
  const conditions = mergeConditions(status.conditions, [{ type: 'FullyApplied', ...applied }], timestamp(now));
  return { ...status, conditions, aggregatedStatus: aggregatedStatus.length > 0 ? aggregatedStatus : undefined };
}

/** For when nothing observes the members, so that what was said of them earlier is no longer known. */
export function withoutCopies(status: BindingStatus): BindingStatus {
  const conditions = status.conditions?.filter(({ type }) => type !== 'FullyApplied');
  return { ...status, conditions, aggregatedStatus: undefined };
}
