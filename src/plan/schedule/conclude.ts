import { NONE } from '../../lib/collections.ts';
import type { Assignment } from '../assign/call.ts';
import type { ClusterInfo } from '../fleet/cluster-info.ts';
import { someOf } from '../words.ts';
import type { SchedulingContext } from './context.ts';
import { AVOIDED, departureOf, type Failover } from './failover.ts';
import type { ClusterFilter, FilterReason } from './filters.ts';
import { type Offer, reasonAgainst } from './offers.ts';
import { account, type ScheduleResult } from './result.ts';
import type { SchedulingUnit } from './unit.ts';

const UNKNOWN: FilterReason = { filter: 'removed', why: 'is not in the fleet' };
const NO_SHARE: FilterReason = { filter: 'share', why: 'has no share any more' };

interface Found {
  readonly unit: SchedulingUnit;
  readonly context: SchedulingContext;
  readonly offer: Offer;
  readonly shares: Assignment;
  readonly failover: Failover;
  readonly runFilters: ClusterFilter;
}

/** What follows from a placement that works: who leaves and why, what to remember, and when to look again. */
export function conclude(found: Found): Omit<ScheduleResult, 'validUntil'> {
  const { unit, context, offer, shares, failover } = found;
  const { replicas } = unit.item;
  const { taints } = context.view(unit.rules);
  const chosen = offer.candidates.filter(({ name }) => shares.has(name)).map(({ info }) => info);
  const clusters = chosen.map((cluster) => cluster.target(replicas && shares.get(cluster.name)));
  const leaving = new Map<string, FilterReason>();
  for (const { name } of unit.previous) if (!shares.has(name)) leaving.set(name, whyLeft(name, found));
  const { growth, reserved } = account(unit, clusters, context.fleet);
  return {
    reason: 'Success',
    message: '',
    clusters,
    departures: leaving.size > 0 ? [...leaving].map(([name, reason]) => departureOf(unit, name, reason)) : NONE,
    memory: {
      affinity: offer.term.name,
      rebalanced: unit.requests?.slice(),
      failedOver: failover.remember(shares, leaving),
      reserved,
    },
    warnings: warningsOf(found),
    growth,
    timer: chosen.reduce((first, { index }) => Math.min(first, taints[index]?.deadline ?? Infinity), failover.deadline),
  };
}

function whyLeft(name: string, { context, offer, failover, runFilters }: Found): FilterReason {
  const cluster = context.fleet.byName.get(name);
  if (!cluster) return UNKNOWN;
  // The term in use may not cover the cluster, and then the offer does not know what is wrong with it.
  const reasons = [runFilters(cluster), failover.reasonAgainst(name), reasonAgainst(cluster, offer)];
  return reasons.find((reason) => reason && !reason.keeps) ?? NO_SHARE;
}

function warningsOf({ offer, shares, failover, runFilters, context }: Found): readonly string[] {
  if (offer.reasons.size === 0 && failover.failing.length === 0) return NONE;
  const warnings: string[] = [];
  const avoided: string[] = [];
  for (const [name, reason] of offer.reasons) {
    if (reason.blockedBy && shares.has(name))
      warnings.push(`stays on ${name}, which ${reason.why}: ${reason.blockedBy}.`);
    if (reason === AVOIDED && !runFilters(context.fleet.byName.get(name) as ClusterInfo)) avoided.push(name);
  }
  if (avoided.length > 0) warnings.push(`failed over from ${someOf(avoided)}, and stays away until a rebalance.`);
  const stuck = failover.failing.filter((name) => shares.has(name));
  if (stuck.length > 0) warnings.push(`is unhealthy on ${someOf(stuck)}, and has no other cluster to fail over to.`);
  return warnings;
}
