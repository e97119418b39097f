import type { Cluster, ClusterTaintPolicy, Taint } from '../../api/cluster.ts';
import { findCondition } from '../../api/common.ts';
import { compareText } from '../../api/object.ts';
import { factsOf, matchesCluster } from '../../api/selectors.ts';
import type { Declared } from '../../api/stored.ts';
import { sortedSet } from '../../lib/collections.ts';

export const taintId = ({ key, effect }: Taint): string => `${key}:${effect}`;

type ConditionMatches = ClusterTaintPolicy['spec']['addOnConditions'];

function allMatch(matches: ConditionMatches, { status }: Cluster): boolean {
  if (!matches?.length) return false;
  return matches.every(({ conditionType, operator, statusValues }) => {
    const condition = findCondition(status?.conditions, conditionType);
    return condition && statusValues.includes(condition.status) === (operator === 'In');
  });
}

/** The taints that ClusterTaintPolicies want on a cluster, and the ids of those that they want off it. */
export function policyTaints(
  cluster: Cluster,
  policies: readonly ClusterTaintPolicy[],
  before: Declared,
): { wanted: Taint[]; lifted: string[] } {
  const facts = factsOf(cluster);
  const present = new Set(cluster.spec?.taints?.map(taintId));
  const stillOn = (taint: Taint) => present.has(taintId(taint)) && before.taints?.policies.includes(taintId(taint));
  const wanted: Taint[] = [];
  const lifted: string[] = [];
  for (const { spec } of policies) {
    if (!matchesCluster(spec.targetClusters, facts)) continue;
    if (allMatch(spec.removeOnConditions, cluster)) lifted.push(...spec.taints.map(taintId));
    else wanted.push(...(allMatch(spec.addOnConditions, cluster) ? spec.taints : spec.taints.filter(stillOn)));
  }
  return { wanted, lifted };
}

interface TaintSources {
  readonly live: readonly Taint[];
  readonly git: readonly Taint[];
  readonly wanted: readonly Taint[];
  readonly lifted: readonly string[];
}

/** A cluster's taints from all sources, since the hub stores the list as one value. `own` names those Berth set. */
export function mergeTaints(
  { live, git, wanted, lifted }: TaintSources,
  before: Declared['taints'],
  now: string,
): { taints: Taint[]; own: Declared['taints'] } {
  const gone = new Set([...lifted, ...(before?.git ?? []), ...(before?.policies ?? [])]);
  const others = live.filter((taint) => !gone.has(taintId(taint)));
  const since = new Map(live.map((taint) => [taintId(taint), taint.timeAdded]));
  const byId = new Map([...others, ...wanted, ...git].map((taint) => [taintId(taint), taint]));
  const taints = [...byId]
    .sort(([a], [b]) => compareText(a, b))
    .map(([id, taint]) => {
      const timeAdded = taint.timeAdded ?? since.get(id) ?? (taint.effect === 'NoExecute' ? now : undefined);
      return timeAdded ? { ...taint, timeAdded } : taint;
    });
  const fromGit = sortedSet(git.map(taintId));
  const policies = sortedSet(wanted.map(taintId)).filter((id) => !fromGit.includes(id));
  // A time that was filled in has to be stored too, or tolerations would start over in every plan.
  const stamped = others.some(({ effect, timeAdded }) => effect === 'NoExecute' && !timeAdded);
  const touched = before || stamped || fromGit.length > 0 || policies.length > 0 || others.length < live.length;
  return { taints, own: touched ? { git: fromGit, policies } : undefined };
}
