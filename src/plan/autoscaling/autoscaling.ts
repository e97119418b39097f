import type { FederatedHpa } from '../../api/autoscaling.ts';
import type { Target } from '../../api/binding.ts';
import { boundFieldsOf, boundOf, HPA, isDivided, PDB, scaleTargetOf } from '../../api/divided.ts';
import { isKind } from '../../api/kinds.ts';
import { describe, refOf } from '../../api/object.ts';
import type { Sourced } from '../../api/repository.ts';
import { type Memory, storedScaling } from '../../api/stored.ts';
import { append, defined, groupBy, NONE, sortedSet, sumOf } from '../../lib/collections.ts';
import { namedStrategy, STATIC_WEIGHT, standardStrategy } from '../assign/strategies.ts';
import type { Candidate } from '../binder.ts';
import type { CachedBinding, CachedObject } from '../cached-object.ts';
import type { PlanningCycle } from '../cycle.ts';
import { FitError } from '../fit-error.ts';
import type { Item } from '../item.ts';
import { appliesTo, rankClaims } from '../match.ts';
import { policyRef, type Rules, rulesOf } from '../rules.ts';
import type { Placed } from '../schedule/allocate.ts';
import { within } from '../sources/bounds.ts';
import { withHistories } from '../sources/history.ts';
import { deliveredOf } from '../targets.ts';
import type { PolicyRef } from '../types.ts';
import { warning } from '../words.ts';
import { federatedShares, memberAutoscaler, type Usage } from './federated.ts';
import { withNumber } from './numbers.ts';
import { Schedules } from './schedules.ts';
import { type ClusterShares, dividedAmong, type Holder, shareOn } from './shares.ts';

/** How an autoscaler or a budget is divided. It goes only to the clusters that have a share. */
export interface Apportionment {
  readonly holders: readonly Holder[];
  readonly shares: ClusterShares;
  /** For a FederatedHPA's: that object, and what the next plan has to know. */
  readonly owner?: PolicyRef;
  readonly headroom?: Memory['headroom'];
  /** Why the shares are not the stored ones. */
  readonly cause?: string;
}

const isFederated = (one: Sourced): one is Sourced<FederatedHpa> => isKind(one.object, 'FederatedHPA');

/** One planning cycle's schedules, autoscalers and budgets. Under Karmada it has none: those are the control plane's. */
export class Autoscaling {
  readonly schedules: Schedules;
  /** When a schedule or a timer next changes a count or a share. */
  wakeAt: number;
  /** By an object's id, Git's manifest where a schedule or an autoscaler gives it another count or other bounds. */
  readonly written = new Map<string, Sourced>();
  /** The FederatedHPAs that have found their workload. */
  readonly used = new Set<Sourced>();
  /** Every autoscaler in Git, by its target's key. */
  readonly #scalers = new Map<string | undefined, Sourced[]>();
  /** By a workload's id, the bindings of its divided autoscalers. */
  readonly #divided = new Map<string, CachedBinding[]>();

