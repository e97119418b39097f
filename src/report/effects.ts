import type { Target } from '../api/binding.ts';
import { keyOf, type ResourceRef, refOf } from '../api/object.ts';
import type { Repository } from '../api/repository.ts';
import { deliveredBy } from '../api/stored.ts';
import { type BindingChange, type ChangeSet, type Decision, isSuspended, type Removal } from '../decide/types.ts';
import type { Redactor } from '../lib/redact.ts';
import { sameTargets } from '../plan/targets.ts';
import type { PlannedBinding, Reason } from '../plan/types.ts';
import { type FleetChange, fleetChanges } from './fleet-diff.ts';
import { type ManifestDiff, manifestDiffs } from './manifest-diff.ts';
import { byResource, plainTargets, targetsOf } from './outcome.ts';

export interface PlacementChange {
  readonly resource: ResourceRef;
  readonly before: readonly Target[];
  readonly after: readonly Target[];
  readonly cause: string;
  /** Another scheduler places this object, and may choose otherwise. */
  readonly estimate?: true;
  /** What its clusters are raised to, where an autoscaled copy leaves. */
  readonly autoscaled?: readonly Target[];
  /** Clusters that get no write for it while its policy suspends them. */
  readonly suspended?: readonly string[];
}

export interface Unschedulable {
  readonly resource: ResourceRef;
  readonly reason: Reason;
  readonly message: string;
  /** False when it is unschedulable on the base too. */
  readonly new: boolean;
}

export interface Effects {
  readonly changes: readonly PlacementChange[];
  readonly unschedulable: readonly Unschedulable[];
  readonly manifests: readonly ManifestDiff[];
  readonly fleet: readonly FleetChange[];
}

export const NO_EFFECTS: Effects = { changes: [], unschedulable: [], manifests: [], fleet: [] };

/**
 * What the decision on the merge does that the one on the base has not done already.
 * `stillFrozen` has the keys of the bindings that wait whole both before and after the merge.
 */
export function effectsOf(
  base: Decision,
  merged: Decision,
  { objects }: Pick<Repository, 'objects'>,
  { estimated, stillFrozen }: Record<'estimated' | 'stillFrozen', ReadonlySet<string>>,
  redactor: Redactor,
): Effects {
  const onBase = new Map(base.changes.bindings.map((change) => [change.key, change]));
  const inGit = new Set(objects.map(({ object }) => keyOf(refOf(object))));
  const changes: PlacementChange[] = [];
  const manifests: ManifestDiff[] = [];
  for (const change of merged.changes.bindings) {
    const { key, resource, planned, earlier } = change;
    const was = onBase.get(key);
    const after = targetsOf(planned);
    const isBasesMove = stillFrozen.has(key) && sameTargets(targetsOf(was?.planned), after);
    // Another scheduler's binding does not record what overrides make of its shares, and the base's plan does.
    const recorded = estimated.has(key) && earlier && was?.record ? { ...was.record, spec: earlier.spec } : earlier;
    const before = isBasesMove ? after : plainTargets(deliveredBy(recorded));
    const stays = sameTargets(before, after);
    const diffs = manifestDiffs(was, change, redactor);
    const suspended = suspendedOn(change);
    if (stays && !diffs.length && suspended.join() === suspendedOn(was).join()) continue;
    const cause = stays ? `its ${diffs.length ? 'manifest' : 'suspension'} changed` : causeOf(planned, inGit.has(key));
    manifests.push(...diffs);
    changes.push({
      resource,
      before,
      after,
      cause: redactor.text(cause),
      ...(estimated.has(key) && { estimate: true }),
      ...(suspended.length > 0 && { suspended }),
    });
  }
  const unschedulable = merged.plan.bindings
    .filter(({ scheduled }) => !scheduled)
    .map(({ key, resource, reason, message }) => ({
      resource,
      reason,
      message: redactor.text(message),
      new: onBase.get(key)?.planned?.scheduled !== false,
    }));
  return {
    changes: changes.sort(byResource),
    unschedulable: unschedulable.sort(byResource),
    manifests: manifests.sort(byResource),
    fleet: fleetChanges(base.plan, merged.plan, (text) => redactor.text(text)),
  };
}

function causeOf(planned: PlannedBinding | undefined, inGit: boolean): string {
  return planned?.cause ?? (inGit ? 'no policy selects it any more' : 'it is no longer in the repository');
}

function suspendedOn(change: BindingChange | undefined): string[] {
  return change?.works.filter(isSuspended).map(({ cluster }) => cluster) ?? [];
}

/** The removals of a decision, without those that the gates have judged before and judge the same way again. */
export function newRemovals({ bindings, removals }: ChangeSet): Removal[] {
  const judged = new Set(
    bindings.flatMap(({ key, earlier }) =>
      (earlier?.spec.gracefulEvictionTasks ?? [])
        .filter(({ purgeMode }) => purgeMode !== 'Never')
        .map(({ fromCluster, suppressDeletion }) => `${fromCluster} ${key} ${suppressDeletion === true}`),
    ),
  );
  return removals.filter(({ cluster, resource, held }) => !judged.has(`${cluster} ${keyOf(resource)} ${held}`));
}
