import { type Binding, bindingsByKey } from '../api/binding.ts';
import type { OverridePolicy } from '../api/override.ts';
import { NONE } from '../lib/collections.ts';
import type { Cache } from './cache.ts';
import type { CachedBinding, CachedObject } from './cached-object.ts';
import type { ClusterSet } from './fleet/cluster-info.ts';
import type { SelectorIndex } from './match.ts';
import { distinctBindingName } from './names.ts';
import type { Placed } from './schedule/allocate.ts';
import type { PlannedBinding, PolicyRef } from './types.ts';

/** Collects a planning cycle's bindings, and gives each a name that no other has. */
export class Binder {
  readonly entries = new Map<string, CachedBinding>();
  readonly stored: ReadonlyMap<string, Binding>;
  #taken?: Set<string>;

  constructor(
    private readonly cache: Cache,
    private readonly fleet: ClusterSet,
    private readonly overrides: SelectorIndex<OverridePolicy>,
    private readonly live: readonly Binding[],
    /** Git's manifests by key. */
    private readonly manifests: ReadonlyMap<string, CachedObject>,
  ) {
    this.stored = bindingsByKey(live);
  }

  bind(
    cached: CachedObject,
    placed?: Placed,
    leaders: readonly PlannedBinding[] = NONE,
    ingress?: PolicyRef,
  ): PlannedBinding {
    const { item } = cached;
    const earlier = this.stored.get(item.key);
    const name = earlier?.metadata.name || this.#newName(cached);
    const inGit = item.source ? undefined : this.manifests.get(item.key);
    const inputs = {
      item,
      template: inGit?.item,
      name,
      fleet: this.fleet,
      earlier: earlier?.spec,
      placed,
      leaders,
      ingress,
    };
    const entry = cached.entry(inputs, (inGit ?? cached).overrides(this.overrides, this.cache.noOverrides).chain);
    this.entries.set(item.key, entry);
    return entry.binding;
  }

  /** Kinds of one name in two API groups would otherwise share a binding. */
  #newName({ item: { resource }, plainName }: CachedObject): string {
    this.#taken ??= new Set(this.live.map(({ metadata }) => `${metadata.namespace ?? ''}/${metadata.name}`));
    const id = `${resource.namespace ?? ''}/${plainName}`;
    if (this.#taken.has(id)) return distinctBindingName(resource);
    this.#taken.add(id);
    return plainName;
  }
}
