import type { Binding } from '../api/binding.ts';
import type { Cluster } from '../api/cluster.ts';
import { sameJson } from '../api/object.ts';
import type { FleetState, Stored } from '../api/state.ts';
import { MemoryCollection } from './memory.ts';
import type { StatusBranch } from './status-branch.ts';
import {
  type Collection,
  differs,
  namedDigests,
  type StateStore,
  type VersionSource,
  type VersionStore,
} from './store.ts';

/** Keeps bindings on the status branch. Clusters and the rest are in `inventory`: the hub, or else memory. */
export class BranchStore implements StateStore {
  readonly clusters: Collection<Cluster>;
  readonly bindings: Collection<Binding>;
  readonly versions: VersionStore;
  saved?: FleetState;
  #state: FleetState;
  #unsaved = false;

  constructor(
    private readonly branch: Pick<StatusBranch, 'record'>,
    { bindings, state }: Pick<Stored, 'bindings' | 'state'>,
    private readonly inventory: Pick<StateStore, 'clusters' | 'versions' | 'read' | 'saveState'>,
    /** Where the inventory would not outlast the process. */
    private readonly ownVersions?: VersionSource,
  ) {
    this.clusters = inventory.clusters;
    this.versions = ownVersions ?? inventory.versions;
    this.bindings = new MemoryCollection(bindings);
    this.#state = state;
    // A status can be found out again, so it waits for the next report.
    this.bindings.watch((now, before) => {
      this.#unsaved ||= differs(now, before);
    });
  }

  async read(): Promise<Stored> {
    const stored = await this.inventory.read();
    const versions = (await this.ownVersions?.read(namedDigests(stored.state).size > 0)) ?? stored.versions;
    return { ...stored, versions, bindings: this.bindings.values() };
  }

  async saveState(state: FleetState): Promise<void> {
    await this.inventory.saveState(state);
    this.#unsaved ||= !sameJson(state, this.#state);
    this.#state = state;
    this.saved = state;
  }

  async flush(): Promise<void> {
    if (!this.#unsaved) return;
    await this.branch.record({ clusters: this.clusters.values(), bindings: this.bindings.values() }, this.#state);
    this.#unsaved = false;
  }
}
