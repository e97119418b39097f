import type { BindingSpec } from '../api/binding.ts';
import type { Config } from '../api/config.ts';
import { keyOf, type Typed } from '../api/object.ts';
import type { OverridePolicy } from '../api/override.ts';
import type { PropagationPolicy } from '../api/policy.ts';
import type { Sourced } from '../api/repository.ts';
import { obtain, remembered, sameItems } from '../lib/collections.ts';
import { CachedObject } from './cached-object.ts';
import { ClusterSet, type ClusterState } from './fleet/cluster-info.ts';
import { boundItem, itemOf } from './item.ts';
import { SelectorIndex } from './match.ts';
import type { Plugin } from './plugin.ts';
import { Chain } from './render/overrides.ts';
import { Allocator } from './schedule/allocate.ts';

export const storedKey = remembered((spec: BindingSpec): string => keyOf(spec.resource));

/** What one planning cycle leaves for the next. It is keyed by inputs, so a cycle may be dropped half-way. */
export class Cache {
  readonly allocator = new Allocator();
  readonly noOverrides = new Chain();
  readonly #objects = new WeakMap<Sourced | BindingSpec, CachedObject>();
  #fleet?: ClusterSet;
  #policies = new SelectorIndex<PropagationPolicy>([]);
  #overrides = new SelectorIndex<OverridePolicy>([]);

  constructor(
    readonly kinds: Config['kinds'],
    readonly plugins: readonly Plugin[],
  ) {}

  objectFor(source: Sourced): CachedObject {
    return (
      this.#objects.get(source) ?? obtain(this.#objects, source, () => new CachedObject(itemOf(source, this.kinds)))
    );
  }

  boundObjectFor(spec: BindingSpec): CachedObject {
    return obtain(this.#objects, spec, () => new CachedObject(boundItem(spec, this.kinds)));
  }

  fleet(states: readonly ClusterState[]): ClusterSet {
    this.#fleet = ClusterSet.of(states, this.#fleet);
    return this.#fleet;
  }

  policies(policies: readonly Sourced<PropagationPolicy>[]): SelectorIndex<PropagationPolicy> {
    this.#policies = renewed(this.#policies, policies);
    return this.#policies;
  }

  overrides(policies: readonly Sourced<OverridePolicy>[]): SelectorIndex<OverridePolicy> {
    this.#overrides = renewed(this.#overrides, policies);
    return this.#overrides;
  }
}

function renewed<Policy extends Typed<object>>(index: SelectorIndex<Policy>, policies: readonly Sourced<Policy>[]) {
  return sameItems(index.policies, policies) ? index : new SelectorIndex(policies);
}
