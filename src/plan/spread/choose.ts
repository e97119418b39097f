import { sumOf } from '../../lib/collections.ts';
import { FitError } from '../fit-error.ts';
import type { FeasibleCluster } from '../schedule/feasible.ts';
import { plural } from '../words.ts';
import { type Constraint, constraintText, countGroups } from './constraints.ts';
import { SEARCH_BOUND, type SearchResult, search } from './search.ts';
import { Selection } from './selection.ts';

export interface Goal {
  readonly constraints: readonly Constraint[];
  /** The replicas to divide. Absent when every cluster gets a whole copy. */
  readonly replicas?: number;
  capacityOf(cluster: FeasibleCluster): number;
}

export function exceedsMaximum({ constraints }: Goal, clusters: readonly FeasibleCluster[]): boolean {
  return constraints.some((rule) => rule.max < Infinity && countGroups(rule, clusters) > rule.max);
}

/** The best-ranked clusters that pass no maximum, among which all the minimums can be met and the replicas fit. */
export function chooseWithinMaximums(goal: Goal, ranked: readonly FeasibleCluster[]): FeasibleCluster[] | FitError {
  const { constraints, replicas } = goal;
  if (constraints.every(({ by }) => by === 'cluster')) return firstWithRoom(goal, ranked);
  const core = new Selection(constraints, replicas ?? 0, replicas ?? Infinity);
  const options = ranked.map((cluster) => core.optionOf(cluster, goal.capacityOf(cluster)));
  const outcome = search(core, options);
  if (outcome !== 'found') return spreadFailure(goal, ranked, outcome);

  const widened = new Selection(constraints, 0, Infinity);
  const chosen = new Set(core.chosen);
  for (const option of chosen) widened.add(option);
  for (const option of options) if (!chosen.has(option) && widened.admits(option)) widened.add(option);
  return widened.chosen.map(({ cluster }) => cluster);
}

/** Karmada's rule: the first `maxGroups`, swapped from the last rank upward for roomier ones until the replicas fit. */
function firstWithRoom(goal: Goal, ranked: readonly FeasibleCluster[]): FeasibleCluster[] | FitError {
  const { capacityOf, replicas = 0 } = goal;
  const count = Math.min(...goal.constraints.map(({ max }) => max));
  const [chosen, rest] = [ranked.slice(0, count), ranked.slice(count)];
  const fits = () => sumOf(chosen, capacityOf) >= replicas;
  for (let rank = chosen.length - 1; rank >= 0 && !fits(); rank--) {
    const weakest = chosen[rank] as FeasibleCluster;
    const roomiest = rest.reduce((best, other) => (capacityOf(other) > capacityOf(best) ? other : best), weakest);
    if (roomiest === weakest) continue;
    chosen[rank] = roomiest;
    rest[rest.indexOf(roomiest)] = weakest;
  }
  return fits() ? chosen : spreadFailure(goal, ranked, 'impossible');
}

/** Clusters that meet every minimum if each gets a replica, none of which could be left out. */
export function chooseForMinimums(goal: Goal, preferred: readonly FeasibleCluster[]): Set<FeasibleCluster> | FitError {
  const core = new Selection(goal.constraints, 0, goal.replicas ?? Infinity);
  const options = preferred.map((cluster) => core.optionOf(cluster, 0));
  const outcome = search(core, options);
  if (outcome !== 'found') return spreadFailure(goal, preferred, outcome);
  for (const option of core.chosen.toReversed()) {
    core.remove(option);
    if (!core.complete) core.add(option);
  }
  return new Set(core.chosen.map(({ cluster }) => cluster));
}

export function spreadFailure(goal: Goal, clusters: readonly FeasibleCluster[], outcome: SearchResult): FitError {
  return new FitError('Unschedulable', spreadMessage(goal, clusters, outcome));
}

function spreadMessage(
  { constraints, replicas }: Goal,
  clusters: readonly FeasibleCluster[],
  outcome: SearchResult,
): string {
  for (const rule of constraints) {
    const found = countGroups(rule, clusters);
    if (found < rule.min) {
      return `The ${constraintText(rule)} cannot be met: the clusters that can take it make ${plural(found, 'group')}.`;
    }
    if (replicas !== undefined && replicas < rule.min && rule.by !== 'zone') {
      return `The ${constraintText(rule)} cannot be met with ${plural(replicas, 'replica')}.`;
    }
  }
  const all = `the ${constraints.map(constraintText).join(' and the ')}`;
  if (outcome === 'gave up') {
    return `The search for clusters that meet ${all} reached its bound of ${SEARCH_BOUND} steps. A placement may exist: narrow the affinity or ease a constraint.`;
  }
  return `No set of clusters meets ${all}${replicas === undefined ? '' : ` with ${plural(replicas, 'replica')} and room for them`}.`;
}
