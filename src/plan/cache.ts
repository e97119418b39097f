import type { BindingSpec } from '../api/binding.ts';
import type { Config } from '../api/config.ts';
import { keyOf, type Typed } from '../api/object.ts';
import type { OverridePolicy } from '../api/override.ts';
import type { PropagationPolicy } from '../api/policy.ts';
import type { Sourced } from '../api/repository.ts';
import { obtain, remembered, sameItems } from '../lib/collections.ts';
import { Fleet, type SiteState } from './fleet/site.ts';
import { boundItem, itemOf } from './item.ts';
import { SelectorIndex } from './match.ts';
import type { Plugin } from './plugin.ts';
import { Chain } from './render/overrides.ts';
import { Allocator } from './schedule/allocate.ts';
import { Slot } from './slot.ts';

export const storedKey = remembered((spec: BindingSpec): string => keyOf(spec.resource));

/** What one pass leaves for the next. All of it is keyed by its inputs, so a pass may be dropped half-way. */
export class Cache {
  readonly allocator = new Allocator();
  readonly noOverrides = new Chain();
  readonly #slots = new WeakMap<Sourced | BindingSpec, Slot>();
  #fleet?: Fleet;
  #policies = new SelectorIndex<PropagationPolicy>([]);
  #overrides = new SelectorIndex<OverridePolicy>([]);

  constructor(
    readonly kinds: Config['kinds'],
    readonly plugins: readonly Plugin[],
  ) {}

  slot(source: Sourced): Slot {
    return this.#slots.get(source) ?? obtain(this.#slots, source, () => new Slot(itemOf(source, this.kinds)));
  }

  boundSlot(spec: BindingSpec): Slot {
    return obtain(this.#slots, spec, () => new Slot(boundItem(spec, this.kinds)));
  }

  fleet(states: readonly SiteState[]): Fleet {
    this.#fleet = Fleet.of(states, this.#fleet);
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
