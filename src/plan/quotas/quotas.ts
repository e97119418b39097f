import type { Target } from '../../api/binding.ts';
import { compareText } from '../../api/object.ts';
import { sourceOf, storedParts } from '../../api/parts.ts';
import type { FederatedResourceQuota } from '../../api/quota.ts';
import type { Sourced } from '../../api/repository.ts';
import { append, defined, groupBy, NONE, remembered, sumOf } from '../../lib/collections.ts';
import type { CachedObject } from '../cached-object.ts';
import type { PlanningCycle } from '../cycle.ts';
import { Memo } from '../memo.ts';
import type { Placed } from '../schedule/allocate.ts';
import type { SchedulingUnit } from '../schedule/unit.ts';
import { QuotaBook, type QuotaClaim } from './admit.ts';
import { Gauge } from './gauge.ts';
import { heldAt, unmoved, withoutGrowth } from './hold.ts';
import { amountText, excessText, limitsOf, type NamedLimit } from './limits.ts';
import type { PlannedQuota, QuotaVerdict } from './types.ts';
import { awaitingRemoval, exceeds, isCounted, NO_USAGE, podsOf, storedUsage } from './usage.ts';

type Quota = Sourced<FederatedResourceQuota>;

interface WorkloadClaim extends QuotaClaim {
  readonly gauge: Gauge;
  /** The clusters of each of its choices. */
  readonly placements: readonly (() => readonly Target[] | undefined)[];
}

const gauges = remembered((_: Placed) => new Memo<Gauge>());

/** Those that were already waiting come last, so that the room which a commit frees goes to the same commit. */
function byTurn({ gauge: a, ...first }: WorkloadClaim, { gauge: b, ...second }: WorkloadClaim): number {
  const [one, other] = [a.placed.unit, b.placed.unit];
  return (
    Number(first.isWaiting) - Number(second.isWaiting) ||
    (other.priority ?? 0) - (one.priority ?? 0) ||
    Number(b.replicas > 0) - Number(a.replicas > 0) ||
    compareText(one.item.resource.name, other.item.resource.name) ||
    compareText(one.item.id, other.item.id)
  );
}

/** Keeps one planning cycle's workloads within each quota's `overall`. */
export class Quotas {
  /** The results that stand in place of the scheduler's. */
  readonly held = new Map<SchedulingUnit, Placed>();
  readonly verdicts = new Map<SchedulingUnit, QuotaVerdict>();
  readonly #planned = new Map<Quota, PlannedQuota>();
  readonly #heldClaims = new Map<SchedulingUnit, WorkloadClaim>();
  readonly #byNamespace: ReadonlyMap<string | undefined, readonly Quota[]>;
  readonly #units: ReadonlyMap<string | undefined, readonly SchedulingUnit[]>;
  /** By namespace, the stored bindings that this plan does not place. */
  readonly #unplanned = new Map<string | undefined, QuotaClaim[]>();

