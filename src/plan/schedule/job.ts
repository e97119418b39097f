import type { Target } from '../../api/binding.ts';
import { defined, findNamed, NONE, sumOf } from '../../lib/collections.ts';
import { standardStrategy } from '../assign/strategies.ts';
import { FitError } from '../fit-error.ts';
import { sharesOf, sortedTargets } from '../targets.ts';
import { someOf } from '../words.ts';
import type { SchedulingContext } from './context.ts';
import { departureOf, Failover } from './failover.ts';
import { filtersFor, REMOVED, type SchedulingLimits } from './filters.ts';
import { currentNames, dealt, divisionOf, type JobDivision, parallelismOf, wasDivided } from './job-division.ts';
import { account, refused, type ScheduleResult } from './result.ts';
import { type Attempt, schedule, strategyOf } from './schedule.ts';
import type { SchedulingUnit } from './unit.ts';

const TOO_FEW = 'it has too few completions to give each cluster one';
const RENAME = 'Give it a new name to run it anew.';

/**
 * A Job is placed once. Its completions cannot be edited, and Berth cannot always see that it has finished, so any
 * later move could run finished work again. Only a Job that is copied to every cluster that matches follows the fleet.
 */
export function scheduleJob(
  unit: SchedulingUnit,
  context: SchedulingContext,
  limits: SchedulingLimits,
  trace?: Attempt[],
): ScheduleResult {
  const { rules, previous, memory } = unit;
  const strategy = strategyOf(unit, context.plugins);
  const divides = !(strategy instanceof FitError ? standardStrategy(rules.placement) : strategy).whole;
  const { terms, constraints } = context.view(rules);
  const chooses = terms.length > 1 || constraints.some(({ max }) => max < Infinity) || unit.groups !== undefined;
  // A Job that runs again when it changes is placed again then, since nothing of it has run yet.
  if (memory.job?.version && unit.job?.version && memory.job.version !== unit.job.version) {
    return divides || chooses
      ? firstPlacement(unit, context, limits, divides, trace)
      : schedule(unit, context, limits, trace);
  }
  const divided = previous.length > 0 && wasDivided(unit, divides);
  const recorded = memory.job && currentNames(memory.job, previous) && memory.job;
  if (!recorded && !divides && !chooses && !divided) return schedule(unit, context, limits, trace);
  const division = recorded ?? (previous.length > 0 ? divisionOf(unit, previous, !divided) : undefined);
  if (!division) return firstPlacement(unit, context, limits, divides, trace);
  if (strategy instanceof FitError) return withDivision(unit, refused(unit, strategy), division);

  // A Job that is unhealthy on its only cluster has finished nowhere, so a declared failover may take it.
  const failover = new Failover(unit, context, sharesOf(previous));
  const isEvicted = unit.earlier?.gracefulEvictionTasks?.some(({ reason }) => reason === 'ApplicationFailure');
  const hasFailed = failover.failing.length > 0 || (previous.length === 0 && !unit.item.source && isEvicted);
  if (division.shares.length === 1 && hasFailed) {
    const moved = firstPlacement(unit, context, limits, divides, trace);
    if (moved.reason === 'Success' && !moved.clusters.some(({ name }) => findNamed(previous, name))) return moved;
  }
  return withDivision(unit, stay(unit, context, division, failover.deadline), division);
}

function firstPlacement(
  unit: SchedulingUnit,
  context: SchedulingContext,
  limits: SchedulingLimits,
  divides: boolean,
  trace?: Attempt[],
): ScheduleResult {
  const free = schedule(unit, context, limits, trace);
  if (free.reason !== 'Success' || free.clusters.length === 0) return free;
  const division = divisionOf(unit, free.clusters, !divides);
  const { completions, indivisible } = unit.job ?? {};
  const leavesOneIdle = completions !== undefined && dealt(unit.item.key, division, completions).includes(0);
  const undivided = divides && free.clusters.length > 1 && (indivisible ?? (leavesOneIdle && TOO_FEW));
  if (!undivided) return withDivision(unit, free, division);

  trace?.splice(0);
  const single = schedule(unit, context, { ...limits, oneCluster: true }, trace);
  if (single.reason === 'Success') {
    return withDivision(unit, single, { ...divisionOf(unit, single.clusters, false), undivided });
  }
  return { ...single, message: `It is not divided, because ${undivided}. ${single.message}` };
}

