import { isKind } from '../api/kinds.ts';
import { SCHEDULER_NAME } from '../api/marks.ts';
import { keyOf } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import { type Live, NO_LIVE_STATE, type Repository } from '../api/repository.ts';
import type { Directive } from '../api/rollout.ts';
import { type FleetState, NO_STATE, type Stored } from '../api/state.ts';
import { DecisionCache, decide } from '../decide/decide.ts';
import { errorsBrought } from '../decide/refusal.ts';
import { beginRollouts } from '../decide/rollouts/begin.ts';
import type { Decision, Removal } from '../decide/types.ts';
import { trustedRoutes } from '../gates/credentials.ts';
import { copyId } from '../gates/types.ts';
import { NONE } from '../lib/collections.ts';
import { withoutFederatedAutoscalers } from '../plan/autoscaling/karmada.ts';
import type { Plugin } from '../plan/plugin.ts';
import { karmadaRolloutProblems } from '../plan/rollouts/karmada-problems.ts';
import { rolloutPoliciesIn, rolloutUnitsOf } from '../plan/rollouts/units.ts';
import { digestOfVersion } from '../plan/rollouts/version.ts';
import { isSelected } from '../plan/rules.ts';
import type { PlannedBinding } from '../plan/types.ts';
import { attributedHolds, attributedProblems, isSeparateIn, rootErrorsOf } from '../report/attribution.ts';
import type { Comparison, LiveOrigin } from '../report/comparison.ts';
import { summaryOf } from '../report/comparison.ts';
import { effectsOf, NO_EFFECTS, newRemovals } from '../report/effects.ts';
import { type DeliveryFacts, estimatedKeys } from '../report/estimates.ts';
import { fixedJobWarnings, orderSteps } from '../report/order.ts';
import { byResource, problemsOf, redactorFor } from '../report/outcome.ts';
import type { Status } from '../report/status-format.ts';
import { asFarAsReadable, encryptedChanges } from './encrypted.ts';
import { admitBySource } from './held-back.ts';
import { autoscalerDiffs, copiesLeaving, decideUnderKarmada, frozenKeys, withScheduled } from './karmada.ts';
import { reportedCopies, withSurge } from './reported.ts';
import { previewRollouts } from './rollouts.ts';
import { settled, storedFrom } from './settled.ts';

/** The delivery is known when the state is from the status branch. */
export interface LiveState extends DeliveryFacts {
  readonly live: Live;
  readonly state?: FleetState;
  /** The commit in force, when the daemon has refused a later one. */
  readonly keptRevision?: string;
  /** What the daemon said of its commits, and of those of each source. */
  readonly status?: Pick<Status, 'revision' | 'sources' | 'problems'>;
  /** Where it is from, such as `berth/status`, and the milliseconds since it last changed. */
  readonly liveOrigin: LiveOrigin;
  /** Says that the status branch is in use, since nobody asked for it. */
  readonly remark?: string;
}

/** Without live state, the base is taken as delivered. */
export interface ComparisonInput extends Partial<LiveState> {
  readonly base: Repository;
  /** What the base would hold after the merge. */
  readonly merged: Repository;
  readonly now: number;
  readonly plugins?: readonly Plugin[];
  /** Ids from the `Berth-Approve` trailers of the commits to be merged. */
  readonly approvals?: ReadonlySet<string>;
  readonly directives?: readonly Directive[];
  /** Files that do not merge cleanly. */
  readonly conflicts?: readonly string[];
}

/** One commit, played through. */
interface Played {
  /** From its manifests to the clusters. */
  readonly delivered: Decision;
  /** What the daemon decides. Under Karmada that is only a part of the way. Otherwise it is the first stretch. */
  readonly daemon: Decision;
  readonly estimated: ReadonlySet<string>;
  /** Under Karmada, the copies that leave by the daemon's decision. */
  readonly leaving?: readonly Removal[];
  /** Under Karmada, the objects that Berth schedules. */
  readonly selected?: readonly PlannedBinding[];
  /** Under Karmada, what rollouts cannot do there. */
  readonly unstageable?: readonly Problem[];
}

