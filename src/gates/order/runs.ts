import { type KubeObject, valueAt } from '../../api/object.ts';
import { helmHooksOf, isHook, runsOnce } from '../../api/ordering.ts';
import { outcomeOf, type Run } from '../../api/progress.ts';
import type { Sourced } from '../../api/repository.ts';
import { isCrd } from '../../api/roles.ts';
import { stamp } from '../../api/stamp.ts';
import { releasedOn, runsOf } from '../../api/stored.ts';
import { withValue } from '../../api/values.ts';
import { defined, remembered } from '../../lib/collections.ts';
import { partOn } from '../../plan/sources/parts.ts';
import type { ObservedCopy } from '../types.ts';
import { type Draft, type GateContext, type Step, type Wait, waitFor } from '../types.ts';

const TTL = ['spec', 'ttlSecondsAfterFinished'];
const LOST = 'it was deleted before it was seen to finish';

export const NEXT_VERSION: Wait = { ...waitFor('its rollout to bring the newer version'), isStaged: true };

/** What one cluster is to do about a Job that runs once. */
export interface RunState {
  /** What to record. Absent while nothing is known of any version. */
  readonly run?: Run;
  /** Whether `run` is of the version in the plan. */
  readonly isCurrent: boolean;
  readonly wait?: Wait;
}

/** The cluster must not delete a Job before its outcome is on record, so it gets its time to live only then. */
export const withoutTtl = remembered(
  (manifest: KubeObject): KubeObject =>
    valueAt(manifest, TTL) === undefined ? manifest : withValue(manifest, TTL, undefined),
);

export const ttlOf = (manifest: KubeObject) => valueAt(manifest, TTL) as number | undefined;

export function isRunOnce({ planned }: Draft, cluster: string, { desired }: GateContext): boolean {
  return runsOnce(partOn(planned, cluster)?.source, desired.repository.config);
}

/** Takes in what the cluster shows of the version on record. A new version is not begun here: see `begun`. */
export function runStateOf(step: Step, draft: Draft, context: GateContext): RunState {
  const recorded = runsOf(draft.earlier).get(step.cluster);
  if (!step.manifest) return { run: recorded, isCurrent: false };
  const { id, hashes } = versionOf(step, draft, context);
  const copy = context.copies?.get(step.cluster)?.get(draft.key);
  // A copy that another tool applied may be known only by its spec, which two versions can share.
  const mayBeThis = recorded?.id === id ? recorded.phase !== 'clearing' : !context.isPulled || !recorded?.id;
  const run = recorded?.id === id ? recorded : undefined;
  const { isReturn, isBehind, isSuperseded, attempt } = step.staging ?? {};
  // It has never run, so it must not count as done, now or if its version comes back.
  if (!run && recorded && isBehind && isSuperseded) return { run: recorded, isCurrent: false, wait: NEXT_VERSION };
  if (!run && (isReturn || (isBehind && recorded?.id))) return passedOver(id, step, recorded, copy);
  if (recorded?.after === id) return { run: { id, phase: 'Complete' }, isCurrent: true };
  const hasFailed = run ? outcomeOf(run) === 'Failed' : copy?.finished === 'Failed';
  if (hasFailed && (attempt ?? 0) > (recorded?.attempt ?? 0)) return { run: recorded, isCurrent: false };
  if (outcomeOf(run)) return { run, isCurrent: true };
  if (mayBeThis && copy?.hash && hashes.includes(copy.hash) && (copy.exists || copy.finished)) {
    const reason = copy.finished === 'Failed' ? copy.reason : undefined;
    return { run: defined({ id, phase: copy.finished ?? 'started', reason, attempt }), isCurrent: true };
  }
  if (run?.phase === 'started' && copy?.exists === false) {
    return { run: defined({ id, phase: 'lost', reason: LOST, attempt }), isCurrent: true };
  }
  if (run?.phase === 'started' || (run && copy?.exists === undefined)) return { run, isCurrent: true };
  if (run) return begun(step, draft, context, run);
  if (isForAnotherOccasion(step, draft, context, recorded)) return { run: { id, phase: 'skipped' }, isCurrent: true };
  return { run: recorded ?? { id: '', phase: 'owed' }, isCurrent: false };
}

/** An older version's migration must not run on what a later one has changed. A run under way is let end. */
function passedOver(
  id: string,
  { cluster }: Step,
  recorded: Run | undefined,
  copy: ObservedCopy | undefined,
): RunState {
  const isUnderWay = recorded?.phase === 'started' || recorded?.phase === 'due';
  if (isUnderWay && !copy?.finished && copy?.exists !== false) {
    return { run: recorded, isCurrent: false, wait: waitFor(`its last run on ${cluster} to finish`) };
  }
  const isDone = recorded?.phase === 'Complete' || (isUnderWay && copy?.finished === 'Complete');
  const after = isDone ? recorded.id : recorded?.after;
  return { run: defined({ id, phase: 'skipped', after, attempt: recorded?.attempt }), isCurrent: true };
}

/** The next step towards running this version: to let the last one end, to clear it away, or to start. */
export function begun(step: Step, draft: Draft, context: GateContext, run: Run | undefined): RunState {
  const { id } = versionOf(step, draft, context);
  const { exists, finished } = context.copies?.get(step.cluster)?.get(draft.key) ?? {};
  const isCurrent = run?.id === id && !outcomeOf(run);
  const { attempt } = step.staging ?? {};
  if (exists === false) return { run: defined({ id, phase: 'due', attempt }), isCurrent: true };
  if (exists && finished) return { run: defined({ id, phase: 'clearing', attempt }), isCurrent: true };
  if (isCurrent && run.phase === 'clearing') return { run, isCurrent };
  const what = exists ? `its last run on ${step.cluster} to finish` : `${step.cluster} to show whether it has run`;
  return { run, isCurrent, wait: waitFor(what) };
}

function versionOf({ manifest, hash, cluster }: Step, { planned }: Draft, { isPulled }: GateContext) {
  const bare = stamp(withoutTtl(manifest as KubeObject), planned?.replicasPath).hash;
  const isDecrypted = !isPulled && partOn(planned, cluster)?.source?.encrypted;
  return { id: isDecrypted ? `~${bare}` : bare, hashes: [bare, hash] };
}

/** Helm runs an install hook only where the release is new, and an upgrade hook only where it is not. */
function isForAnotherOccasion({ cluster }: Step, draft: Draft, context: GateContext, recorded: Run | undefined) {
  const { config } = context.desired.repository;
  const own = partOn(draft.planned, cluster)?.source as Sourced;
  const occasions = new Set(helmHooksOf(own, config).map((hook) => hook.split('-')[1]));
  if (occasions.size !== 1 || recorded?.phase === 'owed') return false;
  const isInstalled = context.drafts.some(({ planned, earlier }) => {
    const other = partOn(planned, cluster)?.source;
    if (!other || other.release !== own.release || isHook(other, config) || isCrd(other.object)) return false;
    const released = releasedOn(earlier);
    return released ? released.has(cluster) : earlier?.spec.clusters?.some(({ name }) => name === cluster);
  });
  return occasions.has(isInstalled ? 'install' : 'upgrade');
}