function withDivision(unit: SchedulingUnit, result: ScheduleResult, division: JobDivision): ScheduleResult {
  const { completions: total, indivisible } = unit.job ?? {};
  const warnings = [...result.warnings];
  if (division.undivided) warnings.push(`is not divided, because ${division.undivided}. It goes whole to one cluster.`);
  else if (indivisible && !division.whole && division.shares.length > 1) {
    warnings.push(`stays divided as it was delivered, though ${indivisible}.`);
  }
  const names = currentNames(division, result.clusters) ?? NONE;
  const parts = total === undefined || division.whole ? undefined : dealt(unit.item.key, division, total);
  const completions = parts && new Map(names.map((name, index) => [name, parts[index] as number]));
  return {
    ...result,
    warnings,
    completions,
    memory: { ...result.memory, job: defined({ ...division, version: unit.job?.version }) },
  };
}

function stay(unit: SchedulingUnit, context: SchedulingContext, division: JobDivision, timer: number): ScheduleResult {
  const { fleet } = context;
  const { item, previous, earlier } = unit;
  const names = currentNames(division, previous) ?? NONE;
  const parallelism = parallelismOf(unit, division);
  const { bound } = unit.rules;
  const whyGone = (name: string) =>
    fleet.byName.get(name)?.removed !== false
      ? REMOVED
      : bound?.has(name) === false
        ? bound.reasonAgainst(name)
        : undefined;
  const isInFleet = (name: string) => !whyGone(name);
  // A removal that was taken back before it was carried out has left its copy in place.
  const lingers = (name: string) => earlier?.gracefulEvictionTasks?.some(({ fromCluster }) => fromCluster === name);
  // Karmada would deal the completions of a share that is dropped to the others.
  const keepsAll = division.byKarmada && !division.whole && previous.length > 1;
  const stays = (name: string) =>
    findNamed(previous, name) ? keepsAll || isInFleet(name) : item.source && isInFleet(name) && lingers(name);
  const shares = names.map((name, index) => ({
    name,
    replicas: parallelism?.[index] ?? findNamed(previous, name)?.replicas ?? 0,
  }));
  const clusters = sortedTargets(shares.filter(({ name }) => stays(name)));
  const gone = names.filter((name) => !stays(name));

  const view = context.view(unit.rules);
  const warnings = [...unwanted(unit, context, clusters)];
  if (gone.length > 0) warnings.push(`has left ${someOf(gone)}, and that part is not run again elsewhere. ${RENAME}`);
  const total = sumOf(shares, ({ replicas }) => replicas);
  if (!parallelism) {
    warnings.push(`keeps a parallelism of ${total}, since Karmada would change each cluster's completions with it.`);
  } else if (!division.whole && total !== item.replicas) {
    warnings.push(`has a parallelism of ${total}, since each of its clusters needs one pod to finish its completions.`);
  }
  const { growth, reserved } = account(unit, clusters, fleet);
  return {
    reason: 'Success',
    message: '',
    clusters,
    departures: gone
      .filter((name) => findNamed(previous, name))
      .map((name) => departureOf(unit, name, whyGone(name) ?? REMOVED)),
    memory: { ...unit.memory, own: undefined, rebalanced: unit.requests?.slice(), reserved },
    warnings,
    growth,
    fixed: true,
    timer,
    validUntil: view.taints.reduce((first, { deadline }) => Math.min(first, deadline), timer),
  };
}

/** The clusters that it would leave if it were not a Job. */
function* unwanted(unit: SchedulingUnit, context: SchedulingContext, clusters: readonly Target[]): Generator<string> {
  const view = context.view(unit.rules);
  const runFilters = filtersFor(unit, view, {}, sharesOf(clusters));
  for (const { name } of clusters) {
    const cluster = context.fleet.byName.get(name);
    const reason = cluster ? runFilters(cluster) : REMOVED;
    const matches = view.terms.some(({ tiers }) => tiers.some((tier) => findNamed(tier, name)));
    const why = reason && !reason.keeps ? reason.why : !matches && 'no longer matches its policy';
    if (why) yield `stays on ${name}, which ${why}: a Job is not moved once it is delivered. ${RENAME}`;
  }
}
