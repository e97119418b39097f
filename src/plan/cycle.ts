import type { Binding } from '../api/binding.ts';
import { compareText, describe } from '../api/object.ts';
import type { OverridePolicy } from '../api/override.ts';
import type { PropagationPolicy } from '../api/policy.ts';
import type { Problem } from '../api/problem.ts';
import type { Sourced } from '../api/repository.ts';
import { append, NONE } from '../lib/collections.ts';
import { Binder } from './binder.ts';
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
import { NAMESPACE } from './item.ts';
import { JOB, jobFactsOf } from './job.ts';
import { rankClaims, type SelectorIndex } from './match.ts';
import { backendsOf, memberIngress, serviceKey, serviceRules } from './networking.ts';
import { boundPolicy, makeRules, policyPath, policyRef, type Rules, rulesOf } from './rules.ts';
import type { Placed } from './schedule/allocate.ts';
import { SchedulingContext } from './schedule/context.ts';
import type { SchedulingUnit } from './schedule/unit.ts';
import type { PlannedBinding, PlannedCluster, Snapshot } from './types.ts';
import { warning } from './words.ts';
import { WorkMeter } from './work-meter.ts';

const byKey = (a: { key: string }, b: { key: string }) => compareText(a.key, b.key);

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
  /** Every object that could be placed, by key. */
  readonly objects = new Map<string, CachedObject>();
  /** Which of Git's objects are there for which others. */
  links: Links = new Map();
  /** Git's manifests by key. Under Karmada they are only read, and its bindings are what is placed. */
  readonly #manifests: Map<string, CachedObject>;
  readonly #units = new Map<string, SchedulingUnit>();
  /** The bindings that need each dependency. */
  readonly #needs = new Map<string, PlannedBinding[]>();

  constructor(
    readonly snapshot: Snapshot,
    readonly cache: Cache,
  ) {
    this.catalog = new Catalog(snapshot.repository.objects);
    const { clusters, states } = mergeClusters(this.catalog, snapshot, this.problems);
    this.clusters = clusters;
    this.context = new SchedulingContext(cache.fleet(states), snapshot.now, cache.plugins);
    this.lookup = new CircumstanceLookup(this.catalog, snapshot);
    this.policies = cache.policies(this.catalog.all('PropagationPolicy', 'ClusterPropagationPolicy'));
    this.overrides = cache.overrides(this.catalog.all('OverridePolicy', 'ClusterOverridePolicy'));
    this.#manifests = snapshot.schedulerName === undefined ? this.objects : new Map();
    this.binder = new Binder(cache, this.context.fleet, this.overrides, snapshot.live.bindings, this.#manifests);
  }

  /** Returns what is left of the fleet's capacity. */
  *run(): Generator<void, Ledger> {
    const { schedulerName } = this.snapshot;
    yield* schedulerName === undefined ? this.#takeManifests() : this.#takeBindings(schedulerName);
    const items = Array.from(this.#manifests.values(), ({ item }) => item);
    this.links = yield* this.cache.links(items, this.meter);
    const foreign = schedulerName === undefined ? undefined : this.binder.stored;
    if (foreign) this.#deferEarlyCompanions();
    const companions = new Companions(this.links, (key) => this.#units.get(key), foreign);
    const units = [...this.#units.values()];
    const { placed, ledger } = yield* this.cache.allocator.allocate(units, companions, this.context, this.meter);
    const placedOf = (cached: CachedObject): Placed | undefined =>
      placed.get(this.#units.get(cached.item.key) as SchedulingUnit);

    // An object that goes wherever others go (its leaders) is bound after them. So the order is: workloads and
    // Services, Ingresses, dependencies, then Namespaces.
    const dependencies: CachedObject[] = [];
    const namespaces: CachedObject[] = [];
    for (const cached of [...this.objects.values()].sort((a, b) => byKey(a.item, b.item))) {
      const own = placedOf(cached);
      if (DEPENDENCY_TYPES.has(cached.item.type)) dependencies.push(cached);
      else if (own) this.#lead(cached, this.binder.bind(cached, own), own.unit.rules.settings.propagateDeps);
      else if (cached.item.type === NAMESPACE) namespaces.push(cached);
      if (this.meter.shouldYield(own?.result.clusters.length)) yield;
    }
    if (schedulerName === undefined) this.#bindIngresses();
    for (const cached of dependencies) {
      const [own, leaders] = [placedOf(cached), this.#needs.get(cached.item.key)?.sort(byKey)];
      if (own || leaders) this.binder.bind(cached, own, leaders);
      if (this.meter.shouldYield(this.clusters.length)) yield;
    }
    yield* this.#bindNamespaces(namespaces);
    if (this.overrides.policies.length > 0) this.#countOverrides(ledger);
    return ledger;
  }

  *#takeManifests(): Generator<void> {
    const services = new Map(
      this.catalog.all('MultiClusterService').map((mcs) => [serviceKey(mcs.object.metadata), mcs]),
    );
    for (const source of this.catalog.manifests) {
      const cached = this.cache.objectFor(source);
      const policy = rankClaims(cached.claims(this.policies))[0]?.policy;
      const own = policy && rulesOf(policy);
      const service = services.get(cached.item.key);
      const rules = service ? cached.rules.for([service, own], () => serviceRules(service, own)) : own;
      this.#take(cached, rules, this.binder.stored.get(cached.item.key));
      if (this.meter.shouldYield()) yield;
    }
  }

  *#takeBindings(schedulerName: string): Generator<void> {
    for (const source of this.catalog.manifests) {
      const cached = this.cache.objectFor(source);
      this.#manifests.set(cached.item.key, cached);
      if (this.meter.shouldYield()) yield;
    }
    const inGit = new Map<string, Sourced>(this.policies.policies.map((p) => [policyPath(rulesOf(p).ref), p]));
    for (const binding of this.binder.stored.values()) {
      const { spec, metadata } = binding;
      // A binding with no placement only carries a dependency, and Karmada fills it in.
      if ((spec.schedulerName || 'default-scheduler') !== schedulerName || !spec.placement) continue;
      const cached = this.cache.boundObjectFor(spec);
      const ref = boundPolicy(binding);
      const annotations = (inGit.get(policyPath(ref))?.object.metadata ?? metadata).annotations;
      const make = () => makeRules(ref, spec.placement ?? {}, spec, annotations);
      this.#take(cached, cached.rules.for([policyPath(ref), annotations], make), binding);
      if (this.meter.shouldYield()) yield;
    }
  }

  #take(cached: CachedObject, rules: Rules | undefined, stored: Binding | undefined): void {
    const { item } = cached;
    this.objects.set(item.key, cached);
    if (!rules) return;
    const manifest = item.type === JOB ? this.#manifests.get(item.key)?.item : undefined;
    const circumstances = this.lookup.circumstances(item, rules, stored);
    const all = manifest ? { ...circumstances, job: jobFactsOf(manifest) } : circumstances;
    this.#units.set(item.key, cached.unit(rules, stored, all));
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

  #lead({ item }: CachedObject, binding: PlannedBinding, propagateDeps: boolean | undefined): void {
    if (!propagateDeps || !item.source) return;
    for (const { key, kind, name, optional } of dependenciesOf(item)) {
      if (this.objects.has(key)) append(this.#needs, key, binding);
      else if (!optional) {
        const text = `needs the ${kind} ${name}, which is not in the repository and has to exist on its clusters.`;
        this.problems.push(warning(item.source, text));
      }
    }
  }

  #bindIngresses(): void {
    for (const source of this.catalog.sorted('MultiClusterIngress')) {
      const { kind, metadata } = source.object;
      const cached = this.cache.objectFor(memberIngress(source));
      if (this.objects.has(cached.item.key)) {
        const text = `gets no Ingress of its own, since the repository has ${describe(cached.item.resource)}. Rename one.`;
        this.problems.push(warning(source, text));
        continue;
      }
      const backends = backendsOf(source.object).flatMap(
        (name) => this.binder.entries.get(serviceKey({ ...metadata, name }))?.binding ?? NONE,
      );
      this.objects.set(cached.item.key, cached);
      this.#lead(cached, this.binder.bind(cached, undefined, backends, policyRef(kind, metadata)), true);
    }
  }

  *#bindNamespaces(namespaces: readonly CachedObject[]): Generator<void> {
    if (namespaces.length === 0) return;
    const contents = new Map<string | undefined, PlannedBinding[]>();
    for (const { binding } of this.binder.entries.values()) append(contents, binding.resource.namespace, binding);
    for (const cached of namespaces) {
      const inside = contents.get(cached.item.resource.name)?.sort(byKey);
      if (inside) this.binder.bind(cached, undefined, inside);
      if (this.meter.shouldYield(this.clusters.length * (inside?.length ?? 0))) yield;
    }
  }
}
