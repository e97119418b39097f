import { HASH_ANNOTATION } from '../api/marks.ts';
import type { KubeObject } from '../api/object.ts';
import { isOwnApply } from '../api/ownership.ts';
import type { Problem } from '../api/problem.ts';
import { stamp } from '../api/stamp.ts';
import { contains } from '../api/values.ts';
import { watchPeriod } from '../deliver/types.ts';
import { ONLY_IF_ABSENT } from '../kube/client.ts';
import { failureText } from '../kube/failure.ts';
import { Informer } from '../kube/informer.ts';
import { ENDPOINT_SLICES, idOf } from '../kube/paths.ts';
import { WorkQueue } from '../lib/queue.ts';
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
  readonly queue: WorkQueue;
  readonly #copies: Informer<Slice>;
  readonly #failures = new Map<string, string>();

  constructor(
    readonly view: ClusterView,
    /** Gives nothing for a Service whose copies are to be left alone. */
    private readonly importsOf: (service: string) => Imports | undefined,
  ) {
    const { client, context, name } = view;
    this.queue = new WorkQueue({
      concurrency: 4,
      run: (service) => this.#reconcile(service),
      onFailure: (service, error) => {
        const message = `Cannot keep the endpoints of ${service} on ${name}: ${failureText(error, context.redactor)}`;
        if (this.#failures.get(service) !== message) context.log.warn(message);
        this.#failures.set(service, message);
        context.restate();
      },
    });
    this.#copies = new Informer<Slice>(client, ENDPOINT_SLICES, {
      labelSelector: `${MANAGER_LABEL}=${SLICE_MANAGER}`,
      periodMs: watchPeriod(context),
      keep: (slice) => slice as Slice,
      onChange: (now, before) => {
        for (const slice of [now, before]) if (slice) this.queue.add(serviceIdOf(slice));
      },
      onState: () => {
        for (const service of this.#failures.keys()) this.queue.restart(service);
      },
    });
  }

  /** The Services that it holds copies for. */
  services(): string[] {
    return [...new Set(this.#copies.values().map(serviceIdOf))];
  }

  problems(): Problem[] {
    return Array.from(this.#failures.values(), (message) => ({ severity: 'warning', message }));
  }

  hurry(): void {
    this.#copies.hurry();
  }

  stop(): void {
    this.queue.stop();
    this.#copies.stop();
  }

  async #reconcile(service: string): Promise<undefined> {
    await this.#copies.tried;
    const imports = this.importsOf(service);
    const stored = this.#copies.values().filter((slice) => serviceIdOf(slice) === service);
    if (imports && (imports.slices.length > 0 || stored.length > 0)) {
      if (!this.#copies.inStep) throw this.#copies.error;
      await Promise.all(imports.slices.map((slice) => this.#apply(slice)));
      const names = new Set(imports.slices.map(({ metadata }) => metadata.name));
      for (const { metadata } of stored) {
        const stays = names.has(metadata.name) || imports.unknown.has(metadata.labels?.[SOURCE_LABEL] ?? '');
        if (stays || !metadata.managedFields?.some(isOwnApply)) continue;
        if (this.view.context.would)
          this.view.context.would(`remove EndpointSlice ${idOf(metadata)} on ${this.view.name}`);
        else {
          await this.view.client.remove(ENDPOINT_SLICES, metadata);
          this.#copies.drop(metadata);
        }
      }
    }
    if (this.#failures.delete(service)) this.view.context.restate();
  }

  async #apply(slice: Slice): Promise<void> {
    const { client, context, name } = this.view;
    const { body, hash } = stamp(slice);
    const stored = this.#copies.get(slice.metadata) ?? (await client.find(ENDPOINT_SLICES, slice.metadata));
    if (stored?.metadata.annotations?.[HASH_ANNOTATION] === hash && contains(stored, body)) return;
    if (stored && !stored.metadata.managedFields?.some(isOwnApply))
      throw new Error(`${slice.metadata.name} is not Berth's.`);
    if (context.would) return context.would(`write EndpointSlice ${idOf(slice.metadata)} on ${name}`);
    this.#copies.put(await client.apply(ENDPOINT_SLICES, body, stored?.metadata.resourceVersion ?? ONLY_IF_ABSENT));
  }
}
