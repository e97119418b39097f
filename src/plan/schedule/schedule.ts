import { groupBy, sumOf } from '../../lib/collections.ts';
import type { Assignment } from '../assign/call.ts';
import { DUPLICATED, namedStrategy, type Strategy, standardStrategy } from '../assign/strategies.ts';
import { FitError } from '../fit-error.ts';
import type { Plugin } from '../plugin.ts';
import type { Constraint } from '../spread/constraints.ts';
import { sharesOf } from '../targets.ts';
import { someOf } from '../words.ts';
import { conclude } from './conclude.ts';
import type { AffinityTerm, PlacementView, SchedulingContext } from './context.ts';
import { divide, ONE_CLUSTER } from './divide.ts';
import { Failover } from './failover.ts';
import type { SchedulingLimits } from './filters.ts';
import { type Offer, Offers, reasonAgainst, unmeasuredIn } from './offers.ts';
import { refused, type ScheduleResult } from './result.ts';
import type { SchedulingUnit } from './unit.ts';

/** One try at placing a unit. */
export interface Attempt {
  readonly offer: Offer;
  readonly outcome: Assignment | FitError;
}

export function strategyOf({ item, rules, waiting }: SchedulingUnit, plugins: readonly Plugin[]): Strategy | FitError {
  const fault = item.fault ?? rules.fault;
  if (fault) return new FitError('SchedulerError', fault);
  if (waiting) return new FitError('Unschedulable', waiting);
  if (item.replicas === undefined) return DUPLICATED;
  return rules.assigner ? namedStrategy(rules.assigner, plugins) : standardStrategy(rules.placement);
}

/** Filters, scores, selects and assigns, under each affinity term until one works. `trace` collects every try. */
export function schedule(
  unit: SchedulingUnit,
  context: SchedulingContext,
  limits: SchedulingLimits,
  trace?: Attempt[],
): ScheduleResult {
  const strategy = strategyOf(unit, context.plugins);
  if (strategy instanceof FitError) return refused(unit, strategy);
  const view = context.view(unit.rules);
  const current = sharesOf(unit.previous);
  const offers = new Offers(unit, context, view, limits, current);
  const failover = new Failover(unit, context, current);
  const validUntil = view.taints.reduce((first, { deadline }) => Math.min(first, deadline), failover.deadline);
  const refuse = (failure: FitError) => ({ ...refused(unit, failure, validUntil), timer: validUntil });

  const terms = nearestFirst(termsInOrder(unit, view), limits.near);
  const constraints = limits.oneCluster ? ONE_CLUSTER : view.constraints;
  const assigner = limits.oneCluster ? heaviestFirst(strategy) : strategy;
  const failures = new Map<AffinityTerm, FitError>();
  for (const round of failover.rounds()) {
    for (const term of terms) {
      for (const excluded of round) {
        const offer = offers.under(term, strategy, excluded);
        if (offer instanceof FitError) return refuse(offer);
        const outcome =
          offer.candidates.length > 0 ? share(unit, assigner, constraints, offer) : nothingFits(context, offer);
        trace?.push({ offer, outcome });
        if (!(outcome instanceof FitError)) {
          const found = { unit, context, offer, shares: outcome, failover, runFilters: offers.runFilters };
          return { validUntil, unmeasured: unmeasuredIn(offer, strategy), ...conclude(found) };
        }
        // A fault in a plugin is no reason to move work to the next term.
        if (outcome.reason === 'SchedulerError') return refuse(outcome);
        failures.set(term, outcome);
      }
    }
  }
  return refuse(summarize(view.terms, failures));
}

/** The term in use comes first, so that work stays while its group works. */
function termsInOrder(
  { fresh, memory, observedAffinity, earlier, previous }: SchedulingUnit,
  { terms }: PlacementView,
): readonly AffinityTerm[] {
  if (terms.length === 1 || fresh || previous.length === 0) return terms;
  const name = memory.affinity ?? observedAffinity;
  const coversPrevious = ({ tiers }: AffinityTerm) =>
    previous.every((target) => tiers.some((clusters) => clusters.some((cluster) => cluster.name === target.name)));
  const inUse = terms.find(name === undefined && !earlier?.placement ? coversPrevious : (term) => term.name === name);
  return inUse ? [inUse, ...terms.filter((term) => term !== inUse)] : terms;
}

function nearestFirst(terms: readonly AffinityTerm[], near: SchedulingLimits['near']): readonly AffinityTerm[] {
  if (!near || terms.length === 1) return terms;
  const covered = ({ tiers }: AffinityTerm) => sumOf(tiers.flat(), ({ name }) => Number(near.has(name)));
  return terms.toSorted((a, b) => covered(b) - covered(a));
}

/** Where only one cluster can have the work, static weights say which. */
function heaviestFirst(strategy: Strategy): Strategy {
  return { preference: ({ weight }) => weight, ...strategy };
}

function share(
  unit: SchedulingUnit,
  strategy: Strategy,
  constraints: readonly Constraint[],
  { candidates }: Offer,
): Assignment | FitError {
  const { resource, source, replicas } = unit.item;
  const request = {
    resource,
    object: source?.object,
    replicas: replicas || 1,
    options: unit.rules.options,
    fresh: unit.fresh,
  };
  if (replicas) {
    // A closed cluster at zero can run nothing, and so counts towards no constraint.
    const usable = candidates.filter(({ closed, current }) => !closed || current > 0);
    if (usable.length === 0) return new FitError('Unschedulable', 'Its clusters take nothing new.');
    return divide({ strategy, request, constraints }, usable);
  }
  if (replicas === 0) {
    const staying = candidates.filter(({ present }) => present);
    const neverPlaced = unit.previous.length === 0 && !strategy.whole;
    if (staying.length > 0 || neverPlaced) return new Map(staying.map(({ name }) => [name, 0]));
  }
  // With nothing to divide, each selected cluster gets the object whole.
  const whole = candidates.map((candidate) => (candidate.closed ? { ...candidate, current: 1 } : candidate));
  return divide({ strategy: DUPLICATED, request, constraints }, whole);
}

function nothingFits({ fleet: { clusters } }: SchedulingContext, offer: Offer): FitError {
  if (clusters.length === 0) return new FitError('NoClusterFit', 'There are no clusters.');
  const reasons = [...groupBy(clusters, (cluster) => reasonAgainst(cluster, offer)?.why)].map(([why, filtered]) => {
    const names = filtered.map(({ name }) => name);
    return names.length === 1 ? `${names[0]} ${why}` : `each of ${someOf(names, 3)} ${why}`;
  });
  return new FitError('NoClusterFit', `No cluster fits: ${reasons.slice(0, 6).join('; ')}.`);
}

function summarize(terms: readonly AffinityTerm[], failures: ReadonlyMap<AffinityTerm, FitError>): FitError {
  const all = terms.map((term) => ({ name: term.name, ...(failures.get(term) as FitError) }));
  return new FitError(
    all.every(({ reason }) => reason === 'NoClusterFit') ? 'NoClusterFit' : 'Unschedulable',
    all.map(({ name, message }) => (name === undefined ? message : `Affinity ${name}: ${message}`)).join(' '),
  );
}
