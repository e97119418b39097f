import type { Target } from '../api/binding.ts';
import { karmadaKindOf } from '../api/kinds.ts';
import { canonicalJson, keyOf, type ResourceRef, refOf } from '../api/object.ts';
import { hasErrors, type Problem } from '../api/problem.ts';
import { type Live, NO_LIVE_STATE, type Repository } from '../api/repository.ts';
import { computeChanges } from '../changes/changes.ts';
import { isSuspended } from '../changes/suspension.ts';
import type { BindingChange, ChangeSet, Hold, Removal } from '../changes/types.ts';
import { plan } from '../plan/planner.ts';
import type { Plugin } from '../plan/plugin.ts';
import type { Plan, Reason } from '../plan/types.ts';
import { type Delivery, estimatedKeys } from './estimates.ts';
import { type FleetChange, fleetChanges } from './fleet-diff.ts';
import { type ManifestDiff, manifestDiffs } from './manifest-diff.ts';
import { byResource, problemsOf, redactorFor, replicasMoved, settled, targetsOf } from './outcome.ts';
import type { Redactor } from './redact.ts';
import { sameTargets, sum } from './words.ts';

export interface ComparisonInput extends Delivery {
  readonly base: Repository;
  /** What the base would hold after the merge. */
  readonly merged: Repository;
  /** Absent when there is none. The base is then taken as delivered. */
  readonly live?: Live;
  /** Where the live state is from, such as `berth/status`, and the milliseconds since it last changed. */
  readonly liveOrigin?: LiveOrigin;
  readonly now: number;
  readonly plugins?: readonly Plugin[];
  /** Ids from the `Berth-Approve` trailers of the commits to be merged. */
  readonly approvals?: ReadonlySet<string>;
  /** Files that do not merge cleanly. */
  readonly conflicts?: readonly string[];
}

export interface LiveOrigin {
  readonly name: string;
  readonly ageMs: number;
}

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

/** Plain JSON, with no Secret values. `berth diff -o json` prints it as it is. */
export interface Comparison {
  readonly summary: {
    changed: number;
    replicasMoved: number;
    removals: number;
    newlyUnschedulable: number;
    errors: number;
  };
  /** The merged repository has errors or conflicts. None of it would be delivered, so no changes are listed. */
  readonly refused: boolean;
  readonly live?: LiveOrigin;
  readonly changes: readonly Change[];
  readonly removals: readonly Removal[];
  /** What the gate would hold after the merge, which includes what it holds already. */
  readonly hold?: Hold;
  readonly unschedulable: readonly Unschedulable[];
  readonly manifests: readonly ManifestDiff[];
  readonly fleet: readonly FleetChange[];
  /** All of the merged repository's. `new` is false for those that the base has too. */
  readonly problems: readonly (Problem & { new: boolean })[];
}

interface Outcome {
  readonly repository: Repository;
  readonly plan: Plan;
  readonly changes: ChangeSet;
}

type Effects = Pick<Comparison, 'changes' | 'removals' | 'hold' | 'unschedulable' | 'manifests' | 'fleet'>;
const NO_EFFECTS: Effects = { changes: [], removals: [], unschedulable: [], manifests: [], fleet: [] };

/** What merging would do. Both sides take the daemon's own path from one live state. */
export function compare(input: ComparisonInput): Comparison {
  const { now, plugins, approvals, conflicts = [] } = input;
  const redactor = redactorFor(input.base, input.merged);
  const outcome = (repository: Repository, live: Live, approvals?: ReadonlySet<string>): Outcome => {
    const planned = plan({ repository, live, now, plugins });
    const { config, objects } = repository;
    return {
      repository,
      plan: planned,
      changes: computeChanges({ plan: planned, live, config, objects, now, approvals }),
    };
  };
  const known = input.live ?? NO_LIVE_STATE;
  const base = outcome(input.base, known);
  const live = known.bindings.length ? known : settled(base.plan, known);
  const refused = conflicts.length > 0 || hasErrors(input.merged.problems);
  const merged = refused ? undefined : outcome(input.merged, live, approvals);

  const idOf = ({ file, message }: Problem) => `${file} ${message}`;
  const old = new Set(problemsOf(redactor, input.base.problems, base.plan.problems).map(idOf));
  const problems = problemsOf(
    redactor,
    conflicts.map(conflictProblem),
    input.merged.problems,
    merged?.plan.problems ?? [],
  ).map((problem) => ({ ...problem, new: !old.has(idOf(problem)) }));
  const effects = merged
    ? effectsOf(base, merged, estimatedKeys(input, input.merged, merged.plan, known), redactor)
    : NO_EFFECTS;
  const summary = {
    changed: effects.changes.length,
    replicasMoved: sum(effects.changes, ({ before, after }) => replicasMoved(before, after)),
    removals: effects.removals.length,
    newlyUnschedulable: effects.unschedulable.filter((entry) => entry.new).length,
    errors: problems.filter((problem) => problem.severity === 'error').length,
  };
  return { summary, refused, live: input.liveOrigin, ...effects, problems };
}

