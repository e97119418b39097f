import type { Binding } from '../api/binding.ts';
import { compareText, describe } from '../api/object.ts';
import type { OverridePolicy } from '../api/override.ts';
import type { PropagationPolicy } from '../api/policy.ts';
import type { Problem } from '../api/problem.ts';
import type { Sourced } from '../api/repository.ts';
import { append, NONE } from '../lib/collections.ts';
import { Binder } from './binder.ts';
import type { Cache } from './cache.ts';
import { Catalog } from './catalog.ts';
import { DEPENDENCY_TYPES, dependenciesOf } from './dependencies.ts';
import { takeInventory } from './fleet/inventory.ts';
import type { Ledger } from './fleet/ledger.ts';
import { Intake } from './intake.ts';
import { NAMESPACE } from './item.ts';
import type { SelectorIndex } from './match.ts';
import { backendsOf, memberIngress, serviceKey, serviceRules } from './networking.ts';
import { Pace } from './pace.ts';
import { boundPolicy, makeRules, policyPath, policyRef, type Rules, rulesOf } from './rules.ts';
import type { Placed } from './schedule/allocate.ts';
import type { Job } from './schedule/job.ts';
import { Survey } from './schedule/survey.ts';
import type { Slot } from './slot.ts';
import type { PlannedBinding, PlannedCluster, Snapshot } from './types.ts';
import { warning } from './words.ts';

const byKey = (a: { key: string }, b: { key: string }) => compareText(a.key, b.key);

/** Turns one snapshot into bindings. */
export class Pass {
  readonly problems: Problem[] = [];
  readonly pace = new Pace();
  readonly catalog: Catalog;
  readonly clusters: readonly PlannedCluster[];
  readonly survey: Survey;
  readonly intake: Intake;
  readonly policies: SelectorIndex<PropagationPolicy>;
  readonly overrides: SelectorIndex<OverridePolicy>;
  readonly binder: Binder;
  /** Every object that could be placed, by key. */
  readonly slots = new Map<string, Slot>();
  readonly #jobs = new Map<Slot, Job>();
  /** The bindings that need each dependency. */
  readonly #needs = new Map<string, PlannedBinding[]>();

  constructor(
    readonly snapshot: Snapshot,
    readonly cache: Cache,
  ) {
    this.catalog = new Catalog(snapshot.repository.objects);
    const { clusters, states } = takeInventory(this.catalog, snapshot, this.problems);
    this.clusters = clusters;
    this.survey = new Survey(cache.fleet(states), snapshot.now, cache.plugins);
    this.intake = new Intake(this.catalog, snapshot);
    this.policies = cache.policies(this.catalog.all('PropagationPolicy', 'ClusterPropagationPolicy'));
    this.overrides = cache.overrides(this.catalog.all('OverridePolicy', 'ClusterOverridePolicy'));
    this.binder = new Binder(cache, this.survey.fleet, this.overrides, snapshot.live.bindings);
  }

