import type { KubeObject } from '../api/object.ts';
import { isOurs } from '../api/ownership.ts';
import { signed } from '../api/stamp.ts';
import { WarningQueue } from '../kube/failure.ts';
import { ENDPOINT_SLICES, idOf } from '../kube/paths.ts';
import type { ClusterView } from '../members/cluster-view.ts';
import { ServerCollection } from '../state/server-collection.ts';
import { MANAGER_LABEL, SERVICE_LABEL, SLICE_MANAGER, type Slice, SOURCE_LABEL } from './slices.ts';

/** What a cluster should hold of one Service's endpoints. */
export interface Imports {
  readonly slices: readonly Slice[];
  /** The source labels of providers that cannot be seen now. Their copies stay as they are. */
  readonly unknown: ReadonlySet<string>;
}

export function serviceIdOf({ metadata: { namespace, labels } }: KubeObject): string {
  return idOf({ namespace, name: labels?.[SERVICE_LABEL] ?? '' });
}

/** The copies of other clusters' EndpointSlices on one cluster. */
export class Consumer {
  readonly queue: WarningQueue;
  readonly #copies: ServerCollection<Slice>;

  constructor(
    readonly view: ClusterView,
    /** Gives nothing for a Service whose copies are to be left alone. */
    private readonly importsOf: (service: string) => Imports | undefined,
  ) {
    const { client, runtime, name } = view;
    const failureOf = (service: string) => `Cannot keep the endpoints of ${service} on ${name}`;
    this.queue = new WarningQueue(runtime, failureOf, { concurrency: 4, run: (service) => this.#reconcile(service) });
    this.#copies = new ServerCollection(client, ENDPOINT_SLICES, runtime, {
      server: name,
      labelSelector: `${MANAGER_LABEL}=${SLICE_MANAGER}`,
      onState: () => {
        for (const service of this.queue.errors.keys()) this.queue.restart(service);
      },
    });
    this.#copies.watch((now, before) => {
      for (const slice of [now, before]) if (slice) this.queue.add(serviceIdOf(slice));
    });
  }

  /** The Services that it holds copies for. */
  services(): string[] {
    return [...new Set(this.#copies.values().map(serviceIdOf))];
  }

  /** Wakes the Services whose imports may have changed. */
  follow(inputs: ReadonlyMap<string, unknown>): void {
    if (this.queue.follow(inputs)) this.#copies.informer.hurry();
  }

  stop(): void {
    void this.queue.stop();
    this.#copies.informer.stop();
  }

  async #reconcile(service: string): Promise<void> {
    const { informer } = this.#copies;
    await informer.tried;
    const imports = this.importsOf(service);
    const stored = this.#copies.values().filter((slice) => serviceIdOf(slice) === service);
    if (!imports || imports.slices.length + stored.length === 0) return;
    if (!informer.inStep) throw informer.error;
    await Promise.all(imports.slices.map((slice) => this.#apply(slice)));
    const names = new Set(imports.slices.map(({ metadata }) => metadata.name));
    for (const slice of stored) {
      const { name, labels } = slice.metadata;
      const stays = names.has(name) || imports.unknown.has(labels?.[SOURCE_LABEL] ?? '');
      if (!stays && isOurs(slice, this.view.runtime.installation())) await this.#copies.remove(slice);
    }
  }

  async #apply(slice: Slice): Promise<void> {
    if (this.#copies.isStored(slice)) return;
    const { metadata } = slice;
    const stored = this.#copies.get(metadata) ?? (await this.view.client.find<Slice>(ENDPOINT_SLICES, metadata));
    const installation = this.view.runtime.installation();
    if (stored && !isOurs(stored, installation)) throw new Error(`${metadata.name} is not this Berth's.`);
    await this.#copies.put(slice, stored, (body) => signed(body, installation));
  }
}
