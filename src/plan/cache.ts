import type { BindingSpec } from '../api/binding.ts';
import type { Config } from '../api/config.ts';
import type { OverridePolicy } from '../api/override.ts';
import type { PropagationPolicy } from '../api/policy.ts';
import type { Sourced } from '../api/repository.ts';
import type { Source } from '../api/source.ts';
import { NONE, obtain, sameItems } from '../lib/collections.ts';
import { CachedObject } from './cached-object.ts';
import { findLinks, type Links } from './companions/links.ts';
import { type ClusterSet, type ClusterState, clusterSetOf } from './fleet/cluster-info.ts';
import { boundItem, type Item, itemOf } from './item.ts';
import { SelectorIndex } from './match.ts';
import { Memo } from './memo.ts';
import { type OrderFound, orderOf } from './order/order.ts';
import type { Plugin } from './plugin.ts';
import { Chain } from './render/overrides.ts';
import { Allocator } from './schedule/allocate.ts';
import { aimOf, Bounds } from './sources/bounds.ts';
import type { PlannedBinding } from './types.ts';
import type { WorkMeter } from './work-meter.ts';

/** What one planning cycle leaves for the next. It is keyed by inputs, so a cycle may be dropped half-way. */
export class Cache {
  readonly allocator = new Allocator();
  readonly noOverrides = new Chain();
  readonly #objects = new WeakMap<Sourced | BindingSpec, CachedObject>();
  readonly #fleet = new Memo<ClusterSet>();
  readonly #policies = new Memo<SelectorIndex<PropagationPolicy>>();
  readonly #overrides = new Memo<SelectorIndex<OverridePolicy>>();
  readonly #order = new Memo<OrderFound>();
  readonly #bounds = new Memo<Bounds>();
  #links?: { readonly items: readonly Item[]; readonly bounds?: Bounds; readonly links: Links };

  constructor(
    readonly kinds: Config['kinds'],
    readonly plugins: readonly Plugin[],
  ) {}

  objectFor(source: Sourced): CachedObject {
    return obtain(this.#objects, source, () => new CachedObject(itemOf(source, this.kinds)));
  }

  boundObjectFor(spec: BindingSpec): CachedObject {
    return obtain(this.#objects, spec, () => new CachedObject(boundItem(spec, this.kinds)));
  }

  fleet(states: readonly ClusterState[]): ClusterSet {
    const brief = states.map((state) => ({ ...state, apis: state.apis?.stamp, capacity: state.capacity?.stamp }));
    return this.#fleet.for([JSON.stringify(brief)], () => clusterSetOf(states));
  }

  bounds(sources: readonly Source[], fleet: ClusterSet): Bounds {
    const aims = JSON.stringify(sources.map((source) => [source.name, aimOf(source), source.namespaces]));
    return this.#bounds.for([aims, fleet], () => new Bounds(sources, fleet));
  }

  order(
    parts: readonly PlannedBinding[],
    config: Config,
    bounds: Bounds,
    unread: readonly string[] = NONE,
  ): OrderFound {
    const objects = parts.flatMap(({ key, source }) => (source ? { key, source } : []));
    const settings = JSON.stringify([
      unread,
      config.syncWaves,
      config.sources?.map(({ dependsOn, wait }) => [dependsOn, wait]),
    ]);
    return this.#order.for([settings, bounds, ...objects.map(({ source }) => source)], () =>
      orderOf(objects, config, (one, other) => bounds.overlap(one, other), unread),
    );
  }

  *links(items: readonly Item[], bounds: Bounds, meter: WorkMeter): Generator<void, Links> {
    const known = this.#links;
    if (known && sameItems(known.items, items) && (known.bounds ?? bounds) === bounds) return known.links;
    const links = yield* findLinks(items, bounds, meter);
    // Without sources, no link depends on the fleet.
    this.#links = {
      items,
      links,
      bounds: items.some(({ id, key, source }) => id !== key || source?.boundBy) ? bounds : undefined,
    };
    return links;
  }

  policies(policies: readonly Sourced<PropagationPolicy>[]): SelectorIndex<PropagationPolicy> {
    return this.#policies.for(policies, () => new SelectorIndex(policies));
  }

  overrides(policies: readonly Sourced<OverridePolicy>[]): SelectorIndex<OverridePolicy> {
    return this.#overrides.for(policies, () => new SelectorIndex(policies));
  }
}