function conflictProblem(file: string): Problem {
  return { severity: 'error', file, message: 'conflicts with the base. Merge or rebase to see what would change.' };
}

function effectsOf(base: Outcome, merged: Outcome, estimated: ReadonlySet<string>, redactor: Redactor): Effects {
  // A base with errors is not in force, so what runs is what the live state says, and all that is pending is new.
  const baseRefused = hasErrors(base.repository.problems);
  const earlier = new Map(base.changes.bindings.map((change) => [change.key, change]));
  const later = new Map(merged.changes.bindings.map((change) => [change.key, change]));
  const inGit = new Set(merged.repository.objects.map(({ object }) => keyOf(refOf(object))));
  const sameOverrides = overrideInputs(base) === overrideInputs(merged);
  const changes: Change[] = [];
  const manifests: ManifestDiff[] = [];
  for (const [key, { resource }] of new Map([...earlier, ...later])) {
    const [was, now] = [earlier.get(key), later.get(key)];
    const stored = baseRefused && was?.earlier ? { clusters: was.earlier.spec.clusters ?? [] } : undefined;
    const [before, after] = [targetsOf(stored ?? was?.planned), targetsOf(now?.planned)];
    const stays = sameTargets(before, after);
    const untouched = stays && sameOverrides && sameSource(was, now);
    const diffs = untouched
      ? []
      : manifestDiffs(
          { plan: base.plan, binding: was?.planned },
          { plan: merged.plan, binding: now?.planned },
          redactor,
        );
    const suspended = suspendedOn(now);
    if (stays && !diffs.length && suspended.join() === suspendedOn(was).join()) continue;
    const cause = stays
      ? diffs.length
        ? 'its manifest changed'
        : 'its suspension changed'
      : causeOf(now, inGit.has(key));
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

  const removalId = ({ cluster, resource, held, release }: Removal) =>
    `${cluster} ${keyOf(resource)} ${held} ${release}`;
  const pending = new Set(baseRefused ? [] : base.changes.removals.map(removalId));
  const unschedulable = merged.plan.bindings
    .filter(({ scheduled }) => !scheduled)
    .map(({ key, resource, reason, message }) => ({
      resource,
      reason,
      message: redactor.text(message),
      new: earlier.get(key)?.planned?.scheduled !== false,
    }));
  return {
    changes: changes.sort(byResource),
    removals: merged.changes.removals.filter((removal) => !pending.has(removalId(removal))).sort(byResource),
    hold: merged.changes.hold,
    unschedulable: unschedulable.sort(byResource),
    manifests: manifests.sort(byResource),
    fleet: fleetChanges(base.plan, merged.plan, (text) => redactor.text(text)),
  };
}

function causeOf(change: BindingChange | undefined, inGit: boolean): string {
  if (change?.planned) return change.planned.cause || 'it stays as it runs now, which the base would change';
  return inGit ? 'no policy selects it any more' : 'it is no longer in the repository';
}

function suspendedOn(change: BindingChange | undefined): string[] {
  return change?.actions.filter(isSuspended).map((action) => action.cluster) ?? [];
}

function sameSource(a: BindingChange | undefined, b: BindingChange | undefined): boolean {
  const [first, second] = [a?.planned?.source?.object, b?.planned?.source?.object];
  return first === second || canonicalJson(first) === canonicalJson(second);
}

/** Everything besides an object's own text that shapes its copies. While this is equal, rendering can be skipped. */
function overrideInputs({ repository, plan }: Outcome): string {
  const overrides = repository.objects
    .map(({ object }) => object)
    .filter((object) => karmadaKindOf(object)?.endsWith('OverridePolicy'));
  const clusters = overrides.length ? plan.clusters.map(({ cluster }) => [cluster.metadata.labels, cluster.spec]) : [];
  return canonicalJson([overrides, clusters, repository.config.kinds]);
}
