import type { Binding } from '../api/binding.ts';
import type { OverridePolicy } from '../api/override.ts';
import { NONE } from '../lib/collections.ts';
import { type Cache, storedKey } from './cache.ts';
import type { Fleet } from './fleet/site.ts';
import type { SelectorIndex } from './match.ts';
import { distinctBindingName } from './names.ts';
import type { Placed } from './schedule/allocate.ts';
import type { Entry, Slot } from './slot.ts';
import type { PlannedBinding, PolicyRef } from './types.ts';

/** Collects a pass's bindings, and gives each a name that no other has. */
export class Binder {
  readonly entries = new Map<string, Entry>();
  readonly stored: ReadonlyMap<string, Binding>;
  #taken?: Set<string>;

  constructor(
    private readonly cache: Cache,
    private readonly fleet: Fleet,
    private readonly overrides: SelectorIndex<OverridePolicy>,
    private readonly live: readonly Binding[],
  ) {
    const stored = new Map<string, Binding>();
    for (const binding of live) stored.set(storedKey(binding.spec), binding);
    this.stored = stored;
  }

  bind(slot: Slot, placed?: Placed, leaders: readonly PlannedBinding[] = NONE, ingress?: PolicyRef): PlannedBinding {
    const { item } = slot;
    const earlier = this.stored.get(item.key);
    const name = earlier?.metadata.name || this.#newName(slot);
    const makings = { item, name, fleet: this.fleet, earlier: earlier?.spec, placed, leaders, ingress };
    const entry = slot.entry(makings, slot.overrides(this.overrides, this.cache.noOverrides).chain);
    this.entries.set(item.key, entry);
    return entry.binding;
  }

  /** Kinds of one name in two API groups would otherwise share a binding. */
  #newName({ item: { resource }, plainName }: Slot): string {
    this.#taken ??= new Set(this.live.map(({ metadata }) => `${metadata.namespace ?? ''}/${metadata.name}`));
    const id = `${resource.namespace ?? ''}/${plainName}`;
    if (this.#taken.has(id)) return distinctBindingName(resource);
    this.#taken.add(id);
    return plainName;
  }
}
