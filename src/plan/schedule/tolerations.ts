import type { Taint } from '../../api/cluster.ts';
import type { NodeTaint, PodToleration } from '../../api/node-shapes.ts';
import type { Placement } from '../../api/policy.ts';
import type { ClusterInfo, ClusterTaint } from '../fleet/cluster-info.ts';

type Tolerations = NonNullable<Placement['clusterTolerations']>;

/** What a cluster's taints mean under one list of tolerations. */
export interface TaintCheck {
  /** The gravest taint that is not tolerated now: a drain, then a failover, then one that only keeps work out. */
  readonly taint?: ClusterTaint;
  /** When the first toleration of a NoExecute taint runs out. */
  readonly deadline: number;
}

const UNTAINTED: TaintCheck = { deadline: Infinity };

const gravity = (taint: ClusterTaint | undefined) =>
  !taint ? 0 : taint.effect !== 'NoExecute' ? 1 : taint.automatic ? 2 : 3;

export function checkTaints({ taints }: ClusterInfo, tolerations: Tolerations, now: number): TaintCheck {
  if (taints.length === 0) return UNTAINTED;
  let gravest: ClusterTaint | undefined;
  let deadline = Infinity;
  for (const taint of taints) {
    const until = toleratedUntil(taint, tolerations, now);
    if (until > now) deadline = Math.min(deadline, until);
    else if (gravity(taint) > gravity(gravest)) gravest = taint;
  }
  return { taint: gravest, deadline };
}

function toleratedUntil(taint: ClusterTaint, tolerations: Tolerations, now: number): number {
  if (taint.effect === 'PreferNoSchedule') return Infinity;
  const matching = tolerations.filter((toleration) => matchesTaint(toleration, taint));
  if (matching.length === 0) return -Infinity;
  if (taint.effect !== 'NoExecute') return Infinity;
  // As in Kubernetes, the shortest limit counts.
  const seconds = Math.min(...matching.map(({ tolerationSeconds = Infinity }) => tolerationSeconds));
  const added = Date.parse(taint.timeAdded ?? '');
  return seconds <= 0 ? -Infinity : (Number.isNaN(added) ? now : added) + seconds * 1000;
}

export function taintText({ key, value, effect }: Taint): string {
  return `${key}${value ? `=${value}` : ''}:${effect}`;
}

/** As Kubernetes matches a toleration to a taint, of a node or of a cluster. */
export function matchesTaint({ key, operator, value, effect }: PodToleration, taint: NodeTaint): boolean {
  const isAbout = (!effect || effect === taint.effect) && (!key || key === taint.key);
  return isAbout && (operator === 'Exists' || (value ?? '') === (taint.value ?? ''));
}
