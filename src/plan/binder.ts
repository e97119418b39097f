import { type Binding, bindingsByKey } from '../api/binding.ts';
import { compareText } from '../api/object.ts';
import type { OverridePolicy } from '../api/override.ts';
import { storedShares } from '../api/stored.ts';
import { NONE, obtain } from '../lib/collections.ts';
import type { Apportionment } from './autoscaling/autoscaling.ts';
import type { Cache } from './cache.ts';
import type { CachedBinding, CachedObject } from './cached-object.ts';
import type { ClusterSet } from './fleet/cluster-info.ts';
import type { SelectorIndex } from './match.ts';
import { distinctBindingName } from './names.ts';
import type { QuotaVerdict } from './quotas/types.ts';
import type { Placed } from './schedule/allocate.ts';
import type { SchedulingUnit } from './schedule/unit.ts';
import type { Variant } from './sources/history.ts';
import { type Joined, join } from './sources/join.ts';
import type { PlannedBinding, PolicyRef } from './types.ts';

/** An object of one source, ready to be bound. */
export interface Candidate extends Variant {
  readonly cached: CachedObject;
  /** The stored binding, or this source's part of it. */
  readonly history?: Binding;
  readonly apportionment?: Apportionment;
}

const byId = (a: CachedBinding, b: CachedBinding) => compareText(a.inputs.item.id, b.inputs.item.id);

/** Collects a planning cycle's bindings, and gives each a name that no other has. */
export class Binder {
  /** By the object's id, so one for each source that places it. */
  readonly entries = new Map<string, CachedBinding>();
  /** The same by key, for the objects of sources. The root's is among them. */
  readonly #variants = new Map<string, [CachedBinding, ...CachedBinding[]]>();
  readonly #joined = new Map<string, Joined>();
  readonly stored: ReadonlyMap<string, Binding>;
  /** What quotas make of each workload. Set before any is bound. */
  verdicts?: ReadonlyMap<SchedulingUnit, QuotaVerdict>;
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
    { cached, bound, history, apportionment }: Candidate,
    placed?: Placed,
    leaders: readonly PlannedBinding[] = NONE,
    ingress?: PolicyRef,
  ): PlannedBinding {
    const { item } = cached;
    const siblings = this.entriesOf(item.key);
    const name = siblings[0]?.inputs.name ?? (this.stored.get(item.key)?.metadata.name || this.#newName(cached));
    const inGit = item.source ? undefined : this.manifests.get(item.key);
    const inputs = {
      item,
      template: inGit?.item,
      name,
      fleet: this.fleet,
      bound,
      earlier: history?.spec,
      placed,
      leaders,
      ingress,
      apportionment,
      earlierShares: apportionment && storedShares(history),
      verdict: placed && this.verdicts?.get(placed.unit),
    };
    const entry = cached.entry(inputs, (inGit ?? cached).overrides(this.overrides, this.cache.noOverrides).chain);
    this.entries.set(item.id, entry);
    if (item.id !== item.key || siblings.length > 0) {
      this.#variants.set(item.key, [entry, ...siblings].sort(byId) as [CachedBinding, ...CachedBinding[]]);
    }
    return entry.binding;
  }

  /** Those of one object, the root's first. */
  entriesOf(key: string): readonly CachedBinding[] {
    const variants = this.#variants.get(key);
    const root = variants ? undefined : this.entries.get(key);
    return variants ?? (root ? [root] : NONE);
  }

  /** Set where several sources place the object. Ask only once all are bound. */
  joined(key: string): Joined | undefined {
    const variants = this.#variants.get(key);
    if (!variants || variants.length === 1) return undefined;
    return obtain(this.#joined, key, () => join(variants, this.stored.get(key)));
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
