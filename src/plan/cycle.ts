import type { Binding } from '../api/binding.ts';
import { isDivided } from '../api/divided.ts';
import { compareText, describe } from '../api/object.ts';
import { runsOnce } from '../api/ordering.ts';
import type { OverridePolicy } from '../api/override.ts';
import type { PropagationPolicy } from '../api/policy.ts';
import type { Problem } from '../api/problem.ts';
import type { FederatedResourceQuota } from '../api/quota.ts';
import type { Sourced } from '../api/repository.ts';
import { append, groupBy, NONE } from '../lib/collections.ts';
import { Autoscaling } from './autoscaling/autoscaling.ts';
import { Binder, type Candidate } from './binder.ts';
import type { Cache } from './cache.ts';
import type { CachedObject } from './cached-object.ts';
import { Catalog } from './catalog.ts';
import { CircumstanceLookup } from './circumstances.ts';
import { earlyCompanions } from './companions/early.ts';
import { Companions } from './companions/leaders.ts';
import type { Links } from './companions/links.ts';
import { DEPENDENCY_TYPES, dependenciesOf } from './dependencies.ts';
import type { Ledger } from './fleet/ledger.ts';
import { mergeClusters } from './fleet/merge.ts';
import { type Item, NAMESPACE } from './item.ts';
import { JOB, jobFactsOf, jobVersionOf } from './job.ts';
import { appliesTo, rankClaims, type SelectorIndex } from './match.ts';
import { backendsOf, memberIngress, serviceKey, serviceRules } from './networking.ts';
import type { Order } from './order/types.ts';
import { assignedQuotas, isMemberQuota } from './quotas/assignments.ts';
import { Quotas } from './quotas/quotas.ts';
import { retainedRules, withWholePlacement } from './rollouts/retained.ts';
import { boundPolicy, makeRules, policyPath, policyRef, rulesOf, rulesWithin, SOURCE_KIND } from './rules.ts';
import type { Placed } from './schedule/allocate.ts';
import { SchedulingContext } from './schedule/context.ts';
import type { SchedulingUnit } from './schedule/unit.ts';
import { type Bounds, togetherness } from './sources/bounds.ts';
import { withHistories } from './sources/history.ts';
import type { Confinement } from './tenants/confinement.ts';
import { findIntruders } from './tenants/intruders.ts';
import type { PlannedBinding, PlannedCluster, Snapshot } from './types.ts';
import { warning } from './words.ts';
import { WorkMeter } from './work-meter.ts';

const byKey = (a: PlannedBinding, b: PlannedBinding) =>
  compareText(a.key, b.key) || compareText(a.sourceName ?? '', b.sourceName ?? '');

/** Turns one snapshot into bindings. */
export class PlanningCycle {
  readonly problems: Problem[] = [];
  readonly meter = new WorkMeter();
  readonly catalog: Catalog;
  readonly clusters: readonly PlannedCluster[];
  readonly context: SchedulingContext;
  readonly lookup: CircumstanceLookup;
  readonly policies: SelectorIndex<PropagationPolicy>;
  readonly overrides: SelectorIndex<OverridePolicy>;
  readonly binder: Binder;
  readonly bounds: Bounds;
  readonly autoscaling: Autoscaling;
  /** Every object that could be placed, by id. */
  readonly objects = new Map<string, Candidate>();
  /** Set once all are bound. */
  order?: Order;
  confinement?: Confinement;
  /** Absent where the repository has none. */
  quotas?: Quotas;
  /** Which of Git's objects are there for which others. */
  links: Links = new Map();
  /** Git's manifests by id. Under Karmada they are only read, and its bindings are what is placed. */
  readonly #manifests = new Map<string, CachedObject>();
  /** By key, each source's version of an object. */
  readonly #variants = new Map<string, Candidate[]>();
  #belongTogether: (one: Item, other: Item) => boolean = () => true;
  readonly #units = new Map<string, SchedulingUnit>();
  /** The bindings that need each dependency. */
  readonly #needs = new Map<string, PlannedBinding[]>();