  /** Returns what is left of the fleet's capacity. */
  *run(): Generator<void, Ledger> {
    const { schedulerName } = this.snapshot;
    yield* schedulerName === undefined ? this.#takeManifests() : this.#takeBindings(schedulerName);
    const { placed, ledger } = yield* this.cache.allocator.allocate([...this.#jobs.values()], this.survey, this.pace);
    const placedOf = (slot: Slot): Placed | undefined => placed.get(this.#jobs.get(slot) as Job);

    // Leaders come before their followers: workloads and Services, Ingresses, dependencies, then Namespaces.
    const dependencies: Slot[] = [];
    const namespaces: Slot[] = [];
    for (const slot of [...this.slots.values()].sort((a, b) => byKey(a.item, b.item))) {
      const own = placedOf(slot);
      if (DEPENDENCY_TYPES.has(slot.item.type)) dependencies.push(slot);
      else if (own) this.#lead(slot, this.binder.bind(slot, own), own.job.rules.settings.propagateDeps);
      else if (slot.item.type === NAMESPACE) namespaces.push(slot);
      if (this.pace.due(own?.decision.clusters.length)) yield;
    }
    if (schedulerName === undefined) this.#bindIngresses();
    for (const slot of dependencies) {
      const [own, leaders] = [placedOf(slot), this.#needs.get(slot.item.key)?.sort(byKey)];
      if (own || leaders) this.binder.bind(slot, own, leaders);
      if (this.pace.due(this.clusters.length)) yield;
    }
    yield* this.#bindNamespaces(namespaces);
    return ledger;
  }

  *#takeManifests(): Generator<void> {
    const services = new Map(
      this.catalog.all('MultiClusterService').map((source) => {
        const { namespace, name } = source.object.metadata;
        return [serviceKey(namespace, name), source];
      }),
    );
    for (const source of this.catalog.manifests) {
      const slot = this.cache.slot(source);
      const policy = slot.policy(this.policies);
      const own = policy && rulesOf(policy);
      const service = services.get(slot.item.key);
      const rules = service ? slot.rules([service, own], () => serviceRules(service, own)) : own;
      this.#take(slot, rules, this.binder.stored.get(slot.item.key));
      if (this.pace.due()) yield;
    }
  }

  *#takeBindings(schedulerName: string): Generator<void> {
    const inGit = new Map<string, Sourced>(this.policies.policies.map((p) => [policyPath(rulesOf(p).ref), p]));
    for (const binding of this.binder.stored.values()) {
      const { spec, metadata } = binding;
      // One with no placement only carries a dependency, and Karmada fills it in.
      if ((spec.schedulerName || 'default-scheduler') !== schedulerName || !spec.placement) continue;
      const slot = this.cache.boundSlot(spec);
      const ref = boundPolicy(binding);
      const annotations = (inGit.get(policyPath(ref))?.object.metadata ?? metadata).annotations;
      const make = () => makeRules(ref, spec.placement ?? {}, spec, annotations);
      this.#take(slot, slot.rules([policyPath(ref), annotations], make), binding);
      if (this.pace.due()) yield;
    }
  }

  #take(slot: Slot, rules: Rules | undefined, stored: Binding | undefined): void {
    this.slots.set(slot.item.key, slot);
    if (rules) this.#jobs.set(slot, slot.job(rules, stored, this.intake.circumstances(slot.item, rules, stored)));
  }

  #lead({ item }: Slot, binding: PlannedBinding, propagateDeps: boolean | undefined): void {
    if (!propagateDeps || !item.source) return;
    for (const { key, kind, name, optional } of dependenciesOf(item)) {
      if (this.slots.has(key)) append(this.#needs, key, binding);
      else if (!optional) {
        const text = `needs the ${kind} ${name}, which is not in the repository and has to exist on its clusters.`;
        this.problems.push(warning(item.source, text));
      }
    }
  }

  #bindIngresses(): void {
    for (const source of this.catalog.sorted('MultiClusterIngress')) {
      const { kind, metadata } = source.object;
      const slot = this.cache.slot(memberIngress(source));
      if (this.slots.has(slot.item.key)) {
        const text = `gets no Ingress of its own, since the repository has ${describe(slot.item.resource)}. Rename one.`;
        this.problems.push(warning(source, text));
        continue;
      }
      const backends = backendsOf(source.object).flatMap(
        (name) => this.binder.entries.get(serviceKey(metadata.namespace, name))?.binding ?? NONE,
      );
      this.slots.set(slot.item.key, slot);
      this.#lead(slot, this.binder.bind(slot, undefined, backends, policyRef(kind, metadata)), true);
    }
  }

  *#bindNamespaces(namespaces: readonly Slot[]): Generator<void> {
    if (namespaces.length === 0) return;
    const contents = new Map<string | undefined, PlannedBinding[]>();
    for (const { binding } of this.binder.entries.values()) append(contents, binding.resource.namespace, binding);
    for (const slot of namespaces) {
      const inside = contents.get(slot.item.resource.name)?.sort(byKey);
      if (inside) this.binder.bind(slot, undefined, inside);
      if (this.pace.due(this.clusters.length * (inside?.length ?? 0))) yield;
    }
  }
}