  constructor(private readonly cycle: PlanningCycle) {
    const { catalog, snapshot } = cycle;
    const isOwn = snapshot.schedulerName === undefined;
    const crons = isOwn ? catalog.all('CronFederatedHPA') : NONE;
    this.schedules = new Schedules(crons, snapshot.now, snapshot.repository.config.kinds);
    this.wakeAt = this.schedules.wakeAt;
    if (!isOwn) return;
    const plain = catalog.manifests.filter(({ object }) => boundFieldsOf(object));
    for (const one of [...plain, ...catalog.sorted('FederatedHPA')])
      append(this.#scalers, scaleTargetOf(one.object), one);
  }

  /** A workload's autoscalers, the plain ones first. Its source's own take the place of the root's. */
  scalersOf({ key, source }: Item): readonly Sourced[] {
    const all = (source && this.#scalers.get(key)?.filter((one) => appliesTo(one, source))) || NONE;
    return all.some(({ sourceName }) => sourceName) ? all.filter(({ sourceName }) => sourceName) : all;
  }

  /** An object at the count to place: its schedule's, or Git's brought within the fleet-wide bounds of its autoscaler. */
  counted(cached: CachedObject): CachedObject {
    const { item } = cached;
    const { source, replicasPath, replicas } = item;
    if (!source || !replicasPath || replicas === undefined) return cached;
    const [scaler] = this.scalersOf(item);
    let scaled = scaler ? source : this.schedules.apply(source);
    // No autoscaler starts a workload that is at zero.
    if (
      scaler &&
      replicas > 0 &&
      (isFederated(scaler) || isDivided(scaler.object)) &&
      this.#divides(this.#rulesOf(cached))
    ) {
      const { object } = this.schedules.apply(scaler);
      const count = Math.min(Math.max(replicas, boundOf(object, 'least')), boundOf(object, 'most'));
      if (count !== replicas) scaled = withNumber(source, replicasPath, count);
    }
    if (scaled === source) return cached;
    this.written.set(item.id, source);
    return this.cycle.cache.objectFor(scaled);
  }

  /** Binds what is divided, once the workloads are bound. Budgets come last, since they count on the fewest pods. */
  *bind(divided: readonly (readonly [Candidate, Placed])[]): Generator<void> {
    const byType = groupBy(divided, ([{ cached }]) => cached.item.type);
    for (const type of [HPA, PDB]) {
      for (const [candidate, placed] of byType.get(type) ?? NONE) {
        this.#bindDivided(candidate, placed);
        if (this.cycle.meter.shouldYield(placed.result.clusters.length)) yield;
      }
      if (type === HPA) yield* this.#bindFederated();
    }
  }

  /** The workloads that an autoscaler or a budget is for, and that have replicas. */
  workloadsOf({ id }: Item): CachedBinding[] {
    const { links, binder } = this.cycle;
    return (links.get(id)?.leaders ?? NONE)
      .flatMap((leader) => binder.entries.get(leader.id) ?? [])
      .filter(({ inputs }) => inputs.item.replicas !== undefined);
  }

  isDividedWorkload({ inputs }: CachedBinding): boolean {
    return inputs.item.replicas !== undefined && this.#divides(inputs.placed?.unit.rules);
  }

  /** The clusters of these workloads, by name. A budget is weighed by their replicas. */
  holdersOf(workloads: readonly CachedBinding[]): Holder[] {
    const copies = workloads.flatMap((entry) =>
      deliveredOf(entry.binding).map((target) => ({ ...target, pods: this.#fewestPods(entry, target) })),
    );
    const byName = groupBy(copies, ({ name }) => name);
    return sortedSet(byName.keys()).map((name) => {
      const own = byName.get(name) ?? [];
      const [replicas, pods] = [sumOf(own, (copy) => copy.replicas), sumOf(own, (copy) => copy.pods)];
      return { name, weight: Math.max(1, replicas), pods };
    });
  }

  #fewestPods({ inputs: { item } }: CachedBinding, { name, replicas = 0 }: Target): number {
    const [scaler] = this.scalersOf(item);
    const share = this.#divided.get(item.id)?.flatMap(({ binding }) => shareOn(binding.shares, name) ?? [])[0];
    return replicas && (share?.minReplicas ?? (scaler ? Math.max(1, boundOf(scaler.object, 'least')) : replicas));
  }

  /** A few replicas say little of static weights, so an autoscaler's bounds go by the weights themselves. */
  #scaledHolders(
    { binding, inputs: { placed } }: CachedBinding,
    targets: readonly Target[] = deliveredOf(binding),
  ): Holder[] {
    const { context } = this.cycle;
    const rules = placed?.unit.rules;
    const isStatic = rules && this.#strategyOf(rules) === STATIC_WEIGHT;
    const weights = isStatic ? context.view(rules).weights : undefined;
    return targets.map(({ name, replicas = 0 }) => {
      const weight = isStatic ? weights?.[context.fleet.byName.get(name)?.index ?? -1] : replicas;
      return { name, weight: weight || 1, pods: replicas };
    });
  }

  #rulesOf(cached: CachedObject): Rules | undefined {
    const policy = rankClaims(cached.claims(this.cycle.policies))[0]?.policy;
    return policy && rulesOf(policy);
  }

  #strategyOf({ assigner, placement }: Rules) {
    return assigner ? namedStrategy(assigner, this.cycle.context.plugins) : standardStrategy(placement);
  }

  #divides(rules: Rules | undefined): boolean {
    const strategy = rules && this.#strategyOf(rules);
    return strategy !== undefined && (strategy instanceof FitError || !strategy.whole);
  }