  constructor(
    readonly all: readonly Quota[],
    units: readonly SchedulingUnit[],
    private readonly cycle: PlanningCycle,
  ) {
    this.#byNamespace = groupBy(all, ({ object }) => object.metadata.namespace);
    const counted = units.filter(({ item }) => this.#byNamespace.has(item.resource.namespace) && isCounted(item));
    this.#units = groupBy(counted, ({ item }) => item.resource.namespace);
    const planned = new Set(counted.map(({ item }) => item.key));
    const { schedulerName, unread = NONE } = cycle.snapshot;
    const isKarmadas = schedulerName !== undefined;
    for (const [key, binding] of cycle.binder.stored) {
      const { namespace } = binding.spec.resource;
      if (!this.#byNamespace.has(namespace) || planned.has(key)) continue;
      for (const part of storedParts(binding)) {
        const [sourceName, before] = [sourceOf(part), storedUsage(part, isKarmadas)];
        const stays = isKarmadas || unread.some((name) => name === sourceName) || awaitingRemoval(part.spec).length > 0;
        append(this.#unplanned, namespace, { sourceName, before, usage: stays ? before : NO_USAGE, choices: NONE });
      }
    }
  }

  get planned(): PlannedQuota[] {
    return this.all.map((quota) => this.#planned.get(quota) as PlannedQuota);
  }

  /** True if it has held more workloads. The room that they asked of clusters is then free for others. */
  *admit(placed: ReadonlyMap<SchedulingUnit, Placed>): Generator<void, boolean> {
    const known = this.held.size;
    for (const [namespace, quotas] of this.#byNamespace) {
      const [open, settled]: [WorkloadClaim[], WorkloadClaim[]] = [[], []];
      for (const unit of this.#units.get(namespace) ?? NONE) {
        const earlier = this.#heldClaims.get(unit);
        if (earlier) settled.push({ ...earlier, choices: NONE });
        else open.push(this.#claimOf(placed.get(unit) as Placed));
        if (this.cycle.meter.shouldYield(unit.previous.length + 1)) yield;
      }
      const limits = quotas.flatMap((quota) => limitsOf(quota, this.cycle));
      const unplanned = this.#unplanned.get(namespace) ?? NONE;
      const book = new QuotaBook(limits, [...open.sort(byTurn), ...settled, ...unplanned]);
      book.admit();
      const retained = open.filter(({ gauge }) => gauge.placed.unit.item.source?.isOld);
      const leaving = [...unplanned, ...retained].filter(({ before, usage }) => exceeds(before, usage));
      const left = new Set(leaving.map(({ sourceName }) => sourceName));
      for (const claim of open) this.#judge(claim, book, left);
      for (const quota of quotas) this.#planned.set(quota, summaryOf(quota, limits, book, settled));
    }
    return this.held.size > known;
  }

  #claimOf(placed: Placed): WorkloadClaim {
    const { objects, overrides, cache, context } = this.cycle;
    const { item, memory } = placed.unit;
    const cached = objects.get(item.id)?.cached as CachedObject;
    const { chain } = cached.overrides(overrides, cache.noOverrides);
    const gauge = gauges(placed).for(
      [chain, context.fleet],
      () => new Gauge(placed, cached.renderer, chain, context.fleet),
    );
    const { result } = placed;
    // A Job's new run has a division of its own, which does not fit the clusters of the last.
    const mayStay = !result.memory.job || result.fixed || gauge.running.length === 0;
    const placements = [
      () => result.clusters,
      () => withoutGrowth(gauge),
      () => (mayStay ? unmoved(gauge) : undefined),
    ];
    const lesser = placements.slice(1).map((placement) => () => {
      const clusters = placement();
      return clusters && gauge.usageOn(clusters);
    });
    return {
      gauge,
      placements,
      sourceName: item.source?.sourceName,
      isWaiting: memory.quota?.wanted !== undefined,
      before: memory.quota?.retained ? NO_USAGE : gauge.had,
      usage: gauge.had,
      // A cluster has one version, so the older one's pods make way for those that are counted.
      choices: item.source?.isOld ? [() => NO_USAGE] : [() => gauge.wanted, ...lesser],
    };
  }

  /** `left` has the sources that this plan takes a running workload from. */
  #judge(claim: WorkloadClaim, book: QuotaBook<NamedLimit>, left: ReadonlySet<string | undefined>): void {
    const { gauge, choice, usage } = claim;
    const { placed, wanted } = gauge;
    const { unit } = placed;
    const clusters = choice === undefined ? unmoved(gauge) : (claim.placements[choice]?.() as readonly Target[]);
    const replicas = sumOf(clusters, podsOf);
    if (choice === 0) {
      this.verdicts.set(unit, { record: defined({ used: wanted, replicas, retained: unit.item.source?.isOld }) });
      return;
    }
    const excess = `would pass the ${excessText(book.passed(claim, wanted))}.`;
    const harm =
      choice === undefined
        ? 'What runs stays as it is.'
        : !claim.isWaiting && gauge.running.length === 0 && left.has(claim.sourceName)
          ? 'It may be meant to replace a workload that leaves with it, and then neither would run.'
          : undefined;
    const error = harm && `${excess} ${harm} Ask for less, or raise the quota.`;
    this.verdicts.set(unit, defined({ record: { used: usage, replicas, wanted }, error }));
    this.held.set(unit, heldAt(placed, clusters, choice === 1, `It ${excess}`, this.cycle.context.fleet));
    this.#heldClaims.set(unit, claim);
  }
}

function summaryOf(
  quota: Quota,
  limits: readonly NamedLimit[],
  book: QuotaBook<NamedLimit>,
  held: readonly WorkloadClaim[],
): PlannedQuota {
  const { metadata, spec } = quota.object;
  const names = Object.keys(spec.overall).sort(compareText);
  const resources = names.map((name) => {
    const limit = limits.find((one) => one.quota === quota && one.name === name);
    if (!limit) return { name, hard: String(spec.overall[name]) };
    const { key, hard, covers } = limit;
    const used = book.used(limit);
    const more = sumOf(held, (one) =>
      covers(one.sourceName) ? (one.gauge.wanted[key] ?? 0) - (one.usage[key] ?? 0) : 0,
    );
    return defined({
      name,
      hard: amountText(name, hard),
      used: amountText(name, used),
      wanted: more > 0 ? amountText(name, used + more) : undefined,
      over: used > hard || undefined,
    });
  });
  return defined({ namespace: metadata.namespace ?? '', name: metadata.name, source: quota.sourceName, resources });
}
