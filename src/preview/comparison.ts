import { hasErrors, type Problem } from '../api/problem.ts';
import { type Live, NO_LIVE_STATE, type Repository } from '../api/repository.ts';
import { computeChanges } from '../changes/changes.ts';
import { sumOf } from '../lib/collections.ts';
import { plan } from '../plan/planner.ts';
import type { Plugin } from '../plan/plugin.ts';
import type { Comparison, LiveOrigin } from '../report/comparison.ts';
import { effectsOf, NO_EFFECTS, type Pass } from '../report/effects.ts';
import { type Delivery, estimatedKeys } from '../report/estimates.ts';
import { gateVerdict, karmadaVerdict } from '../report/gates.ts';
import { byResource, problemsOf, redactorFor, replicasMoved } from '../report/outcome.ts';
import { settled } from './settled.ts';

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

/** What merging would do: the daemon's own passes, first over the base and then over the merge. */
export function compare(input: ComparisonInput): Comparison {
  const { conflicts = [] } = input;
  const redactor = redactorFor(input.base, input.merged);
  const known = input.live ?? NO_LIVE_STATE;
  const base = passOver(input.base, known, { ...input, approvals: undefined });
  // A base with errors never comes into force, so the merge meets whatever runs now.
  const live = hasErrors(input.base.problems) && input.live ? known : settled(base.plan, base.changes);
  const refused = conflicts.length > 0 || hasErrors(input.merged.problems);
  const merged = refused ? undefined : passOver(input.merged, live, input);

  const idOf = ({ file, message }: Problem) => `${file} ${message}`;
  const old = new Set(problemsOf(redactor, input.base.problems, base.plan.problems).map(idOf));
  const problems = problemsOf(
    redactor,
    conflicts.map(conflictProblem),
    input.merged.problems,
    merged?.plan.problems ?? [],
  ).map((problem) => ({ ...problem, new: !old.has(idOf(problem)) }));
  const estimated = merged ? estimatedKeys(input, input.merged, merged.plan, known) : new Set<string>();
  const effects = merged ? effectsOf(base, merged, estimated, redactor) : NO_EFFECTS;
  const { removals, holds } = !merged
    ? { removals: [], holds: [] }
    : input.mode === 'karmada'
      ? karmadaVerdict(base, merged, estimated)
      : gateVerdict(merged.changes);
  const summary = {
    changed: effects.changes.length,
    replicasMoved: sumOf(effects.changes, ({ before, after }) => replicasMoved(before, after)),
    removals: removals.length,
    newlyUnschedulable: effects.unschedulable.filter((entry) => entry.new).length,
    errors: problems.filter((problem) => problem.severity === 'error').length,
  };
  return {
    summary,
    refused,
    live: input.liveOrigin,
    removals: removals.toSorted(byResource),
    holds,
    ...effects,
    problems,
  };
}

function passOver(repository: Repository, live: Live, { now, plugins, approvals }: ComparisonInput): Pass {
  const { config, objects } = repository;
  const input = { plan: plan({ repository, live, now, plugins }), live, config, objects, now, approvals };
  return { ...input, changes: computeChanges(input) };
}

function conflictProblem(file: string): Problem {
  return { severity: 'error', file, message: 'conflicts with the base. Merge or rebase to see what would change.' };
}
