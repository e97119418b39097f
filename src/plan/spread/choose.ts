import { sumOf } from '../../lib/collections.ts';
import { Refusal } from '../refusal.ts';
import type { Candidate } from '../schedule/candidate.ts';
import { plural } from '../words.ts';
import { type Constraint, constraintText, countGroups } from './constraints.ts';
import { SEARCH_BOUND, search, type Verdict } from './search.ts';
import { Selection } from './selection.ts';

export interface Goal {
  readonly constraints: readonly Constraint[];
  /** The replicas to divide. Absent when every cluster gets a whole copy. */
  readonly replicas?: number;
  capacityOf(cluster: Candidate): number;
}

export function exceedsMaximum({ constraints }: Goal, clusters: readonly Candidate[]): boolean {
  return constraints.some((rule) => rule.max < Infinity && countGroups(rule, clusters) > rule.max);
}

/** The best-ranked clusters that pass no maximum, among which all the minimums can be met and the replicas fit. */
export function chooseWithinMaximums(goal: Goal, ranked: readonly Candidate[]): Candidate[] | Refusal {
  const { constraints, replicas } = goal;
  if (constraints.every(({ by }) => by === 'cluster')) return firstWithRoom(goal, ranked);
  const core = new Selection(constraints, replicas ?? 0, replicas ?? Infinity);
  const options = ranked.map((cluster) => core.optionOf(cluster, goal.capacityOf(cluster)));
  const verdict = search(core, options);
  if (verdict !== 'found') return spreadRefusal(goal, ranked, verdict);

  const widened = new Selection(constraints, 0, Infinity);
  const chosen = new Set(core.chosen);
  for (const option of chosen) widened.add(option);
  for (const option of options) if (!chosen.has(option) && widened.admits(option)) widened.add(option);
  return widened.chosen.map(({ cluster }) => cluster);
}

/** Karmada's rule: the first `maxGroups`, swapped from the last rank upward for roomier ones until the replicas fit. */
function firstWithRoom(goal: Goal, ranked: readonly Candidate[]): Candidate[] | Refusal {
  const { capacityOf, replicas = 0 } = goal;
  const count = Math.min(...goal.constraints.map(({ max }) => max));
  const [chosen, rest] = [ranked.slice(0, count), ranked.slice(count)];
  const fits = () => sumOf(chosen, capacityOf) >= replicas;
  for (let rank = chosen.length - 1; rank >= 0 && !fits(); rank--) {
    const weakest = chosen[rank] as Candidate;
    const roomiest = rest.reduce((best, other) => (capacityOf(other) > capacityOf(best) ? other : best), weakest);
    if (roomiest === weakest) continue;
    chosen[rank] = roomiest;
    rest[rest.indexOf(roomiest)] = weakest;
  }
  return fits() ? chosen : spreadRefusal(goal, ranked, 'impossible');
}

/** Clusters that meet every minimum if each gets a replica, none of which could be left out. */
export function chooseForMinimums(goal: Goal, preferred: readonly Candidate[]): Set<Candidate> | Refusal {
  const core = new Selection(goal.constraints, 0, goal.replicas ?? Infinity);
  const options = preferred.map((cluster) => core.optionOf(cluster, 0));
  const verdict = search(core, options);
  if (verdict !== 'found') return spreadRefusal(goal, preferred, verdict);
  for (const option of core.chosen.toReversed()) {
    core.remove(option);
    if (!core.complete) core.add(option);
  }
  return new Set(core.chosen.map(({ cluster }) => cluster));
}

export function spreadRefusal(goal: Goal, clusters: readonly Candidate[], verdict: Verdict): Refusal {
  return new Refusal('Unschedulable', spreadMessage(goal, clusters, verdict));
}

function spreadMessage({ constraints, replicas }: Goal, clusters: readonly Candidate[], verdict: Verdict): string {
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
  if (verdict === 'gave up') {
    return `The search for clusters that meet ${all} reached its bound of ${SEARCH_BOUND} steps. A placement may exist: narrow the affinity or ease a constraint.`;
  }
  return `No set of clusters meets ${all}${replicas === undefined ? '' : ` with ${plural(replicas, 'replica')} and room for them`}.`;
}