  #bindDivided(candidate: Candidate, placed: Placed): void {
    const { item } = candidate.cached;
    const workloads = this.workloadsOf(item);
    const [first] = workloads;
    const isSplit = first && workloads.some((one) => this.isDividedWorkload(one));
    const holders = !isSplit ? NONE : item.type === HPA ? this.#scaledHolders(first) : this.holdersOf(workloads);
    const meets = placed.result.clusters.some(({ name }) => holders.some((holder) => holder.name === name));
    const shares = meets ? dividedAmong((item.source as Sourced).object, holders) : undefined;
    this.cycle.binder.bind({ ...candidate, apportionment: shares && { holders, shares } }, placed);
    if (first && shares && item.type === HPA) this.#note(first, item);
  }

  #note(workload: CachedBinding, autoscaler: Item): void {
    append(this.#divided, workload.inputs.item.id, this.cycle.binder.entries.get(autoscaler.id) as CachedBinding);
  }

  *#bindFederated(): Generator<void> {
    const { catalog, binder, bounds, cache, objects, snapshot, clusters } = this.cycle;
    const made = catalog.sorted('FederatedHPA').flatMap((federated) =>
      this.#targetsOf(federated).map((workload) => {
        const sourceName = federated.sourceName ?? workload.binding.sourceName;
        const source = memberAutoscaler(this.schedules.apply(federated), sourceName);
        return {
          federated,
          workload,
          sourceName,
          cached: cache.objectFor(source),
          bound: bounds.of(source, undefined),
        };
      }),
    );
    for (const [key, variants] of groupBy(made, ({ cached }) => cached.item.key)) {
      for (const { federated, workload, ...candidate } of withHistories(variants, binder.stored.get(key))) {
        const { item } = candidate.cached;
        const holders = this.#scaledHolders(workload, within(candidate.bound, deliveredOf(workload.binding)));
        if (holders.length === 0) continue;
        this.used.add(federated);
        if (objects.has(item.id)) {
          const text = `gets no autoscaler of its own, since the repository has ${describe(item.resource)}. Rename one.`;
          this.cycle.problems.push(warning(federated, text));
          continue;
        }
        const { wakeAt, ...divided } = federatedShares({
          autoscaler: (item.source as Sourced).object,
          holders,
          clusters,
          memory: storedScaling(candidate.history),
          usageOn: (cluster) => this.#usageOn(cluster, workload.binding.key, key),
          now: snapshot.now,
        });
        this.wakeAt = Math.min(this.wakeAt, wakeAt);
        const apportionment = defined({ ...divided, holders, owner: policyRef('FederatedHPA', item.resource) });
        objects.set(item.id, candidate);
        this.written.set(item.id, federated);
        binder.bind({ ...candidate, apportionment }, undefined, [workload.binding]);
        this.#note(workload, item);
        if (this.cycle.meter.shouldYield(holders.length)) yield;
      }
    }
  }

  /** The root's scales each source's version of its target by itself. A source's may scale a workload of the root. */
  #targetsOf(federated: Sourced<FederatedHpa>): CachedBinding[] {
    const entries = this.cycle.binder.entriesOf(scaleTargetOf(federated.object) ?? '');
    const own = entries.filter(({ inputs: { item } }) => appliesTo(federated, item.source as Sourced));
    const targets = own.length > 0 ? own : entries.filter(({ binding }) => binding.sourceName === undefined);
    return targets.filter(({ inputs: { item } }) => {
      const [first = federated, ...others] = this.scalersOf(item);
      if (first === federated) return true;
      // One that a source's own has replaced is no mistake.
      if (others.includes(federated) || !own.length) {
        const text = `gets no autoscaler of its own, since ${describe(refOf(first.object))} scales ${describe(item.resource)} too. Keep one.`;
        this.cycle.problems.push(warning(federated, text));
      }
      this.used.add(federated);
      return false;
    });
  }

  #usageOn(cluster: string, workloadKey: string, autoscalerKey: string): Usage {
    const { snapshot, binder } = this.cycle;
    const [workload, autoscaler] = [workloadKey, autoscalerKey].map((key) => snapshot.copies?.get(cluster)?.get(key));
    const stored = () =>
      binder.stored.get(workloadKey)?.status?.aggregatedStatus?.find((one) => one.clusterName === cluster);
    return {
      workload: workload?.status ?? stored()?.status,
      autoscaler: autoscaler?.status,
      isCurrent: workload !== undefined && autoscaler !== undefined,
    };
  }
}