/** What merging would do: the daemon's own decisions, first on the base and then on the merge. */
export function compare(given: ComparisonInput): Comparison {
  const readable = asFarAsReadable(given);
  const encrypted = encryptedChanges(readable.base, readable.merged);
  const { conflicts = [] } = readable;
  const approvals = [...(readable.approvals ?? [])];
  const redactor = redactorFor(readable.base, readable.merged);
  const known = startingPoint(readable);
  const base = play(readable.base, [known, known], readable, []);
  // A base with errors never comes into force, so the merge meets whatever runs now.
  const after = (decision: Decision) =>
    isRefused(readable.base) && readable.live ? { ...known, state: settled(decision).state } : settled(decision);
  const stored = after(base.leaving ? base.daemon : base.delivered);
  const start: [Stored, Stored] = [withScheduled(after(base.delivered), stored), stored];
  const playMerge = (repository: Repository) => play(repository, start, readable, approvals);
  const whole = conflicts.length > 0 || isRefused(readable.merged) ? undefined : playMerge(readable.merged);
  const isFaulty = whole && errorsBrought(whole.daemon.problems, base.daemon.problems).length > 0;
  const admitted = isFaulty
    ? admitBySource(readable.base, readable.merged, base.daemon.problems, (one) => playMerge(one).daemon.problems)
    : undefined;
  const input = admitted ? { ...readable, merged: admitted.repository } : readable;
  const played = admitted ? playMerge(admitted.repository) : whole;
  const merged = isFaulty && !admitted ? undefined : played;
  const refused = !merged;

  const staging = merged && stagingOf(input, stored, approvals, merged);

  const idOf = ({ source, file, message }: Problem) => `${source} ${file} ${message}`;
  const old = new Set(
    problemsOf(redactor, input.base.problems, attributedProblems(input.base, problemsIn(base))).map(idOf),
  );
  const problems = problemsOf(
    redactor,
    conflicts.map(conflictProblem),
    input.merged.problems,
    admitted?.faults ?? NONE,
    attributedProblems(input.merged, [
      ...(played ? problemsIn(played) : NONE),
      ...(played ? fixedJobWarnings(base.delivered, played.delivered, input.merged.config) : NONE),
      ...(staging?.problems ?? NONE),
    ]),
  ).map((problem) => ({ ...problem, new: !old.has(idOf(problem)) }));
  const frozen = frozenKeys(base.daemon.changes);
  const stillFrozen = new Set(merged && [...frozenKeys(merged.daemon.changes)].filter((key) => frozen.has(key)));
  const effects = merged
    ? effectsOf(base.delivered, merged.delivered, input.merged, { ...merged, stillFrozen }, redactor)
    : NO_EFFECTS;
  const removals = merged ? removalsOf(merged, base) : [];
  const order = merged ? orderSteps(merged.delivered.plan, effects.manifests, effects.changes) : [];
  const earlierHolds = new Set(base.daemon.holds.map(({ id }) => id));
  const errors = problems.filter(({ severity }) => severity === 'error');
  const charged = errors.filter((error) => error.new || !isSeparateIn(input.merged, error.source));
  const heldBack = (merged ? (input.merged.standings ?? NONE) : NONE)
    .filter(({ state }) => state !== 'current')
    .map(({ name }) => ({ source: name, new: charged.some(({ source }) => source === name) }));
  const holds = staging?.holds ?? merged?.daemon.holds ?? NONE;
  return {
    summary: summaryOf({ ...effects, removals }, charged.length),
    refused,
    ...(heldBack.length > 0 && { heldBack }),
    live: input.liveOrigin,
    removals: removals.toSorted(byResource),
    holds: holds.map((hold) => ({ ...hold, new: !earlierHolds.has(hold.id) })),
    ...effects,
    ...(merged && { changes: withSurge(effects.changes, merged.daemon.changes) }),
    ...(merged?.daemon.templates && {
      manifests: [...effects.manifests, ...autoscalerDiffs(base.daemon, merged.daemon, redactor)],
    }),
    ...(merged && encrypted.length > 0 && { encrypted }),
    ...(order.length > 0 && { order }),
    rollouts: staging?.rollouts ?? [],
    problems,
  };
}

export const isRefused = (repository: Repository): boolean => rootErrorsOf(repository).length > 0;

/** The first decision on a merge that starts rollouts. Its holds are those of their first stages. */
function stagingOf(input: ComparisonInput, delivered: Stored, approvals: string[], { selected }: Played) {
  const { base, merged, directives, mode, now, plugins, state, schedulerName = SCHEDULER_NAME } = input;
  const live = state?.rollouts ?? [];
  if (rolloutPoliciesIn(merged.objects).length + live.length === 0) return undefined;
  const desired = { repository: merged, previous: base, approvals, directives };
  const stored = withEmptiedRollouts(delivered, base, merged);
  // With no copy seen healthy, every rollout stops at its first stage and lists them all.
  const observed = { stored, staysEncrypted: mode === 'git', copies: reportedCopies(stored.bindings) };
  const cache = new DecisionCache(plugins);
  const staged = selected
    ? decideUnderKarmada(desired, stored, selected, { schedulerName, now, cache })
    : decide(desired, observed, now, cache);
  const isUnderWay = staged.rollouts?.some((rollout) => rollout.state !== 'Complete');
  const holds = isUnderWay ? attributedHolds(merged, staged.holds, staged.rollouts) : undefined;
  return { ...previewRollouts({ merged: desired, staged, live, now }), holds };
}

