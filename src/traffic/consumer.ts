import { HASH_ANNOTATION } from '../api/marks.ts';
import type { KubeObject } from '../api/object.ts';
import { isOurs } from '../api/ownership.ts';
import { stamp } from '../api/stamp.ts';
import { contains } from '../api/values.ts';
import { ONLY_IF_ABSENT } from '../kube/client.ts';
import { WarningQueue } from '../kube/failure.ts';
import { Informer } from '../kube/informer.ts';
import { ENDPOINT_SLICES, idOf } from '../kube/paths.ts';
import type { ClusterView } from '../members/cluster-view.ts';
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
  readonly #copies: Informer<Slice>;

  constructor(
    readonly view: ClusterView,
    /** Gives nothing for a Service whose copies are to be left alone. */
    private readonly importsOf: (service: string) => Imports | undefined,
  ) {
    const { client, runtime, name } = view;
    const failureOf = (service: string) => `Cannot keep the endpoints of ${service} on ${name}`;
    this.queue = new WarningQueue(runtime, failureOf, { concurrency: 4, run: (service) => this.#reconcile(service) });
    this.#copies = new Informer<Slice>(client, ENDPOINT_SLICES, runtime, {
      labelSelector: `${MANAGER_LABEL}=${SLICE_MANAGER}`,
      keep: (slice) => slice as Slice,
      onChange: (now, before) => {
        for (const slice of [now, before]) if (slice) this.queue.add(serviceIdOf(slice));
      },
      onState: () => {
        for (const service of this.queue.errors.keys()) this.queue.restart(service);
      },
    });
  }

  /** The Services that it holds copies for. */
  services(): string[] {
    return [...new Set(this.#copies.values().map(serviceIdOf))];
  }

  hurry(): void {
    this.#copies.hurry();
  }

  stop(): void {
    void this.queue.stop();
    this.#copies.stop();
  }

  async #reconcile(service: string): Promise<void> {
    await this.#copies.tried;
    const imports = this.importsOf(service);
    const stored = this.#copies.values().filter((slice) => serviceIdOf(slice) === service);
    if (imports && (imports.slices.length > 0 || stored.length > 0)) {
      if (!this.#copies.inStep) throw this.#copies.error;
      await Promise.all(imports.slices.map((slice) => this.#apply(slice)));
      const names = new Set(imports.slices.map(({ metadata }) => metadata.name));
      for (const { metadata } of stored) {
        const stays = names.has(metadata.name) || imports.unknown.has(metadata.labels?.[SOURCE_LABEL] ?? '');
        if (stays || !isOurs({ metadata })) continue;
        await this.view.runtime.writer.write(
          `remove EndpointSlice ${idOf(metadata)} on ${this.view.name}`,
          async () => {
            await this.view.client.remove(ENDPOINT_SLICES, metadata);
            this.#copies.drop(metadata);
          },
        );
      }
    }
  }

  async #apply(slice: Slice): Promise<void> {
    const { client, runtime, name } = this.view;
    const { body, hash } = stamp(slice);
    const stored = this.#copies.get(slice.metadata) ?? (await client.find(ENDPOINT_SLICES, slice.metadata));
    if (stored?.metadata.annotations?.[HASH_ANNOTATION] === hash && contains(stored, body)) return;
    if (stored && !isOurs(stored)) throw new Error(`${slice.metadata.name} is not Berth's.`);
    await runtime.writer.write(`write EndpointSlice ${idOf(slice.metadata)} on ${name}`, async () =>
      this.#copies.put(await client.apply(ENDPOINT_SLICES, body, stored?.metadata.resourceVersion ?? ONLY_IF_ABSENT)),
    );
  }
}
