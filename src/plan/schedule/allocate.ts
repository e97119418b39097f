import { isDeepStrictEqual } from 'node:util';
import { compareText, valueAt } from '../../api/object.ts';
import { remembered, sameItems } from '../../lib/collections.ts';
import { type Entries, Ledger } from '../fleet/ledger.ts';
import type { Fleet } from '../fleet/site.ts';
import { CRD } from '../item.ts';
import type { Pace } from '../pace.ts';
import { Refusal } from '../refusal.ts';
import { listAt } from '../requests.ts';
import { namesOf } from '../targets.ts';
import { type Decision, standingEntries } from './decision.ts';
import type { Limits } from './filters.ts';
import { Groups } from './groups.ts';
import type { Job } from './job.ts';
import { schedule, strategyOf } from './schedule.ts';
import type { Survey } from './survey.ts';

/** A decision, with all that it takes to arrive at it again. */
export interface Placed {
  readonly job: Job;
  readonly limits: Limits;
  readonly decision: Decision;
}

/** What is known of a job on one fleet, from pass to pass. */
interface Docket {
  readonly job: Job;
  readonly fleet: Fleet;
  readonly standing: Entries;
  /** Whether the ledger caps it: never, where its first choice does not fit, or always, as it does a plugin. */
  readonly capping: 'never' | 'if needed' | 'always';
  /** Without the ledger, so that it holds whatever other workloads do. */
  uncapped?: Placed;
  capped?: Placed;
}

const NO_LIMITS: Limits = {};
const clusterNames = remembered(({ clusters }: Decision): ReadonlySet<string> => new Set(namesOf(clusters)));

/** Schedules all jobs against one ledger. It lasts as long as the plugins are the same. */
export class Allocator {
  readonly #dockets = new WeakMap<Job, Docket>();

  *allocate(jobs: readonly Job[], survey: Survey, pace: Pace): Generator<void, Allocation> {
    const allocation = new Allocation(survey, pace);
    const dockets: Docket[] = [];
    for (const job of jobs.toSorted(inTurn)) {
      const docket = this.#docketOf(job, survey);
      allocation.ledger.debit(job.item.demand, docket.standing);
      allocation.groups.count(job, 'pending', job.held, 1);
      dockets.push(docket);
      if (pace.due(job.held.length)) yield;
    }
    // A later job may free room or leave a cluster, and the next pass would then place what this one refused.
    for (let waiting = dockets; waiting.length > 0; ) {
      const turnedAway: Docket[] = [];
      let retry = false;
      for (const docket of waiting) {
        const { decision } = allocation.place(docket);
        if (decision.reason === 'Success') retry ||= turnedAway.length > 0 && makesWay(docket.job, decision);
        else if (docket.capping !== 'never' || docket.job.groups) turnedAway.push(docket);
        if (pace.due(1)) yield;
      }
      waiting = retry ? turnedAway : [];
    }
    return allocation;
  }

  #docketOf(job: Job, { fleet, plugins }: Survey): Docket {
    const known = this.#dockets.get(job);
    if (known?.fleet === fleet) return known;
    const strategy = strategyOf(job, plugins);
    const { external, withinRoom } = strategy instanceof Refusal ? { external: false, withinRoom: false } : strategy;
    const capping = external ? 'always' : withinRoom ? 'if needed' : 'never';
    const docket: Docket = { job, fleet, standing: standingEntries(job, fleet), capping };
    this.#dockets.set(job, docket);
    return docket;
  }
}

/** CRDs go first, since they decide where their kinds can go. */
function inTurn(a: Job, b: Job): number {
  return (
    Number(b.item.type === CRD) - Number(a.item.type === CRD) ||
    (b.priority ?? 0) - (a.priority ?? 0) ||
    compareText(a.item.resource.namespace ?? '', b.item.resource.namespace ?? '') ||
    compareText(a.item.resource.name, b.item.resource.name) ||
    compareText(a.item.key, b.item.key)
  );
}

function makesWay(job: Job, { growth }: Decision): boolean {
  return job.groups !== undefined || growth.some((entry) => entry < 0);
}

export class Allocation {
  readonly ledger: Ledger;
  readonly groups = new Groups();
  readonly placed = new Map<Job, Placed>();
  /** By `apiVersion kind`. */
  readonly #enabled = new Map<string, ReadonlySet<string>>();

  constructor(
    private readonly survey: Survey,
    private readonly pace: Pace,
  ) {
    this.ledger = new Ledger(survey.fleet.sites);
  }

  place(docket: Docket): Placed {
    const { job } = docket;
    this.groups.count(job, job.groups && this.placed.has(job) ? 'settled' : 'pending', job.held, -1);
    const placed = this.#decide(docket, this.#limitsOn(job));
    this.ledger.debit(job.item.demand, placed.decision.growth);
    this.groups.count(job, 'settled', placed.decision.clusters, 1);
    if (job.item.type === CRD) this.#enable(placed);
    this.placed.set(job, placed);
    return placed;
  }

  #limitsOn(job: Job): Limits {
    const { apiVersion, kind } = job.item.resource;
    const enabledOn = this.#enabled.size > 0 ? this.#enabled.get(`${apiVersion} ${kind}`) : undefined;
    if (!enabledOn && !job.groups) return NO_LIMITS;
    return { enabledOn, ...(job.groups && this.groups.limitsOn(job)) };
  }

  #decide(docket: Docket, limits: Limits): Placed {
    const { job, capping } = docket;
    if (capping !== 'always') {
      docket.uncapped = this.#renew(docket.uncapped, job, limits);
      if (capping === 'never' || this.ledger.fits(job.item.demand, docket.uncapped.decision.growth)) {
        return docket.uncapped;
      }
    }
    docket.capped = this.#renew(docket.capped, job, { ...limits, rooms: this.ledger.rooms(job.item.demand) });
    return docket.capped;
  }

  #renew(known: Placed | undefined, job: Job, limits: Limits): Placed {
    if (known && this.survey.now < known.decision.validUntil && sameLimits(known.limits, limits)) return known;
    this.pace.spend(10 * this.survey.fleet.sites.length);
    return { job, limits, decision: schedule(job, this.survey, limits) };
  }

  #enable({ job, decision }: Placed): void {
    const spec = job.item.source?.object.spec;
    for (const version of listAt(spec, 'versions')) {
      if (valueAt(version, ['served']) === false) continue;
      const api = `${valueAt(spec, ['group'])}/${valueAt(version, ['name'])} ${valueAt(spec, ['names', 'kind'])}`;
      this.#enabled.set(api, clusterNames(decision));
    }
  }
}

function sameLimits(a: Limits, b: Limits): boolean {
  if (a === b) return true;
  const sameGroups = isDeepStrictEqual(a.friends, b.friends) && isDeepStrictEqual(a.rivals, b.rivals);
  return a.enabledOn === b.enabledOn && sameGroups && sameItems(a.rooms ?? [], b.rooms ?? []);
}
