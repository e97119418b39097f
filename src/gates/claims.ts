import { ON_REMOVAL_ANNOTATION } from '../api/marks.ts';
import { groupOf } from '../api/object.ts';
import { partOn } from '../plan/sources/parts.ts';
import { someOf } from '../plan/words.ts';
import { type Deletion, describeDeletion, type Objection } from './hold.ts';
import type { GateContext } from './types.ts';

const MOST_NAMED = 3;

/** The deletions that would part a workload from its volumes. Berth moves pods, and never their data. */
export function strandingData(open: readonly Deletion[], { unreachable }: GateContext): Objection | undefined {
  const deletions = open.filter(({ draft: { hasClaims, onRemoval, planned, resource }, step: { cluster, task } }) => {
    if (!hasClaims || onRemoval === 'delete') return false;
    // Jobs come and go, and the data that they work on is another's.
    if (!planned) return groupOf(resource.apiVersion) !== 'batch';
    const { reason, suppressDeletion } = task ?? {};
    const isEvicted = reason === 'TaintUntolerated' || reason === 'ApplicationFailure';
    if (isEvicted && partOn(planned, cluster)?.record.spec.failover) return false;
    const isGivenUp = (isEvicted || reason === 'ClusterRemoved') && unreachable.has(cluster);
    return suppressDeletion === true || !isGivenUp;
  });
  if (deletions.length === 0) return undefined;
  const named = someOf(deletions.map(describeDeletion), MOST_NAMED);
  return {
    deletions,
    reason: `It would remove a workload with volume claims, whose data stays behind while a copy elsewhere starts empty: ${named}. Move the data first, or annotate the workload ${ON_REMOVAL_ANNOTATION}: delete.`,
  };
}
