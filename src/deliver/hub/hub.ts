import { setTimeout as sleep } from 'node:timers/promises';
import { type KarmadaKind, type KarmadaObjects, KINDS } from '../../api/kinds.ts';
import type { KubeObject } from '../../api/object.ts';
import { Client } from '../../kube/client.ts';
import type { Credentials } from '../../kube/credentials.ts';
import { failureText } from '../../kube/failure.ts';
import type { Informer } from '../../kube/informer.ts';
import { CONFIG_MAPS, type Resource } from '../../kube/paths.ts';
import type { Pause } from '../../report/types.ts';
import type { Context, InForce } from '../types.ts';
import { HubKind, type HubKindOptions } from './kind.ts';
import { type ConfigMap, PAUSES, pausesIn } from './pauses.ts';

export interface HubOptions {
  readonly credentials: Credentials;
  /** Where Berth keeps its Lease and ConfigMaps. */
  readonly namespace: string;
}

const STATE = 'berth-state';
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The API server where Berth keeps what has to outlive it. */
export class Hub {
  readonly client: Client;
  readonly #informers: Pick<Informer<unknown>, 'tried' | 'inStep' | 'resource' | 'error' | 'stop'>[] = [];
  readonly #settings: HubKind<ConfigMap>;
  readonly #namespace: string;
  #expiry?: NodeJS.Timeout;
  #stopped = false;

  constructor(
    { credentials, namespace }: HubOptions,
    readonly context: Context,
  ) {
    this.#namespace = namespace;
    this.client = new Client(credentials, {
      beforeWrite: context.beforeWrite,
      onToken: (token) => context.redactor.learn(token),
    });
    this.#settings = this.watch<ConfigMap>(CONFIG_MAPS, {
      namespace,
      onChange: (now, before) => (now ?? before)?.metadata.name === PAUSES && context.replan(),
    });
  }

  /** Follows a kind that no pass may go without. */
  watch<T extends KubeObject>(resource: Resource, options: HubKindOptions<T>): HubKind<T> {
    const kind = new HubKind<T>(this.client, resource, this.context, options);
    this.#informers.push(kind.informer);
    if (this.#stopped) kind.informer.stop();
    return kind;
  }

  watchKind<K extends KarmadaKind>(kind: K, options: HubKindOptions<KarmadaObjects[K]>): HubKind<KarmadaObjects[K]> {
    // A dry run installs no CRD.
    return this.watch({ ...KINDS[kind], kind }, { optional: this.context.would !== undefined, ...options });
  }

  /** Fails unless every kind is known in full. */
  async inStep(): Promise<void> {
    for (const informer of this.#informers) {
      await informer.tried;
      // A watch that has expired is listed again in a moment, which is no cause for an error.
      for (let waits = 0; !informer.inStep && waits < 10; waits++) await sleep(50);
      if (informer.inStep) continue;
      throw new Error(
        `Cannot list ${informer.resource.plural} on the hub: ${failureText(informer.error, this.context.redactor)}`,
      );
    }
  }

  /** It also sees to it that a pass follows when the first of them runs out. */
  pauses(now = Date.now()): Pause[] {
    const pauses = pausesIn(this.#configMap(PAUSES), now);
    const ends = pauses.flatMap(({ until }) => (until ? Date.parse(until) - now : []));
    clearTimeout(this.#expiry);
    if (ends.length > 0)
      this.#expiry = setTimeout(this.context.replan, Math.min(...ends, LONGEST_TIMER_MS) + 10).unref();
    return pauses;
  }

  /** With no name, whether the whole fleet is. */
  isPaused(cluster?: string): boolean {
    return pausesIn(this.#configMap(PAUSES), Date.now()).some((pause) => !pause.cluster || pause.cluster === cluster);
  }

  inForce(): InForce | undefined {
    const { revision, approvals } = this.recall();
    return revision ? { revision, approvals: approvals?.split(' ').filter(Boolean) ?? [] } : undefined;
  }

  recall(name = STATE): Record<string, string | undefined> {
    return this.#configMap(name)?.data ?? {};
  }

  /** Stores values for whoever leads next. */
  async remember(values: Record<string, string>, name = STATE): Promise<void> {
    const stored = this.#configMap(name);
    if (this.context.would || Object.entries(values).every(([key, value]) => stored?.data?.[key] === value)) return;
    const metadata = { namespace: this.#namespace, name };
    await this.#settings.declare(
      { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { ...stored?.data, ...values } },
      stored,
    );
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#expiry);
    for (const informer of this.#informers) informer.stop();
    this.client.close();
  }

  #configMap(name: string): ConfigMap | undefined {
    return this.#settings.informer.get({ namespace: this.#namespace, name });
  }
}
