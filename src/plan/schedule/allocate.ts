import { isDeepStrictEqual } from 'node:util';
import { compareText, valueAt } from '../../api/object.ts';
import { NONE, remembered, sameItems } from '../../lib/collections.ts';
import type { Companions, Leader } from '../companions/leaders.ts';
import { FitError } from '../fit-error.ts';
import type { ClusterSet } from '../fleet/cluster-info.ts';
import { type Entries, Ledger } from '../fleet/ledger.ts';
import { CRD } from '../item.ts';
import { listAt } from '../requests.ts';
import { namesOf } from '../targets.ts';
import { fleetPriority, withTenantsPriorities } from '../tenants/priority.ts';
import type { WorkMeter } from '../work-meter.ts';
import { scheduleUnit } from './by-kind.ts';
import type { SchedulingContext } from './context.ts';
import type { SchedulingLimits } from './filters.ts';
import { Groups } from './groups.ts';
import { type ScheduleResult, standingEntries } from './result.ts';
import { strategyOf } from './schedule.ts';
import type { SchedulingUnit } from './unit.ts';

/** A result with its inputs, so that it can be reused while they are the same, and replayed by `explain`. */
export interface Placed {
  readonly unit: SchedulingUnit;
  readonly limits: SchedulingLimits;
  readonly result: ScheduleResult;
}

/** A unit's results on one set of clusters, kept from plan to plan. */
interface CachedSchedule {
  readonly unit: SchedulingUnit;
  readonly fleet: ClusterSet;
  readonly standing: Entries;
  /** Whether the ledger caps it: never, where its first choice does not fit, or always, as it does a plugin. */
  readonly capping: 'never' | 'if needed' | 'always';
  /** Scheduled without the ledger, so it stays valid whatever other workloads take. */
  uncapped?: Placed;
  capped?: Placed;
}

const NO_LIMITS: SchedulingLimits = {};
const clusterNames = remembered(({ clusters }: ScheduleResult): ReadonlySet<string> => new Set(namesOf(clusters)));

/** Schedules all units against one ledger. It lasts as long as the plugins are the same. */
export class Allocator {
  readonly #schedules = new WeakMap<SchedulingUnit, CachedSchedule>();

  *allocate(
    units: readonly SchedulingUnit[],
    companions: Companions,
    context: SchedulingContext,
    meter: WorkMeter,
    held?: ReadonlyMap<SchedulingUnit, Placed>,
  ): Generator<void, Allocation> {
    const allocation = new Allocation(context, meter, held);
    const schedules: CachedSchedule[] = [];
    const leading = units.filter((each) => !companions.units.has(each));
    for (const unit of withTenantsPriorities(leading.sort(bySchedulingOrder))) {
      const cached = this.#cachedFor(unit, context);
      allocation.ledger.debit(unit.item.demand, cached.standing, unit.pods);
      allocation.groups.count(unit, 'pending', unit.previous, 1);
      schedules.push(cached);
      if (meter.shouldYield(unit.previous.length)) yield;
    }
    // A later unit may free room or leave a cluster, and the next plan would then place what this one refused.
    for (let waiting = schedules; waiting.length > 0; ) {
      const unplaced: CachedSchedule[] = [];
      let retry = false;
      for (const cached of waiting) {
        const { result } = allocation.place(cached);
        if (result.reason === 'Success') retry ||= unplaced.length > 0 && mayFreeRoom(cached.unit, result);
        else if (held?.has(cached.unit)) retry ||= unplaced.length > 0 && mayFreeRoom(cached.unit, result);
        else if (cached.capping !== 'never' || cached.unit.groups) unplaced.push(cached);
        if (meter.shouldYield(1)) yield;
      }
      waiting = retry ? unplaced : [];
    }
    // Companions take no room, so nothing that was placed above depends on them.
    for (const unit of companions.units.keys()) {
      const leaders = companions.leadersOf(unit, allocation.placed);
      allocation.accompany(this.#cachedFor(unit, context), leaders, companions.isTied(unit));
      if (meter.shouldYield(leaders.length)) yield;
    }
    return allocation;
  }

  #cachedFor(unit: SchedulingUnit, { fleet, plugins }: SchedulingContext): CachedSchedule {
    const known = this.#schedules.get(unit);
    if (known?.fleet === fleet) return known;
    const strategy = strategyOf(unit, plugins);
    const { external, withinRoom } = strategy instanceof FitError ? { external: false, withinRoom: false } : strategy;
    const capping = external ? 'always' : withinRoom ? 'if needed' : 'never';
    const cached: CachedSchedule = { unit, fleet, standing: standingEntries(unit, fleet), capping };
    this.#schedules.set(unit, cached);
    return cached;
  }
}