/** A rollout whose objects have all left Git is known only by its record, which the daemon has of the base. */
function withEmptiedRollouts(stored: Stored, base: Repository, merged: Repository): Stored {
  const remaining = rolloutUnitsOf(merged)?.byName;
  const emptied = beginRollouts({ repository: base, previous: base }, stored, stored.bindings, undefined).filter(
    ({ unit }) => !remaining?.has(unit.name),
  );
  if (emptied.length === 0) return stored;
  const versions = emptied.flatMap((one) => [...one.versions.values()]);
  return {
    ...stored,
    state: { ...stored.state, rollouts: emptied.map(({ record }) => record) },
    versions: new Map(versions.map((version) => [digestOfVersion(version), version])),
  };
}

function startingPoint({ live, state = NO_STATE, base }: ComparisonInput): Stored {
  if (live) return storedFrom(live, state);
  const declared = base.objects.flatMap(({ object }) => (isKind(object, 'Cluster') ? [object] : []));
  return storedFrom(NO_LIVE_STATE, { ...state, routes: trustedRoutes(declared, {}) });
}

/** `stored` has what each of the two decisions starts from. */
function play(repository: Repository, stored: [Stored, Stored], input: ComparisonInput, approvals: string[]): Played {
  const { now, plugins, mode, schedulerName = SCHEDULER_NAME, live = NO_LIVE_STATE } = input;
  const [desired, cache] = [{ repository, approvals, skipsStages: true }, new DecisionCache(plugins)];
  const start = {
    stored: stored[0],
    staysEncrypted: mode === 'git',
    isBlind: mode === 'git' && input.observed === false,
  };
  const toMembers = mode === 'karmada' ? { ...desired, repository: withoutFederatedAutoscalers(repository) } : desired;
  const delivered = decide(toMembers, start, now, cache);
  const estimated = estimatedKeys(input, repository, delivered.plan, live);
  if (mode !== 'karmada') {
    const waitsForHealth = input.observed !== false && delivered.changes.removals.length > 0;
    const observed = waitsForHealth && { ...start, copies: reportedCopies(stored[0].bindings) };
    return { delivered, daemon: observed ? decide(desired, observed, now, cache) : delivered, estimated };
  }
  const selected = delivered.plan.bindings.filter(({ key, policy }) => isSelected(policy) && !estimated.has(key));
  const daemon = decideUnderKarmada(desired, stored[1], selected, { schedulerName, now, cache });
  const unstageable = karmadaRolloutProblems(repository);
  return { delivered, daemon, estimated, selected, unstageable, leaving: copiesLeaving(daemon, stored[1]) };
}

/** Under Karmada, the daemon refuses some things that the way from manifests to clusters would allow. */
function problemsIn({ delivered, daemon, unstageable = [] }: Played): Problem[] {
  const known = new Set(delivered.problems.map(({ message }) => message));
  return [
    ...delivered.problems,
    ...unstageable.filter(({ severity }) => severity === 'warning'),
    ...daemon.problems.filter(({ severity, message }) => severity === 'error' && !known.has(message)),
  ];
}

function removalsOf({ delivered, daemon, leaving }: Played, base: Played): Removal[] {
  if (!leaving) return newRemovals(daemon.changes);
  const foreseen = newRemovals(delivered.changes);
  const idOf = ({ cluster, resource }: Removal) => copyId(cluster, keyOf(resource));
  const heldBefore = new Set(base.leaving?.filter(({ held }) => held).map(idOf));
  // The rest is for Karmada's own controllers and scheduler to take away, which no gate of Berth's can hold.
  const scheduled = new Set(daemon.plan.bindings.map(({ key }) => key));
  const others = foreseen.filter(({ resource }) => !scheduled.has(keyOf(resource)));
  const all = new Map(
    [...others.map((removal) => ({ ...removal, held: false })), ...leaving].map((to) => [idOf(to), to]),
  );
  return [...all.values()].filter((removal) => !(removal.held && heldBefore.has(idOf(removal))));
}

export function conflictProblem(file: string): Problem {
  return { severity: 'error', file, message: 'conflicts with the base. Merge or rebase to see what would change.' };
}
