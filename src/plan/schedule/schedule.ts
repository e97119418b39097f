import { groupBy } from '../../lib/collections.ts';
import type { Assignment } from '../assign/call.ts';
import { DUPLICATED, namedStrategy, type Strategy, standardStrategy } from '../assign/strategies.ts';
import type { Plugin } from '../plugin.ts';
import { Refusal } from '../refusal.ts';
import { sharesOf } from '../targets.ts';
import { someOf } from '../words.ts';
import { conclude } from './conclude.ts';
import { type Decision, refused } from './decision.ts';
import { divide } from './divide.ts';
import { Failover } from './failover.ts';
import type { Limits } from './filters.ts';
import type { Job } from './job.ts';
import { barOn, type Offer, Offers, unmeasuredIn } from './offers.ts';
import type { Survey, Term, View } from './survey.ts';

/** One try at placing a job. */
export interface Attempt {
  readonly offer: Offer;
  readonly outcome: Assignment | Refusal;
}

export function strategyOf({ item, rules, waiting }: Job, plugins: readonly Plugin[]): Strategy | Refusal {
  const fault = item.fault ?? rules.fault;
  if (fault) return new Refusal('SchedulerError', fault);
  if (waiting) return new Refusal('Unschedulable', waiting);
  if (item.replicas === undefined) return DUPLICATED;
  return rules.assigner ? namedStrategy(rules.assigner, plugins) : standardStrategy(rules.placement);
}

/** Filters, scores, selects and assigns, under each affinity term until one works. `trace` collects every try. */
export function schedule(job: Job, survey: Survey, limits: Limits, trace?: Attempt[]): Decision {
  const strategy = strategyOf(job, survey.plugins);
  if (strategy instanceof Refusal) return refused(job, strategy, !standardStrategy(job.rules.placement).whole);
  const view = survey.view(job.rules);
  const holds = sharesOf(job.held);
  const offers = new Offers(job, survey, view, limits, holds);
  const failover = new Failover(job, survey, holds);
  const validUntil = view.taints.reduce((first, { deadline }) => Math.min(first, deadline), failover.deadline);
  const refuse = (refusal: Refusal) => ({ ...refused(job, refusal, !strategy.whole, validUntil), timer: validUntil });

  const refusals = new Map<Term, Refusal>();
  for (const round of failover.rounds()) {
    for (const term of termsInOrder(job, view)) {
      for (const shunned of round) {
        const offer = offers.under(term, strategy, shunned);
        if (offer instanceof Refusal) return refuse(offer);
        const outcome = offer.candidates.length > 0 ? share(job, strategy, view, offer) : nothingFits(survey, offer);
        trace?.push({ offer, outcome });
        if (!(outcome instanceof Refusal)) {
          const found = { job, survey, offer, shares: outcome, failover, screen: offers.screen };
          return {
            ...conclude(found),
            divided: !strategy.whole,
            validUntil,
            unmeasured: unmeasuredIn(offer, strategy),
          };
        }
        // A fault in a plugin is no reason to move work to the next term.
        if (outcome.reason === 'SchedulerError') return refuse(outcome);
        refusals.set(term, outcome);
      }
    }
  }
  return refuse(summarize(view.terms, refusals));
}

/** The term in use comes first, so that work stays while its group works. */
function termsInOrder({ fresh, memory, observedAffinity, earlier, held }: Job, { terms }: View): readonly Term[] {
  if (terms.length === 1 || fresh || held.length === 0) return terms;
  const name = memory.affinity ?? observedAffinity;
  const coversHeld = ({ tiers }: Term) =>
    held.every((target) => tiers.some((sites) => sites.some((site) => site.name === target.name)));
  const inUse = terms.find(name === undefined && !earlier?.placement ? coversHeld : (term) => term.name === name);
  return inUse ? [inUse, ...terms.filter((term) => term !== inUse)] : terms;
}

function share(job: Job, strategy: Strategy, { constraints }: View, { candidates }: Offer): Assignment | Refusal {
  const { resource, source, replicas } = job.item;
  const request = {
    resource,
    object: source?.object,
    replicas: replicas || 1,
    options: job.rules.options,
    fresh: job.fresh,
  };
  if (replicas) {
    // A closed cluster at zero can run nothing, and so counts towards no constraint.
    const usable = candidates.filter(({ closed, current }) => !closed || current > 0);
    if (usable.length === 0) return new Refusal('Unschedulable', 'Its clusters take nothing new.');
    return divide({ strategy, request, constraints }, usable);
  }
  if (replicas === 0) {
    const staying = candidates.filter(({ holds }) => holds);
    const neverPlaced = job.held.length === 0 && !strategy.whole;
    if (staying.length > 0 || neverPlaced) return new Map(staying.map(({ name }) => [name, 0]));
  }
  // With nothing to divide, each selected cluster gets the object whole.
  const whole = candidates.map((candidate) => (candidate.closed ? { ...candidate, current: 1 } : candidate));
  return divide({ strategy: DUPLICATED, request, constraints }, whole);
}

function nothingFits({ fleet: { sites } }: Survey, offer: Offer): Refusal {
  if (sites.length === 0) return new Refusal('NoClusterFit', 'There are no clusters.');
  const reasons = [...groupBy(sites, (site) => barOn(site, offer)?.why)].map(([why, barred]) => {
    const names = barred.map(({ name }) => name);
    return names.length === 1 ? `${names[0]} ${why}` : `each of ${someOf(names, 3)} ${why}`;
  });
  return new Refusal('NoClusterFit', `No cluster fits: ${reasons.slice(0, 6).join('; ')}.`);
}

function summarize(terms: readonly Term[], refusals: ReadonlyMap<Term, Refusal>): Refusal {
  const all = terms.map((term) => ({ name: term.name, ...(refusals.get(term) as Refusal) }));
  return new Refusal(
    all.every(({ reason }) => reason === 'NoClusterFit') ? 'NoClusterFit' : 'Unschedulable',
    all.map(({ name, message }) => (name === undefined ? message : `Affinity ${name}: ${message}`)).join(' '),
  );
}
