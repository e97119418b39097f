import type { Cluster, ClusterStatus, Remedy } from '../api/cluster.ts';
import { type Condition, findCondition, mergeConditions } from '../api/common.ts';
import { sortedSet } from '../lib/collections.ts';

/** A condition whose message lists the remedy actions that Berth set, to tell them from other writers'. */
export const REMEDY_APPLIED = 'RemedyApplied';

function fires({ spec }: Remedy, cluster: string, conditions: readonly Condition[] | undefined): boolean {
  if (spec.clusterAffinity && !spec.clusterAffinity.clusterNames?.includes(cluster)) return false;
  if (!spec.decisionMatches?.length) return true;
  return spec.decisionMatches.some(({ clusterConditionMatch: match }) => {
    const condition = match && findCondition(conditions, match.conditionType);
    return condition && (condition.status === match.conditionStatus) === (match.operator === 'Equal');
  });
}

/** A cluster's status with the actions that are in force: those that Git asks for, and those that others wrote. */
export function withRemedies(
  { metadata: { name }, status = {} }: Cluster,
  declared: Cluster | undefined,
  remedies: readonly Remedy[],
  now: string,
): ClusterStatus {
  const applied = findCondition(status.conditions, REMEDY_APPLIED);
  const ownBefore = applied?.status === 'True' ? (applied.message?.split(', ') ?? []) : [];
  const foreign = (status.remedyActions ?? []).filter((action) => !ownBefore.includes(action));
  const fired = remedies.flatMap((remedy) => (fires(remedy, name, status.conditions) && remedy.spec.actions) || []);
  const own = sortedSet([...fired, ...(declared?.status?.remedyActions ?? [])]).filter((a) => !foreign.includes(a));
  if (!applied && own.length === 0) return status;
  const condition: Condition = own.length
    ? { type: REMEDY_APPLIED, status: 'True', reason: 'RemedyFired', message: own.join(', ') }
    : { type: REMEDY_APPLIED, status: 'False', reason: 'NoRemedyFired', message: '' };
  return {
    ...status,
    conditions: mergeConditions(status.conditions, [condition], now),
    remedyActions: sortedSet([...foreign, ...own]),
  };
}