  constructor(
    readonly snapshot: Snapshot,
    readonly cache: Cache,
  ) {
    const { objects, config } = snapshot.repository;
    const written = new Catalog(objects);
    const { clusters, states } = mergeClusters(written, snapshot, this.problems);
    this.clusters = clusters;
    this.context = new SchedulingContext(cache.fleet(states), snapshot.now, cache.plugins);
    this.bounds = cache.bounds(config.sources ?? NONE, this.context.fleet);
    const intruders = findIntruders(objects, config, (one, other) => this.bounds.overlap(one, other));
    for (const problem of intruders.values()) this.problems.push(problem);
    this.catalog = intruders.size > 0 ? new Catalog(objects.filter((one) => !intruders.has(one))) : written;
    this.lookup = new CircumstanceLookup(this.catalog, snapshot);
    this.policies = cache.policies(this.catalog.all('PropagationPolicy', 'ClusterPropagationPolicy'));
    this.overrides = cache.overrides(this.catalog.all('OverridePolicy', 'ClusterOverridePolicy'));
    this.binder = new Binder(
      cache,
      this.context.fleet,
      this.overrides,
      snapshot.live.bindings.map(withWholePlacement),
      this.#manifests,
    );
    this.autoscaling = new Autoscaling(this);
  }

  /** Returns what is left of the fleet's capacity. */
  *run(): Generator<void, Ledger> {
    const { schedulerName } = this.snapshot;
    for (const source of this.catalog.manifests) {
      const cached = this.autoscaling.counted(this.cache.objectFor(source));
      this.#manifests.set(cached.item.id, cached);
      if (this.meter.shouldYield()) yield;
    }
    this.#takeRetained();
    const quotas = this.catalog.sorted('FederatedResourceQuota');
    if (quotas.length > 0 && schedulerName === undefined) this.#takeAssignments(quotas);
    const items = Array.from(this.#manifests.values(), ({ item }) => item);
    this.#belongTogether = togetherness(items, this.bounds);
    yield* schedulerName === undefined ? this.#takeManifests() : this.#takeBindings(schedulerName);
    this.links = yield* this.cache.links(items, this.bounds, this.meter);
    const foreign = schedulerName === undefined ? undefined : this.binder.stored;
    if (foreign) this.#deferEarlyCompanions();
    const companions = new Companions(this.links, (id) => this.#units.get(id), foreign);
    const units = [...this.#units.values()];
    this.quotas = quotas.length > 0 ? new Quotas(quotas, units, this) : undefined;
    const allocate = () =>
      this.cache.allocator.allocate(units, companions, this.context, this.meter, this.quotas?.held);
    let allocation = yield* allocate();
    while (this.quotas && (yield* this.quotas.admit(allocation.placed))) allocation = yield* allocate();
    const { placed, ledger } = allocation;
    this.binder.verdicts = this.quotas?.verdicts;
    const placedOf = ({ cached }: Candidate): Placed | undefined =>
      placed.get(this.#units.get(cached.item.id) as SchedulingUnit);

    // An object that goes wherever others go (its leaders) is bound after them. So the order is: workloads and
    // Services, what is divided as they are, Ingresses, dependencies, then Namespaces.
    const divided: [Candidate, Placed][] = [];
    const dependencies: Candidate[] = [];
    const namespaces: Candidate[] = [];
    for (const one of [...this.objects.values()].sort((a, b) => compareText(a.cached.item.id, b.cached.item.id))) {
      const [own, { item }] = [placedOf(one), one.cached];
      if (DEPENDENCY_TYPES.has(item.type)) dependencies.push(one);
      else if (item.type === NAMESPACE && (!own || own.unit.rules.ref.kind === SOURCE_KIND)) namespaces.push(one);
      else if (own && item.source && isDivided(item.source.object)) divided.push([one, own]);
      else if (own) this.#lead(item, this.binder.bind(one, own), own.unit.rules.settings.propagateDeps);
      if (this.meter.shouldYield(own?.result.clusters.length)) yield;
    }
    if (schedulerName === undefined) {
      yield* this.autoscaling.bind(divided);
      this.#bindIngresses();
    }
    for (const one of dependencies) {
      const [own, leaders] = [placedOf(one), this.#needs.get(one.cached.item.id)?.sort(byKey)];
      if (own || leaders) this.binder.bind(one, own, leaders);
      if (this.meter.shouldYield(this.clusters.length)) yield;
    }
    yield* this.#bindNamespaces(namespaces, placedOf);
    if (this.overrides.policies.length > 0) this.#countOverrides(ledger);
    return ledger;
  }

  /** Where the Service or Ingress of a key is, as far as a MultiClusterService or MultiClusterIngress concerns it. */
  boundFor(owner: Sourced, key: string): PlannedBinding[] {
    const all = this.binder.entriesOf(key).map(({ binding }) => binding);
    const own = all.filter(({ source }) => !source || appliesTo(owner, source));
    if (own.length > 0 || this.bounds.tenantOf(owner)) return own;
    return all.filter(({ sourceName, tenant }) => !tenant && this.bounds.overlap(sourceName, owner.sourceName));
  }

  /** Whether a source has the object, which then is nowhere but where it is placed. */
  isBounded(key: string): boolean {
    return this.#variants.get(key)?.some(({ bound }) => bound) ?? false;
  }

  /** One that another source now brings to the same clusters has moved, and is not kept beside it. */
  #takeRetained(): void {
    const { objects = NONE } = this.snapshot.retained ?? {};
    const inGit = groupBy(objects.length > 0 ? this.#manifests.values() : NONE, ({ item }) => item.key);
    for (const source of objects) {
      const cached = this.cache.objectFor(source);
      const isRival = ({ item }: CachedObject) =>
        item.id === cached.item.id || this.bounds.overlap(item.source?.sourceName, source.sourceName);
      if (!inGit.get(cached.item.key)?.some(isRival)) this.#manifests.set(cached.item.id, cached);
    }
  }

  #takeAssignments(all: readonly Sourced<FederatedResourceQuota>[]): void {
    const manifests = Array.from(this.#manifests.values(), ({ item }) => item.source as Sourced);
    const overlap = (one?: string, other?: string) => this.bounds.overlap(one, other);
    const { quotas, displaced, problems } = assignedQuotas(all, manifests, this.snapshot.repository.config, overlap);
    this.problems.push(...problems);
    for (const source of displaced) this.#manifests.delete(this.cache.objectFor(source).item.id);
    for (const source of quotas) {
      const bound = this.bounds.of(source, undefined);
      const isOpen = (name: string) =>
        this.context.fleet.byName.get(name)?.removed === false && bound?.has(name) !== false;
      const cached = this.cache.objectFor(source);
      if (source.clusterNames.some(isOpen)) this.#manifests.set(cached.item.id, cached);
    }
  }

  *#takeManifests(): Generator<void> {
    const exports = groupBy(this.catalog.all('MultiClusterService'), ({ object }) => serviceKey(object.metadata));
    for (const [key, versions] of groupBy(this.#manifests.values(), ({ item }) => item.key)) {
      const stored = this.binder.stored.get(key);
      const variants = versions.map((cached) => {
        const source = cached.item.source as Sourced;
        const claims = cached.claims(this.policies);
        const policy = rankClaims(claims)[0]?.policy;
        const written = isMemberQuota(source) ? source.rules : policy && rulesOf(policy);
        const own = source.isOld ? retainedRules(cached, claims, stored) : written;
        const exported = exports.get(source.isOld ? '' : key)?.filter((one) => appliesTo(one, source));
        const service = exported?.find(({ sourceName }) => sourceName) ?? exported?.[0];
        const rules = service ? cached.rules.for([service, own], () => serviceRules(service, own)) : own;
        const [{ sourceName }, bound] = [source, this.bounds.of(source, stored)];
        return { cached, sourceName, bound, rules: rulesWithin(rules, bound, sourceName) };
      });
      for (const candidate of withHistories(variants, stored)) this.#take(candidate, stored);
      if (this.meter.shouldYield()) yield;
    }
  }

  *#takeBindings(schedulerName: string): Generator<void> {
    const inGit = new Map<string, Sourced>(this.policies.policies.map((p) => [policyPath(rulesOf(p).ref), p]));
    for (const binding of this.binder.stored.values()) {
      const { spec, metadata } = binding;
      // A binding with no placement only carries a dependency, and Karmada fills it in.
      if ((spec.schedulerName || 'default-scheduler') !== schedulerName || !spec.placement) continue;
      const cached = this.cache.boundObjectFor(spec);
      const ref = boundPolicy(binding);
      const annotations = (inGit.get(policyPath(ref))?.object.metadata ?? metadata).annotations;
      const make = () => makeRules(ref, spec.placement ?? {}, spec, annotations);
      const rules = cached.rules.for([policyPath(ref), annotations], make);
      const template = this.#manifests.get(cached.item.key)?.item.source;
      const bound = template ? this.bounds.of(template, binding) : this.bounds.ofStray(binding, this.snapshot.unread);
      this.#take({ cached, bound, rules: rulesWithin(rules, bound) ?? { ...rules, bound }, history: binding }, binding);
      if (this.meter.shouldYield()) yield;
    }
  }

  #take(candidate: Candidate, stored: Binding | undefined): void {
    const { cached, rules, history } = candidate;
    const { item } = cached;
    this.objects.set(item.id, candidate);
    append(this.#variants, item.key, candidate);
    if (!rules) return;
    const manifest = item.type === JOB ? this.#manifests.get(item.id)?.item : undefined;
    const circumstances = this.lookup.circumstances(item, rules, stored);
    const reruns = manifest?.source && runsOnce(manifest.source, this.snapshot.repository.config);
    const job = manifest && { ...jobFactsOf(manifest), ...(reruns && jobVersionOf(manifest.source as Sourced)) };
    const all = job ? { ...circumstances, job } : circumstances;
    const overrides = this.context.fleet.hasNodes && cached.overrides(this.overrides, this.cache.noOverrides).chain;
    this.#units.set(item.id, cached.unit(rules, history, all, overrides ? cached.pods(overrides) : undefined));
  }

  #deferEarlyCompanions(): void {
    const early = earlyCompanions(this.links, {
      isUndecided: ({ key }) => {
        const unit = this.#units.get(key);
        return unit?.previous.length === 0 && (this.context.view(unit.rules).chooses || unit.groups !== undefined);
      },
      isBound: ({ key }) => this.binder.stored.has(key),
      isSelected: ({ key }) => Boolean(this.#manifests.get(key)?.claims(this.policies).length),
    });
    for (const [key, problem] of early) {
      this.#units.delete(key);
      this.problems.push(problem);
    }
  }

  /** Load is of what is delivered. This comes after all scheduling, so that an override moves nothing. */
  #countOverrides(ledger: Ledger): void {
    for (const { binding, inputs } of this.binder.entries.values()) {
      binding.delivered?.forEach(({ name, replicas = 0 }, index) => {
        const cluster = this.context.fleet.byName.get(name);
        const extra = replicas - (binding.clusters[index]?.replicas ?? 0);
        // A cluster that reports its capacity counts what runs by itself.
        if (cluster?.declaredCapacity) ledger.debit(inputs.item.demand, [cluster.index, extra]);
      });
    }
  }

  #lead(item: Item, binding: PlannedBinding, propagateDeps: boolean | undefined): void {
    if (!propagateDeps || !item.source) return;
    const needs = new Map(dependenciesOf(item).map((dependency) => [dependency.key, dependency]));
    for (const key of new Set([...needs.keys(), ...(this.snapshot.retained?.uses.get(item.id) ?? NONE)])) {
      const versions = this.#variants.get(key)?.filter(({ cached }) => this.#belongTogether(item, cached.item)) ?? NONE;
      for (const { cached } of versions) append(this.#needs, cached.item.id, binding);
      const { kind, name, optional = true } = needs.get(key) ?? {};
      if (versions.length === 0 && !optional) {
        const text = `needs the ${kind} ${name}, which is not in the repository and has to exist on its clusters.`;
        this.problems.push(warning(item.source, text));
      }
    }
  }

  #bindIngresses(): void {
    const made = this.catalog.sorted('MultiClusterIngress').map((source) => {
      const cached = this.cache.objectFor(memberIngress(source));
      return { source, cached, sourceName: source.sourceName, bound: this.bounds.of(source, undefined) };
    });
    for (const [key, variants] of groupBy(made, ({ cached }) => cached.item.key)) {
      if (this.#variants.get(key)?.some(({ bound }) => variants.some((one) => one.bound?.tenant === bound?.tenant))) {
        const text = `gets no Ingress of its own, since the repository has ${describe(variants[0].cached.item.resource)}. Rename one.`;
        for (const { source } of variants) this.problems.push(warning(source, text));
        continue;
      }
      for (const candidate of withHistories(variants, this.binder.stored.get(key))) {
        const { source, cached, bound } = candidate;
        if (bound?.names.length === 0) continue;
        const { kind, metadata } = source.object;
        const backends = backendsOf(source.object).flatMap((name) =>
          this.boundFor(source, serviceKey({ ...metadata, name })),
        );
        this.objects.set(cached.item.id, candidate);
        this.#lead(cached.item, this.binder.bind(candidate, undefined, backends, policyRef(kind, metadata)), true);
      }
    }
  }

  *#bindNamespaces(
    namespaces: readonly Candidate[],
    placedOf: (one: Candidate) => Placed | undefined,
  ): Generator<void> {
    if (namespaces.length === 0) return;
    const contents = groupBy(this.binder.entries.values(), ({ binding }) => binding.resource.namespace);
    for (const one of namespaces) {
      const { item } = one.cached;
      const inside = (contents.get(item.resource.name) ?? NONE)
        .flatMap(({ inputs, binding }) => (this.#belongTogether(inputs.item, item) ? binding : NONE))
        .sort(byKey);
      const own = placedOf(one);
      if (own || (inside.length > 0 && one.bound?.names.length !== 0)) this.binder.bind(one, own, inside);
      if (this.meter.shouldYield(this.clusters.length * inside.length)) yield;
    }
  }
}
