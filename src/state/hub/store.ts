import type { Binding } from '../../api/binding.ts';
import type { Cluster } from '../../api/cluster.ts';
import { canonicalJson } from '../../api/object.ts';
import { messageOf } from '../../api/problem.ts';
import { type FleetState, parseState, type Stored } from '../../api/state.ts';
import { FORMAT } from '../../api/stored.ts';
import { MemoryCollection } from '../memory.ts';
import { type Collection, namedDigests, type StateStore } from '../store.ts';
import type { Hub } from './hub.ts';
import { PackedList } from './packed-list.ts';
import { HubVersions } from './versions.ts';

export const STATE_MAP = 'berth-state';
/** Under Karmada: what Berth has applied to the control plane. */
export const TEMPLATES_MAP = 'berth-applied';
export const ROLLOUTS_MAP = 'berth-rollouts';

export function stateIn({
  routes = '{}',
  approvals = '',
  fleet = '{}',
  ...rest
}: Record<string, string | undefined>): FleetState {
  return parseState(`The ConfigMap ${STATE_MAP} on the hub`, () => ({
    ...JSON.parse(fleet),
    ...rest,
    routes: JSON.parse(routes),
    approvals: approvals.split(' ').filter(Boolean),
  }));
}

/** Clusters and bindings as objects on the hub, rollouts' versions in Secrets, and the rest in ConfigMaps. */
export class HubStore implements StateStore {
  readonly clusters: Collection<Cluster>;
  readonly versions: HubVersions;
  readonly #templates: PackedList<'templates'>;
  readonly #rollouts: PackedList<'rollouts'>;

  constructor(
    private readonly hub: Hub,
    readonly bindings: Collection<Binding> = new MemoryCollection([]),
  ) {
    this.clusters = hub.watchKind('Cluster');
    this.versions = new HubVersions(hub);
    this.#templates = new PackedList(hub, 'templates', TEMPLATES_MAP, `the ConfigMap ${TEMPLATES_MAP}`);
    this.#rollouts = new PackedList(hub, 'rollouts', ROLLOUTS_MAP, `The ConfigMap ${ROLLOUTS_MAP} on the hub`);
  }

  async read(): Promise<Stored> {
    const { hub } = this;
    await hub.inStep();
    const fleet = stateIn(hub.recall(STATE_MAP));
    const rollouts = this.#rollouts.read();
    const state = rollouts?.length ? { ...fleet, rollouts } : fleet;
    // The last rollout may have gone just before a crash, and left its versions.
    if (rollouts) this.versions.watch();
    const versions = await this.versions.read(namedDigests(state).size > 0);
    const stored = {
      clusters: this.clusters.values(),
      bindings: this.bindings.values(),
      pauses: hub.pauses(),
      versions,
    };
    try {
      return { ...stored, state: { ...state, templates: this.#templates.read() } };
    } catch (error) {
      return { ...stored, state, templatesFault: messageOf(error) };
    }
  }

  async saveState(state: FleetState): Promise<void> {
    const { revision = '', approvals, routes, templates, rollouts = [], hub: _, ...fleet } = state;
    // Before the revision: once that is stored, the commit's trailers count as acted on.
    if (this.#rollouts.read() || rollouts.length > 0) await this.#rollouts.save(rollouts);
    await this.hub.remember(STATE_MAP, {
      format: String(FORMAT),
      revision,
      approvals: approvals.join(' '),
      routes: canonicalJson(routes),
      fleet: canonicalJson(fleet),
    });
    if (templates) await this.#templates.save(templates);
  }

  async flush(): Promise<void> {}
}
