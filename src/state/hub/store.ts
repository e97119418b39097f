import { promisify } from 'node:util';
import { gunzipSync, gzip } from 'node:zlib';
import type { Binding } from '../../api/binding.ts';
import type { Cluster } from '../../api/cluster.ts';
import { canonicalJson } from '../../api/object.ts';
import { messageOf } from '../../api/problem.ts';
import { type FleetState, parseState, type Stored } from '../../api/state.ts';
import { FORMAT } from '../../api/stored.ts';
import { remembered, sameItems } from '../../lib/collections.ts';
import { shouldYield, yieldIfDue } from '../../lib/yield.ts';
import { MemoryCollection } from '../memory.ts';
import type { Collection, StateStore, VersionStore } from '../store.ts';
import type { Hub } from './hub.ts';

export const STATE_MAP = 'berth-state';
/** Under Karmada: what Berth has applied to the control plane. */
export const TEMPLATES_MAP = 'berth-applied';

const recordText = remembered((record: Binding) => canonicalJson(record));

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

/** Clusters and bindings as objects on the hub, and the rest in ConfigMaps. */
export class HubStore implements StateStore {
  readonly clusters: Collection<Cluster>;
  readonly versions: VersionStore = {
    digests: () => [],
    add: () => Promise.reject(new Error('the hub does not keep versions')),
    remove: async () => {},
  };
  /** The templates' records, and the stored text that they were read from or written as. */
  #templates?: { packed?: string; records?: Binding[] };

  constructor(
    private readonly hub: Hub,
    readonly bindings: Collection<Binding> = new MemoryCollection([]),
  ) {
    this.clusters = hub.watchKind('Cluster');
  }

  async read(): Promise<Stored> {
    const { hub } = this;
    await hub.inStep();
    const state = stateIn(hub.recall(STATE_MAP));
    const stored = { clusters: this.clusters.values(), bindings: this.bindings.values(), pauses: hub.pauses(), state };
    try {
      return { ...stored, state: { ...state, templates: this.#readTemplates() } };
    } catch (error) {
      return { ...stored, templatesFault: messageOf(error) };
    }
  }

  async saveState({ revision = '', approvals, routes, templates, hub: _, ...fleet }: FleetState): Promise<void> {
    const format = String(FORMAT);
    await this.hub.remember(STATE_MAP, {
      format,
      revision,
      approvals: approvals.join(' '),
      routes: canonicalJson(routes),
      fleet: canonicalJson(fleet),
    });
    const earlier = this.#templates?.records;
    if (!templates || (earlier && sameItems(earlier, templates))) return;
    const texts: string[] = [];
    for (const record of templates) {
      texts.push(recordText(record));
      if (shouldYield()) await yieldIfDue();
    }
    // Compressed, since a ConfigMap holds only a mebibyte.
    const objects = (await promisify(gzip)(`[${texts.join(',')}]`)).toString('base64');
    await this.hub.remember(TEMPLATES_MAP, { format, objects });
    this.#templates = { packed: `${format} ${objects}`, records: templates };
  }

  async flush(): Promise<void> {}

  #readTemplates(): Binding[] | undefined {
    const { format, objects } = this.hub.recall(TEMPLATES_MAP);
    const packed = `${format} ${objects}`;
    if (this.#templates?.packed !== packed) {
      const unpack = () => objects && JSON.parse(gunzipSync(Buffer.from(objects, 'base64')).toString());
      const { templates } = parseState(`the ConfigMap ${TEMPLATES_MAP}`, () => ({ format, templates: unpack() }));
      this.#templates = { packed, records: templates };
    }
    return this.#templates.records;
  }
}
