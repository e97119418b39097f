import { descending, sumOf } from '../../lib/collections.ts';
import { type Assignment, assign, type Request } from '../assign/call.ts';
import { byMerit, capacityOf, ceilingOf } from '../assign/shares.ts';
import type { Strategy } from '../assign/strategies.ts';
import { FitError, guarded } from '../fit-error.ts';
import { chooseForMinimums, chooseWithinMaximums, exceedsMaximum, type Goal, spreadFailure } from '../spread/choose.ts';
import { type Constraint, constraintsOf, constraintText, firstBroken } from '../spread/constraints.ts';
import { plural } from '../words.ts';
import type { FeasibleCluster } from './feasible.ts';

export const ONE_CLUSTER = constraintsOf({ spreadConstraints: [{ maxGroups: 1 }] });

export interface Division {
  readonly strategy: Strategy;
  readonly request: Request;
  readonly constraints: readonly Constraint[];
}

/** Selects among candidates, sorted by name, and gives them their shares, so that every spread constraint is met. */
export function divide(division: Division, candidates: readonly FeasibleCluster[]): Assignment | FitError {
  const { strategy, request, constraints } = division;
  const goal: Goal = {
    constraints: strategy.single && constraints.length > 0 ? [...constraints, ...ONE_CLUSTER] : constraints,
    replicas: strategy.whole ? undefined : request.replicas,
    capacityOf: strategy.withinRoom ? capacityOf : ceilingOf,
  };
  const room = sumOf(candidates, goal.capacityOf);
  if (room < (goal.replicas ?? 0)) return tooLittleRoom(division, room);
  if (constraints.length === 0) return assign(strategy, request, candidates);
  if (strategy.selects) return asSelected(division, candidates);

  const pool = candidates.filter((candidate) => goal.capacityOf(candidate) > 0);
  const ranked = exceedsMaximum(goal, pool) ? rank(division, pool) : undefined;
  if (ranked instanceof FitError) return ranked;
  const chosen = ranked ? chooseWithinMaximums(goal, ranked) : pool;
  if (chosen instanceof FitError) return chosen;
  return meetMinimums(division, goal, ranked ? chosen.sort((a, b) => a.info.index - b.info.index) : chosen);
}

function tooLittleRoom({ strategy, request }: Division, room: number): FitError {
  const wanted = plural(request.replicas, 'replica');
  const message = strategy.withinRoom
    ? `Too little room: it needs ${wanted}, and its clusters can hold ${room}.`
    : `It needs ${wanted}, and its clusters hold ${room} and take nothing new.`;
  return new FitError('Unschedulable', message);
}

function brokenBy(shares: Assignment, { constraints }: Division, candidates: readonly FeasibleCluster[]) {
  const working = candidates.filter(({ name }) => shares.has(name));
  return firstBroken(constraints, working);
}

function asSelected(division: Division, candidates: readonly FeasibleCluster[]): Assignment | FitError {
  const shares = assign(division.strategy, division.request, candidates);
  const broken = !(shares instanceof FitError) && brokenBy(shares, division, candidates);
  return broken ? new FitError('Unschedulable', `The stated counts break the ${constraintText(broken)}.`) : shares;
}

function rank({ strategy, request }: Division, pool: readonly FeasibleCluster[]): FeasibleCluster[] | FitError {
  return guarded(`The assigner ${strategy.name}`, () =>
    pool
      .map((cluster) => ({ cluster, preference: strategy.preference?.(cluster, request.options) ?? 0 }))
      .sort(
        (a, b) =>
          Number(b.cluster.near) - Number(a.cluster.near) ||
          Number(b.cluster.present) - Number(a.cluster.present) ||
          a.cluster.tier - b.cluster.tier ||
          descending(a.preference, b.preference) ||
          byMerit(a.cluster, b.cluster),
      )
      .map(({ cluster }) => cluster),
  );
}

/** The strategy's own answer stands if it is spread enough. Otherwise it is asked again, with minimums. */
function meetMinimums(division: Division, goal: Goal, allowed: readonly FeasibleCluster[]): Assignment | FitError {
  const { strategy, request, constraints } = division;
  if (firstBroken(constraints, allowed)) return spreadFailure(goal, allowed, 'impossible');
  const free = assign(strategy, request, allowed);
  if (free instanceof FitError || !brokenBy(free, division, allowed)) return free;

  const ranked = rank(division, allowed);
  if (ranked instanceof FitError) return ranked;
  const shareOf = ({ name }: FeasibleCluster) => free.get(name) ?? 0;
  const core = chooseForMinimums(
    goal,
    ranked.sort((a, b) => shareOf(b) - shareOf(a) || Number(b.present) - Number(a.present) || b.weight - a.weight),
  );
  if (core instanceof FitError) return core;
  const withMinimums = allowed.map((cluster) => (core.has(cluster) ? { ...cluster, minimum: 1 } : cluster));
  const shares = assign(strategy, request, withMinimums);
  const broken = !(shares instanceof FitError) && brokenBy(shares, division, allowed);
  if (!broken) return shares;
  const message = `The assigner ${strategy.name} failed: its shares break the ${constraintText(broken)}.`;
  return new FitError('SchedulerError', message);
}