/** CRDs go first, since they decide where their kinds can go. */
function bySchedulingOrder(a: SchedulingUnit, b: SchedulingUnit): number {
  return (
    Number(b.item.type === CRD) - Number(a.item.type === CRD) ||
    fleetPriority(b) - fleetPriority(a) ||
    compareText(a.item.resource.namespace ?? '', b.item.resource.namespace ?? '') ||
    compareText(a.item.resource.name, b.item.resource.name) ||
    compareText(a.item.id, b.item.id)
  );
}

function mayFreeRoom(unit: SchedulingUnit, { growth }: ScheduleResult): boolean {
  return unit.groups !== undefined || growth.some((entry) => entry < 0);
}

export class Allocation {
  readonly ledger: Ledger;
  readonly groups = new Groups();
  readonly placed = new Map<SchedulingUnit, Placed>();
  /** By `apiVersion kind`. */
  readonly #enabled = new Map<string, ReadonlySet<string>>();

  constructor(
    private readonly context: SchedulingContext,
    private readonly meter: WorkMeter,
    /** The results that quotas have fixed. */
    private readonly held?: ReadonlyMap<SchedulingUnit, Placed>,
  ) {
    this.ledger = new Ledger(context.fleet);
  }

  place(cached: CachedSchedule): Placed {
    const { unit } = cached;
    this.groups.count(unit, unit.groups && this.placed.has(unit) ? 'settled' : 'pending', unit.previous, -1);
    const placed = this.held?.get(unit) ?? this.#decide(cached, this.#limitsOn(unit));
    this.ledger.debit(unit.item.demand, placed.result.growth, unit.pods);
    this.groups.count(unit, 'settled', placed.result.clusters, 1);
    if (unit.item.type === CRD) this.#enable(placed);
    this.placed.set(unit, placed);
    return placed;
  }

  /** A companion keeps no workload off a cluster and draws none to it, so it is counted in no group. */
  accompany(cached: CachedSchedule, leaders: readonly Leader[], tied: boolean): void {
    const { unit } = cached;
    const limits = this.#limitsOn(unit);
    this.placed.set(
      unit,
      this.held?.get(unit) ??
        this.#decide(cached, tied ? { enabledOn: limits.enabledOn, leaders } : { ...limits, leaders }),
    );
  }

  #limitsOn(unit: SchedulingUnit): SchedulingLimits {
    const { apiVersion, kind } = unit.item.resource;
    const enabledOn = this.#enabled.size > 0 ? this.#enabled.get(`${apiVersion} ${kind}`) : undefined;
    if (!enabledOn && !unit.groups) return NO_LIMITS;
    return { enabledOn, ...(unit.groups && this.groups.limitsOn(unit)) };
  }

  #decide(cached: CachedSchedule, limits: SchedulingLimits): Placed {
    const { unit, capping } = cached;
    if (capping !== 'always') {
      cached.uncapped = this.#renew(cached.uncapped, unit, limits);
      if (capping === 'never' || this.ledger.fits(unit.item.demand, cached.uncapped.result.growth, unit.pods)) {
        return cached.uncapped;
      }
    }
    cached.capped = this.#renew(cached.capped, unit, {
      ...limits,
      rooms: this.ledger.rooms(unit.item.demand, unit.pods),
    });
    return cached.capped;
  }

  #renew(known: Placed | undefined, unit: SchedulingUnit, limits: SchedulingLimits): Placed {
    if (known && this.context.now < known.result.validUntil && sameLimits(known.limits, limits)) return known;
    this.meter.spend(10 * this.context.fleet.clusters.length);
    return { unit, limits, result: scheduleUnit(unit, this.context, limits) };
  }

  #enable({ unit, result }: Placed): void {
    const spec = unit.item.source?.object.spec;
    for (const version of listAt(spec, 'versions')) {
      if (valueAt(version, ['served']) === false) continue;
      const api = `${valueAt(spec, ['group'])}/${valueAt(version, ['name'])} ${valueAt(spec, ['names', 'kind'])}`;
      const earlier = this.#enabled.get(api);
      this.#enabled.set(api, earlier ? new Set([...earlier, ...clusterNames(result)]) : clusterNames(result));
    }
  }
}

function sameLimits(a: SchedulingLimits, b: SchedulingLimits): boolean {
  if (a === b) return true;
  if (!a.leaders !== !b.leaders || !sameItems(a.leaders ?? NONE, b.leaders ?? NONE)) return false;
  const sameGroups = isDeepStrictEqual(a.affinity, b.affinity) && isDeepStrictEqual(a.antiAffinity, b.antiAffinity);
  return isDeepStrictEqual(a.enabledOn, b.enabledOn) && sameGroups && sameItems(a.rooms ?? [], b.rooms ?? []);
}
