import { NONE } from '../../lib/collections.ts';
import type { Assignment } from '../assign/call.ts';
import type { Site } from '../fleet/site.ts';
import { someOf } from '../words.ts';
import { account, type Decision } from './decision.ts';
import { AVOIDED, departureOf, type Failover } from './failover.ts';
import type { Bar, Screen } from './filters.ts';
import type { Job } from './job.ts';
import { barOn, type Offer } from './offers.ts';
import type { Survey } from './survey.ts';

const UNKNOWN: Bar = { filter: 'removed', why: 'is not in the fleet' };
const NO_SHARE: Bar = { filter: 'share', why: 'has no share any more' };

interface Found {
  readonly job: Job;
  readonly survey: Survey;
  readonly offer: Offer;
  readonly shares: Assignment;
  readonly failover: Failover;
  readonly screen: Screen;
}

/** What follows from a placement that works: who leaves and why, what to remember, and when to look again. */
export function conclude(found: Found): Omit<Decision, 'divided' | 'validUntil'> {
  const { job, survey, offer, shares, failover } = found;
  const { replicas } = job.item;
  const { taints } = survey.view(job.rules);
  const sites = offer.candidates.filter(({ name }) => shares.has(name)).map(({ site }) => site);
  const clusters = sites.map((site) => site.target(replicas && shares.get(site.name)));
  const leaving = new Map<string, Bar>();
  for (const { name } of job.held) if (!shares.has(name)) leaving.set(name, whyLeft(name, found));
  const { growth, reserved } = account(job, clusters, survey.fleet);
  return {
    reason: 'Success',
    message: '',
    clusters,
    departures: leaving.size > 0 ? [...leaving].map(([name, bar]) => departureOf(job, name, bar)) : NONE,
    memory: {
      affinity: offer.term.name,
      rebalanced: job.requests?.slice(),
      failedOver: failover.remember(shares, leaving),
      reserved,
    },
    warnings: warningsOf(found),
    growth,
    timer: sites.reduce((first, { index }) => Math.min(first, taints[index]?.deadline ?? Infinity), failover.deadline),
  };
}

function whyLeft(name: string, { survey, offer, failover, screen }: Found): Bar {
  const site = survey.fleet.byName.get(name);
  if (!site) return UNKNOWN;
  // The term in use may not cover the cluster, and then the offer does not know what is wrong with it.
  const bars = [screen(site), failover.barOn(name), barOn(site, offer)];
  return bars.find((bar) => bar && !bar.keeps) ?? NO_SHARE;
}

function warningsOf({ offer, shares, failover, screen, survey }: Found): readonly string[] {
  if (offer.bars.size === 0 && failover.failing.length === 0) return NONE;
  const warnings: string[] = [];
  const avoided: string[] = [];
  for (const [name, bar] of offer.bars) {
    if (bar.heldBack && shares.has(name)) warnings.push(`stays on ${name}, which ${bar.why}: ${bar.heldBack}.`);
    if (bar === AVOIDED && !screen(survey.fleet.byName.get(name) as Site)) avoided.push(name);
  }
  if (avoided.length > 0) warnings.push(`failed over from ${someOf(avoided)}, and stays away until a rebalance.`);
  const stuck = failover.failing.filter((name) => shares.has(name));
  if (stuck.length > 0) warnings.push(`is unhealthy on ${someOf(stuck)}, and has no other cluster to fail over to.`);
  return warnings;
}
