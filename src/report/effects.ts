import { recordedClusters, type Target } from '../api/binding.ts';
import { keyOf, type ResourceRef, refOf } from '../api/object.ts';
import { sourceOf, storedParts } from '../api/parts.ts';
import type { Repository } from '../api/repository.ts';
import { deliveredBy, memoryOf } from '../api/stored.ts';
import { type BindingChange, type ChangeSet, type Decision, isSuspended, type Removal } from '../decide/types.ts';
import { groupBy, sortedSet } from '../lib/collections.ts';
import type { Redactor } from '../lib/redact.ts';
import { idIn } from '../plan/item.ts';
import { exceeds } from '../plan/quotas/usage.ts';
import { bindingsBySource, idOfPart, partOn, partsOf } from '../plan/sources/parts.ts';
import { namesOf, sameTargets } from '../plan/targets.ts';
import type { PlannedBinding, Reason } from '../plan/types.ts';
import { type FleetChange, fleetChanges } from './fleet-diff.ts';
import { type ManifestDiff, manifestDiffs } from './manifest-diff.ts';
import { byResource, plainTargets, targetsOf } from './outcome.ts';
import { type QuotaChange, quotaChanges } from './quotas.ts';

export interface PlacementChange {
  readonly resource: ResourceRef;
  /** Absent for the root. */
  readonly source?: string;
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
  readonly source?: string;
  readonly reason: Reason;
  readonly message: string;
  /** False when it is unschedulable on the base too, and asks no more of a quota than it does there. */
  readonly new: boolean;
}

export interface Effects {
  readonly changes: readonly PlacementChange[];
  readonly unschedulable: readonly Unschedulable[];
  readonly manifests: readonly ManifestDiff[];
  readonly fleet: readonly FleetChange[];
  /** Absent where no quota's limit or usage changes. */
  readonly quotas?: readonly QuotaChange[];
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
  const inGit = new Set(objects.map(({ object, sourceName }) => idIn(sourceName, keyOf(refOf(object)))));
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
    const diffs = manifestDiffs(was, change, redactor);
    const sourceOn = sourcesByCluster(change);
    for (const diff of diffs) {
      const sources = sortedSet(diff.clusters.flatMap((name) => sourceOn(name) ?? []));
      manifests.push(sources.length > 0 ? { ...diff, sources } : diff);
    }
    const [suspended, wasSuspended] = [suspendedOn(change), suspendedOn(was)];
    for (const [source, names] of groupBy(sortedSet(namesOf([...before, ...after]).concat(suspended)), sourceOn)) {
      const own = new Set(names);
      const [from, to] = [before.filter(({ name }) => own.has(name)), after.filter(({ name }) => own.has(name))];
      const [resting, rested] = [suspended, wasSuspended].map((all) => all.filter((name) => own.has(name)));
      const [stays, differs] = [
        sameTargets(from, to),
        diffs.some(({ clusters }) => clusters.some((name) => own.has(name))),
      ];
      if (stays && !differs && String(resting) === String(rested)) continue;
      const part = planned && partsOf(planned).find(({ sourceName }) => sourceName === source);
      const cause = stays
        ? `its ${differs ? 'manifest' : 'suspension'} changed`
        : causeOf(part, inGit.has(idIn(source, key)), source);
      changes.push({
        resource,
        ...(source && { source }),
        before: from,
        after: to,
        cause: redactor.text(cause),
        ...(estimated.has(key) && { estimate: true }),
        ...(resting?.length && { suspended: resting }),
      });
    }
  }
  const wasStuck = new Map(bindingsBySource(base.plan).flatMap((one) => (one.scheduled ? [] : [[idOfPart(one), one]])));
  const heldFor = (binding: PlannedBinding | undefined) => memoryOf(binding?.record).quota?.wanted ?? {};
  const quotas = quotaChanges(base.plan, merged.plan);
  const unschedulable = bindingsBySource(merged.plan)
    .filter(({ scheduled }) => !scheduled)
    .map((binding) => ({
      resource: binding.resource,
      ...(binding.sourceName && { source: binding.sourceName }),
      reason: binding.reason,
      message: redactor.text(binding.message),
      new: !wasStuck.has(idOfPart(binding)) || exceeds(heldFor(binding), heldFor(wasStuck.get(idOfPart(binding)))),
    }));
  return {
    changes: changes.sort(byResource),
    unschedulable: unschedulable.sort(byResource),
    manifests: manifests.sort(byResource),
    fleet: fleetChanges(base.plan, merged.plan, (text) => redactor.text(text)),
    ...(quotas.length > 0 && { quotas }),
  };
}

/** The source that has a say on each cluster, or that last had one. */
function sourcesByCluster({ planned, earlier }: BindingChange): (cluster: string) => string | undefined {
  return (cluster) => {
    const part = partOn(planned, cluster);
    if (part || !earlier) return part?.sourceName;
    return sourceOf(storedParts(earlier).find((stored) => recordedClusters(stored).includes(cluster)));
  };
}

function causeOf(planned: PlannedBinding | undefined, isThere: boolean, source: string | undefined): string {
  if (planned) return planned.cause || 'its cluster changed source';
  if (source) return isThere ? 'its source has no cluster any more' : 'it is no longer in its source';
  return isThere ? 'no policy selects it any more' : 'it is no longer in the repository';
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
