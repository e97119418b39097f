import type { BindingSpec } from '../api/binding.ts';
import type { Config } from '../api/config.ts';
import type { OverridePolicy } from '../api/override.ts';
import type { PropagationPolicy } from '../api/policy.ts';
import type { Sourced } from '../api/repository.ts';
import { obtain, sameItems } from '../lib/collections.ts';
import { CachedObject } from './cached-object.ts';
import { findLinks, type Links } from './companions/links.ts';
import { type ClusterSet, type ClusterState, clusterSetOf } from './fleet/cluster-info.ts';
import { boundItem, type Item, itemOf } from './item.ts';
import { SelectorIndex } from './match.ts';
import { Memo } from './memo.ts';
import type { Plugin } from './plugin.ts';
import { Chain } from './render/overrides.ts';
import { Allocator } from './schedule/allocate.ts';
import type { WorkMeter } from './work-meter.ts';

/** What one planning cycle leaves for the next. It is keyed by inputs, so a cycle may be dropped half-way. */
export class Cache {
  readonly allocator = new Allocator();
  readonly noOverrides = new Chain();
  readonly #objects = new WeakMap<Sourced | BindingSpec, CachedObject>();
  readonly #fleet = new Memo<ClusterSet>();
  readonly #policies = new Memo<SelectorIndex<PropagationPolicy>>();
  readonly #overrides = new Memo<SelectorIndex<OverridePolicy>>();
  #links?: { readonly items: readonly Item[]; readonly links: Links };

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

  *links(items: readonly Item[], meter: WorkMeter): Generator<void, Links> {
    if (this.#links && sameItems(this.#links.items, items)) return this.#links.links;
    const links = yield* findLinks(items, meter);
    this.#links = { items, links };
    return links;
  }

  policies(policies: readonly Sourced<PropagationPolicy>[]): SelectorIndex<PropagationPolicy> {
    return this.#policies.for(policies, () => new SelectorIndex(policies));
  }

  overrides(policies: readonly Sourced<OverridePolicy>[]): SelectorIndex<OverridePolicy> {
    return this.#overrides.for(policies, () => new SelectorIndex(policies));
  }
}
