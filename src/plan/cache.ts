import type { BindingSpec } from '../api/binding.ts';
import type { Config } from '../api/config.ts';
import type { OverridePolicy } from '../api/override.ts';
import type { PropagationPolicy } from '../api/policy.ts';
import type { Sourced } from '../api/repository.ts';
import { obtain } from '../lib/collections.ts';
import { CachedObject } from './cached-object.ts';
import { type ClusterSet, type ClusterState, clusterSetOf } from './fleet/cluster-info.ts';
import { boundItem, itemOf } from './item.ts';
import { SelectorIndex } from './match.ts';
import { Memo } from './memo.ts';
import type { Plugin } from './plugin.ts';
import { Chain } from './render/overrides.ts';
import { Allocator } from './schedule/allocate.ts';

/** What one planning cycle leaves for the next. It is keyed by inputs, so a cycle may be dropped half-way. */
export class Cache {
  readonly allocator = new Allocator();
  readonly noOverrides = new Chain();
  readonly #objects = new WeakMap<Sourced | BindingSpec, CachedObject>();
  readonly #fleet = new Memo<ClusterSet>();
  readonly #policies = new Memo<SelectorIndex<PropagationPolicy>>();
  readonly #overrides = new Memo<SelectorIndex<OverridePolicy>>();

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

  policies(policies: readonly Sourced<PropagationPolicy>[]): SelectorIndex<PropagationPolicy> {
    return this.#policies.for(policies, () => new SelectorIndex(policies));
  }

  overrides(policies: readonly Sourced<OverridePolicy>[]): SelectorIndex<OverridePolicy> {
    return this.#overrides.for(policies, () => new SelectorIndex(policies));
  }
}
