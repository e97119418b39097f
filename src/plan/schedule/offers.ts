import { affinityMiss } from '../../api/selectors.ts';
import { findNamed, groupBy, NONE } from '../../lib/collections.ts';
import { hasKnownRoom, unmeasuredAmong } from '../assign/shares.ts';
import { STATIC_WEIGHT, type Strategy } from '../assign/strategies.ts';
import type { Site } from '../fleet/site.ts';
import { hashText, tieOf } from '../hash.ts';
import type { ClusterInput, Plugin } from '../plugin.ts';
import { guarded, Refusal } from '../refusal.ts';
import type { Candidate } from './candidate.ts';
import type { Shunned } from './failover.ts';
import { type Bar, type Limits, type Screen, screenFor } from './filters.ts';
import type { Job } from './job.ts';
import type { Survey, Term, View } from './survey.ts';

const UNWEIGHTED: Bar = { filter: 'staticWeightList', why: 'matches no rule of staticWeightList' };

/** The clusters under one affinity term. */
export interface Offer {
  readonly term: Term;
  /** Sorted by name. */
  readonly candidates: readonly Candidate[];
  /** Those of the term's clusters that were rejected, or that take nothing new. */
  readonly bars: ReadonlyMap<string, Bar>;
}

/** Filters and scores the fleet for one object. */
export class Offers {
  readonly screen: Screen;
  readonly #rooms: Float64Array;
  readonly #hash: number;

  constructor(
    private readonly job: Job,
    private readonly survey: Survey,
    private readonly view: View,
    private readonly limits: Limits,
    private readonly holds: ReadonlyMap<string, number>,
  ) {
    this.screen = screenFor(job, view, limits, holds);
    this.#rooms = survey.rooms(job.item.demand);
    this.#hash = hashText(job.item.key);
  }

  under(term: Term, strategy: Strategy, shunned: Shunned): Offer | Refusal {
    const bars = new Map<string, Bar>();
    let candidates: Candidate[] = [];
    for (const [tier, sites] of (strategy.weighsRoom ? term.tiers : term.tiers.slice(0, 1)).entries()) {
      for (const site of sites) {
        const screened = this.screen(site);
        const bar = screened && !screened.keeps ? screened : (shunned.get(site.name) ?? screened);
        if (bar) bars.set(site.name, bar);
        if (bar && !(bar.keeps && this.holds.has(site.name))) continue;
        const candidate = this.#consultPlugins(this.#candidate(site, tier, bar !== undefined));
        if (candidate instanceof Refusal) return candidate;
        if ('site' in candidate) candidates.push(candidate);
        else bars.set(site.name, candidate);
      }
    }
    if (term.tiers.length > 1) candidates.sort((a, b) => a.site.index - b.site.index);
    if (this.view.weights && candidates.every(({ weight }) => weight === 0)) {
      candidates = candidates.map((candidate) => ({ ...candidate, weight: 1 }));
    } else if (this.view.weights && strategy === STATIC_WEIGHT) {
      for (const { name, weight } of candidates) if (weight === 0) bars.set(name, UNWEIGHTED);
      candidates = candidates.filter(({ weight }) => weight > 0);
    }
    return { term, candidates, bars };
  }

  #candidate(site: Site, tier: number, closed: boolean): Candidate {
    const { name, provider, region, zones, labels } = site.facts;
    const held = this.holds.get(name);
    const current = held ?? 0;
    const free = this.#rooms[site.index] as number;
    const snapshotRoom = closed ? 0 : site.declaredCapacity ? Math.max(0, free - current) : free;
    return {
      name,
      provider,
      region,
      zones,
      labels,
      room: Math.min(snapshotRoom, this.limits.rooms?.[site.index] ?? Infinity),
      current,
      snapshotRoom,
      closed,
      minimum: 0,
      weight: this.view.weights?.[site.index] ?? 1,
      score: 0,
      tie: tieOf(this.#hash, site.hash),
      site,
      tier,
      holds: held !== undefined,
    };
  }

  #consultPlugins(candidate: Candidate): Candidate | Bar | Refusal {
    let score = 0;
    for (const plugin of this.survey.plugins) {
      if (!plugin.filter && !plugin.score) continue;
      const { resource, source, replicas } = this.job.item;
      const cluster = { ...candidate.site.facts, room: candidate.snapshotRoom, current: candidate.current };
      const answer = consult(plugin, { resource: { ...resource }, object: source?.object, replicas, cluster });
      if (typeof answer !== 'number') return answer;
      score += answer;
    }
    return score === 0 ? candidate : { ...candidate, score };
  }
}

function consult(plugin: Plugin, input: ClusterInput): number | Bar | Refusal {
  const who = `The plugin ${plugin.name}`;
  const wrong = (text: string) => new Refusal('SchedulerError', `${who} failed: its ${text}.`);
  const passes: unknown = plugin.filter ? guarded(who, () => plugin.filter?.(input)) : true;
  if (passes instanceof Refusal) return passes;
  if (passes === false || typeof passes === 'string') {
    return { filter: `plugin ${plugin.name}`, why: `is rejected by ${plugin.name}${passes ? `: ${passes}` : ''}` };
  }
  // A forgotten `return` must not read as a rejection, which would move work away.
  if (passes !== true) return wrong('filter has to return true, false or a reason');
  const score: unknown = plugin.score ? guarded(who, () => plugin.score?.(input)) : 0;
  if (score instanceof Refusal) return score;
  return Number.isFinite(score) ? (score as number) : wrong('score has to be a finite number');
}

/** The clusters that a strategy puts last in their tier, because their room is not known. */
export function unmeasuredIn({ candidates }: Offer, { weighsRoom }: Strategy): readonly string[] {
  if (!weighsRoom || candidates.every(hasKnownRoom)) return NONE;
  return [...groupBy(candidates, ({ tier }) => tier).values()].flatMap(unmeasuredAmong).map(({ name }) => name);
}

/** Why a cluster has no part in an offer, or takes nothing new. */
export function barOn(site: Site, { term, candidates, bars }: Offer): Bar | undefined {
  const bar = bars.get(site.name);
  if (bar) return bar;
  const miss = affinityMiss(term.affinity, site.facts);
  if (!miss || findNamed(candidates, site.name)) return undefined;
  const why = {
    clusterNames: 'is not in clusterNames',
    exclude: 'is excluded',
    labelSelector: 'does not match the labelSelector',
    fieldSelector: 'does not match the fieldSelector',
  }[miss];
  return { filter: miss, why };
}
