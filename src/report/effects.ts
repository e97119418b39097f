import type { Target } from '../api/binding.ts';
import { karmadaKindOf } from '../api/kinds.ts';
import { canonicalJson, keyOf, type ResourceRef, refOf } from '../api/object.ts';
import type { Sourced } from '../api/repository.ts';
import { isSuspended } from '../changes/suspension.ts';
import type { BindingChange, ChangeInput, ChangeSet } from '../changes/types.ts';
import type { Redactor } from '../lib/redact.ts';
import { sameTargets } from '../plan/targets.ts';
import type { PlannedBinding, Reason } from '../plan/types.ts';
import { type FleetChange, fleetChanges } from './fleet-diff.ts';
import { type ManifestDiff, manifestDiffs } from './manifest-diff.ts';
import { byResource, targetsOf } from './outcome.ts';

export interface Change {
  readonly resource: ResourceRef;
  readonly before: readonly Target[];
  readonly after: readonly Target[];
  readonly cause: string;
  /** Another scheduler places this object, and may choose otherwise. */
  readonly estimate?: true;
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
  readonly changes: readonly Change[];
  readonly unschedulable: readonly Unschedulable[];
  readonly manifests: readonly ManifestDiff[];
  readonly fleet: readonly FleetChange[];
}

export const NO_EFFECTS: Effects = { changes: [], unschedulable: [], manifests: [], fleet: [] };

export interface Pass extends ChangeInput {
  readonly objects: readonly Sourced[];
  readonly changes: ChangeSet;
}

/** What the pass over the merge does that the pass over the base has not done already. */
export function effectsOf(base: Pass, merged: Pass, estimated: ReadonlySet<string>, redactor: Redactor): Effects {
  const onBase = new Map(base.changes.bindings.map((change) => [change.key, change]));
  const inGit = new Set(merged.objects.map(({ object }) => keyOf(refOf(object))));
  const sameOverrides = overrideInputs(base) === overrideInputs(merged);
  const changes: Change[] = [];
  const manifests: ManifestDiff[] = [];
  for (const change of merged.changes.bindings) {
    const { key, resource, planned, earlier } = change;
    const was = onBase.get(key);
    const [before, after] = [targetsOf(earlier?.spec), targetsOf(planned)];
    const stays = sameTargets(before, after);
    const diffs =
      stays && sameOverrides && sameSource(was?.planned, planned)
        ? []
        : manifestDiffs({ plan: base.plan, binding: was?.planned }, { plan: merged.plan, binding: planned }, redactor);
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
  return change?.actions.filter(isSuspended).map((action) => action.cluster) ?? [];
}

function sameSource(a: PlannedBinding | undefined, b: PlannedBinding | undefined): boolean {
  const [first, second] = [a?.source?.object, b?.source?.object];
  return first === second || canonicalJson(first) === canonicalJson(second);
}

/** Everything besides an object's own text that shapes its copies. While this is equal, rendering can be skipped. */
function overrideInputs({ objects, config, plan }: Pass): string {
  const overrides = objects
    .map(({ object }) => object)
    .filter((object) => karmadaKindOf(object)?.endsWith('OverridePolicy'));
  const clusters = overrides.length ? plan.clusters.map(({ cluster }) => [cluster.metadata.labels, cluster.spec]) : [];
  return canonicalJson([overrides, clusters, config.kinds]);
}
