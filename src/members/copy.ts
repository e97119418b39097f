import { valueAt } from '../api/object.ts';
import { outcomeOf } from '../api/progress.ts';
import type { ObservedCopy } from '../gates/types.ts';
import type { Applier } from './applier.ts';
import type { LiveObject } from './live-object.ts';
import type { MemberWork } from './work.ts';

/** How far a member has got with one Work. */
export interface CopyProgress {
  readonly work: MemberWork;
  /** Whether this process has asked no other change of the object, so that what was reported before may still hold. */
  readonly first: boolean;
  applier?: Applier;
  /** Absent until it has been tried. `shared` is a namespace of someone else's, and `watched` what another tool applies. */
  state?: 'applied' | 'shared' | 'kept' | 'watched' | 'unwatched' | 'leaving' | 'gone' | 'failed';
  failure?: string;
  /** Whether the applier had an opponent after its last try. */
  isOpposed?: boolean;
  /** A Job that runs once as it was last seen, if it was deleted after it had ended. */
  ended?: LiveObject;
  /** The version of a watched object for which an autoscaler was last looked for. */
  scaledAt?: string;
  /** Whether a watched object, as it was at `version`, is this Work's manifest. */
  compared?: { readonly version: string; readonly same: boolean };
}

/** What a member can say of a copy, given the live object. Undefined when it has not looked yet. */
export function observedCopy(
  { work, first, state, failure, compared, ended }: CopyProgress,
  { live: present, isKnown }: { live?: LiveObject; isKnown: boolean },
  autoscaler: ObservedCopy['autoscaler'],
  unreachable: string | undefined,
): ObservedCopy | undefined {
  const live = present ?? ended;
  const unknown: ObservedCopy = { applied: false, health: 'Unknown', status: live?.status, autoscaler };
  if (unreachable) return { ...unknown, appliedMessage: unreachable };
  const exists = present ? true : isKnown && state ? false : undefined;
  const outcome = outcomeOf(work.run);
  if (outcome) {
    // The cause may be found only after the failure was recorded.
    const told = outcome === 'Failed' && present?.finished === 'Failed' ? present : undefined;
    return {
      applied: true,
      hash: work.hash,
      health: outcome,
      reason: told?.reason ?? work.run?.reason,
      trouble: told?.trouble,
      awaitsCause: told?.awaitsCause,
      exists,
      finished: present?.finished,
    };
  }
  if (!state) return first ? undefined : unknown;
  if (state === 'unwatched') return { applied: true, health: 'Unknown', unwatched: true };
  if (state === 'shared') return { applied: true, health: 'Healthy', hash: work.hash };

  const { hash, health = 'Unknown', reason, replicas, judged, finished, trouble, awaitsCause, patienceMs } = live ?? {};
  const seen = {
    applied: false,
    status: live?.status,
    autoscaler,
    hash,
    health,
    reason,
    replicas,
    judged,
    finished,
    trouble,
    awaitsCause,
    patienceMs,
    exists,
  };
  const asked = work.replicasPath && (valueAt(work.manifest, work.replicasPath) as number | undefined);
  // An autoscaler may have chosen another count since.
  const isShort = autoscaler && (replicas ?? 0) < (work.floor ?? 0);
  if (state === 'applied') return { ...seen, applied: true, replicas: isShort ? replicas : asked };
  if (state === 'failed') return { ...seen, appliedMessage: failure };
  if (state === 'watched' && work.run && hash) return { ...seen, applied: true };
  if (state === 'watched') {
    // A version that is kept off the branch cannot be the one that is there.
    const isTrusted = !work.manifest || (!judged && work.verb !== 'keep');
    const isCurrent = live && (isTrusted || (compared?.version === live.specVersion && compared.same));
    if (isCurrent) return { ...seen, applied: true, hash: work.hash };
    return { ...seen, hash: undefined, health: health === 'Healthy' ? 'Unknown' : health };
  }
  const applied = live !== undefined && (!work.why || (hash === work.hash && replicas === asked));
  return { ...seen, applied, appliedMessage: applied ? undefined : work.why };
}
