import type { Binding } from '../api/binding.ts';
import type { Cluster } from '../api/cluster.ts';
import { type KubeObject, sameJson } from '../api/object.ts';
import type { FleetState, Stored } from '../api/state.ts';
import { idOf, type Named } from '../kube/paths.ts';
import { type ChangeListener, type Collection, reused, type StateStore, type VersionStore } from './store.ts';

/** A server stores an empty part as none. */
const samePart = (a: unknown, b: unknown): boolean => sameJson(a ?? {}, b ?? {});

/** Keeps objects as an API server would. */
export class MemoryCollection<T extends KubeObject> implements Collection<T> {
  /** `source` is the last object that was found to equal it. */
  readonly #entries = new Map<string, { object: T; source?: T }>();
  readonly #listeners: ChangeListener<T>[] = [];

  constructor(objects: readonly T[]) {
    for (const object of objects) this.#entries.set(idOf(object.metadata), { object });
  }

  values(): T[] {
    return Array.from(this.#entries.values(), ({ object }) => object);
  }

  get(named: Named): T | undefined {
    return this.#entries.get(idOf(named))?.object;
  }

  isStored(wanted: T): boolean {
    const entry = this.#entries.get(idOf(wanted.metadata));
    if (!entry || entry.source === wanted) return entry !== undefined;
    const { metadata, spec } = entry.object;
    const sameMarks = (['labels', 'annotations'] as const).every((at) => samePart(metadata[at], wanted.metadata[at]));
    if (sameMarks && samePart(spec, wanted.spec)) entry.source = wanted;
    return entry.source === wanted;
  }

  async put(wanted: T): Promise<T> {
    const stored = this.get(wanted.metadata);
    const spec = stored && samePart(stored.spec, wanted.spec) ? stored.spec : wanted.spec;
    const generation = (stored?.metadata.generation ?? 0) + (spec === stored?.spec ? 0 : 1);
    const annotations = reused(wanted.metadata.annotations, stored?.metadata.annotations);
    const metadata = { ...wanted.metadata, generation, annotations };
    return this.#set({ ...wanted, metadata, spec, status: stored?.status }, wanted);
  }

  async setStatus(stored: T, status: object): Promise<T> {
    if (samePart(status, stored.status)) return stored;
    const { source } = this.#entries.get(idOf(stored.metadata)) ?? {};
    return this.#set({ ...stored, status: JSON.parse(JSON.stringify(status)) }, source);
  }

  async remove(stored: T): Promise<void> {
    this.#entries.delete(idOf(stored.metadata));
    for (const listener of this.#listeners) listener(undefined, stored);
  }

  watch(listener: ChangeListener<T>): void {
    this.#listeners.push(listener);
  }

  #set(object: T, source: T | undefined): T {
    const before = this.get(object.metadata);
    this.#entries.set(idOf(object.metadata), { object, source });
    for (const listener of this.#listeners) listener(object, before);
    return object;
  }
}

/** A store that lasts as long as the process. */
export class MemoryStore implements StateStore {
  readonly clusters: Collection<Cluster>;
  readonly bindings: Collection<Binding>;

  readonly versions: VersionStore = {
    digests: () => this.stored.versions?.keys() ?? [],
    add: async (added) => {
      this.stored = { ...this.stored, versions: new Map([...(this.stored.versions ?? []), ...added]) };
    },
    remove: async (digests) => {
      const versions = new Map(this.stored.versions);
      for (const digest of digests) versions.delete(digest);
      this.stored = { ...this.stored, versions };
    },
  };

  constructor(public stored: Stored) {
    this.clusters = new MemoryCollection(stored.clusters);
    this.bindings = new MemoryCollection(stored.bindings);
  }

  async read(): Promise<Stored> {
    return { ...this.stored, clusters: this.clusters.values(), bindings: this.bindings.values() };
  }

  async saveState(state: FleetState): Promise<void> {
    this.stored = { ...this.stored, state };
  }

  async flush(): Promise<void> {}
}
