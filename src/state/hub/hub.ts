import { type KarmadaKind, type KarmadaObjects, KINDS } from '../../api/kinds.ts';
import type { KubeObject } from '../../api/object.ts';
import { activePauses, type Pause } from '../../api/state.ts';
import { Client } from '../../kube/client.ts';
import type { Credentials } from '../../kube/credentials.ts';
import { failureText } from '../../kube/failure.ts';
import { Informer, type InformerOptions } from '../../kube/informer.ts';
import { CONFIG_MAPS, type Resource } from '../../kube/paths.ts';
import { sleep } from '../../lib/clock.ts';
import type { Runtime } from '../../lib/runtime.ts';
import { ServerCollection, type ServerCollectionOptions } from '../server-collection.ts';
import { installCrds } from './install.ts';
import { type ConfigMap, PAUSES, pausesIn } from './pauses.ts';

export interface HubOptions {
  readonly credentials: Credentials;
  /** Where Berth keeps its Lease and ConfigMaps. */
  readonly namespace: string;
}

type Watch = Pick<Informer<unknown>, 'tried' | 'inStep' | 'resource' | 'error' | 'stop'>;

/** The API server that Berth keeps its state on, and its watches there. */
export class Hub {
  readonly client: Client;
  readonly namespace: string;
  readonly #informers: Watch[] = [];
  /** Those that a pass may go without. */
  readonly #others: Watch[] = [];
  readonly #settings: ServerCollection<ConfigMap>;
  /** The ConfigMap that Berth is writing itself. */
  #writing?: string;
  #stopped = false;
  /** Whether it may lack kinds, because their install was left out. */
  incomplete = false;

  constructor(
    { credentials, namespace }: HubOptions,
    readonly runtime: Runtime,
  ) {
    this.namespace = namespace;
    this.client = new Client(credentials, {
      beforeWrite: runtime.writer.check,
      onToken: (token) => runtime.redactor.learn(token),
    });
    this.#settings = this.#watch<ConfigMap>(CONFIG_MAPS, { namespace, internal: true });
    // A pause, or a record that someone has damaged or restored.
    this.#settings.watch((now, before) => {
      const { name = '' } = (now ?? before)?.metadata ?? {};
      if (name.startsWith('berth-') && name !== this.#writing) runtime.replan();
    });
  }

  async install(crds: readonly KubeObject[]): Promise<void> {
    this.incomplete = !(await installCrds(this.client, crds, this.runtime));
  }

  /** Follows a kind that no pass may go without. */
  watchKind<K extends KarmadaKind>(kind: K, optional = this.incomplete): ServerCollection<KarmadaObjects[K]> {
    return this.#watch({ ...KINDS[kind], kind }, { optional });
  }

  /** Follows a kind in Berth's namespace. Whoever needs it waits for it. */
  watchOwn<T>(resource: Resource, options: InformerOptions<T>): Informer<T> {
    const { client, runtime, namespace } = this;
    const informer = new Informer(client, resource, runtime, { onState: runtime.replan, ...options, namespace });
    this.#others.push(informer);
    if (this.#stopped) informer.stop();
    return informer;
  }

  /** Fails unless every kind is known in full. */
  async inStep(): Promise<void> {
    for (const informer of this.#informers) await this.untilInStep(informer);
  }

  async untilInStep(informer: Watch): Promise<void> {
    const { clock, redactor } = this.runtime;
    await informer.tried;
    // A watch that has expired is listed again in a moment, which is no cause for an error.
    for (let waits = 0; !informer.inStep && waits < 10; waits++) await sleep(clock, 50);
    if (informer.inStep) return;
    throw new Error(`Cannot list ${informer.resource.plural} on the hub: ${failureText(informer.error, redactor)}`);
  }

  /** Those in force. */
  pauses(): Pause[] {
    return activePauses(pausesIn(this.#configMap(PAUSES)), this.runtime.clock.now());
  }

  recall(name: string): Record<string, string | undefined> {
    return this.#configMap(name)?.data ?? {};
  }

  /** Stores values in a ConfigMap, for whoever leads next. With no mark, no watch of delivered objects sees it. */
  async remember(name: string, values: Record<string, string>, isMarked = true): Promise<void> {
    const stored = this.#configMap(name);
    if (Object.entries(values).every(([key, value]) => stored?.data?.[key] === value)) return;
    const metadata = { namespace: this.namespace, name };
    const data = { ...stored?.data, ...values };
    this.#writing = name;
    const wanted = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data };
    await (isMarked ? this.#settings.put(wanted, stored) : this.#settings.apply(wanted, stored)).finally(() => {
      this.#writing = undefined;
    });
  }

  stop(): void {
    this.#stopped = true;
    for (const informer of [...this.#informers, ...this.#others]) informer.stop();
    this.client.close();
  }

  #watch<T extends KubeObject>(resource: Resource, options: ServerCollectionOptions): ServerCollection<T> {
    const collection = new ServerCollection<T>(this.client, resource, this.runtime, options);
    this.#informers.push(collection.informer);
    return collection;
  }

  #configMap(name: string): ConfigMap | undefined {
    return this.#settings.get({ namespace: this.namespace, name });
  }
}
