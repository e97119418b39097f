import { NONE, sortedSet } from '../../lib/collections.ts';
import type { Leader } from '../companions/leaders.ts';
import { FitError } from '../fit-error.ts';
import type { ClusterInfo } from '../fleet/cluster-info.ts';
import { followingDeparture } from '../follow.ts';
import { namesOf, sharesOf, sortedTargets } from '../targets.ts';
import type { SchedulingContext } from './context.ts';
import type { SchedulingLimits } from './filters.ts';
import { Offers } from './offers.ts';
import type { ScheduleResult } from './result.ts';
import { type Attempt, schedule, strategyOf } from './schedule.ts';
import type { SchedulingUnit } from './unit.ts';

function clustersOf(leaders: readonly Leader[]): Set<string> {
  const names = new Set<string>();
  for (const { clusters } of leaders) for (const { name } of clusters) names.add(name);
  return names;
}

/**
 * Schedules an object that is there for others, such as a Service. It goes wherever a leader under the same placement
 * is, since that placement has been kept for the pods. Other leaders only sway a choice that its own rules leave open.
 */
export function scheduleCompanion(
  unit: SchedulingUnit,
  context: SchedulingContext,
  limits: SchedulingLimits,
  trace?: Attempt[],
): ScheduleResult {
  const { leaders = NONE } = limits;
  const view = context.view(unit.rules);
  const near = view.chooses ? clustersOf(leaders) : undefined;
  const tied = leaders.filter(({ placementId }) => placementId === unit.rules.placementId);
  if (tied.length === 0 || strategyOf(unit, context.plugins) instanceof FitError) {
    return schedule(unit, context, { ...limits, near }, trace);
  }

  const current = sharesOf(unit.previous);
  const offers = new Offers(unit, context, view, limits, current);
  const mayJoin = (name: string) => {
    const cluster = context.fleet.byName.get(name);
    return !unit.evicting.includes(name) && (!cluster || offers.canHold(cluster));
  };
  const targetOf = (name: string) => context.fleet.byName.get(name)?.target(undefined) ?? { name };
  const follows = leaders.map(({ resource }) => resource);

  if (view.picks || unit.groups) {
    const isOpen = (cluster: ClusterInfo) => {
      const reason = offers.runFilters(cluster);
      return !reason || (reason.keeps && current.has(cluster.name));
    };
    const allowed = tied.length < leaders.length ? view.terms.flatMap(({ tiers }) => tiers.flat()) : NONE;
    const others = clustersOf(leaders);
    const reachable = allowed.filter((cluster) => others.has(cluster.name) && isOpen(cluster));
    const names = sortedSet([...clustersOf(tied), ...namesOf(reachable)]).filter(mayJoin);
    if (names.length > 0) {
      const left = namesOf(unit.previous).filter((name) => !names.includes(name));
      return {
        reason: 'Success',
        message: '',
        clusters: names.map(targetOf),
        departures: left.map((name) => followingDeparture(name, NONE)),
        memory: { affinity: tied[0]?.affinity, rebalanced: unit.requests?.slice() },
        warnings: NONE,
        growth: NONE,
        follows,
        timer: Infinity,
        validUntil: view.taints.reduce((first, { deadline }) => Math.min(first, deadline), Infinity),
      };
    }
  }

  // It does not fail over by itself: that would take it from pods that stay.
  const steady = unit.unhealthy ? { ...unit, unhealthy: undefined } : unit;
  const required = [...clustersOf(tied)];
  if (!view.chooses) {
    const alone = schedule(steady, context, limits, trace);
    const placed = sharesOf(alone.clusters);
    if (required.every((name) => placed.has(name))) return alone;
  }
  // Scheduled as if it were with its leaders already, so that the next plan comes to the same result.
  const joined = required.filter(mayJoin).map(targetOf);
  const previous = sortedTargets([...unit.previous, ...joined]);
  const result = schedule({ ...steady, previous }, context, { ...limits, near }, trace);
  const clusters = sortedTargets([...result.clusters, ...joined]);
  const kept = sharesOf(clusters);
  return { ...result, clusters, departures: result.departures.filter(({ cluster }) => !kept.has(cluster)), follows };
}
