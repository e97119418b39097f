import { groupOf, type KubeObject, keyOf, type ResourceRef, type Typed, type TypeMeta } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import { MANAGED_SELECTOR } from '../api/stamp.ts';
import type { ObservedCopy } from '../gates/types.ts';
import type { Client } from '../kube/client.ts';
import { Discovery, type Served } from '../kube/discovery.ts';
import { hasStatus } from '../kube/errors.ts';
import { failureText } from '../kube/failure.ts';
import { Informer } from '../kube/informer.ts';
import { AUTOSCALERS, type Resource } from '../kube/paths.ts';
import type { Runtime } from '../lib/runtime.ts';
import { type LiveObject, liveObjectOf } from './live-object.ts';

type Autoscaler = Typed<{ scaleTargetRef?: Partial<ResourceRef>; maxReplicas: number }>;

const FEDERATED_AUTOSCALERS: Resource = {
  apiVersion: 'autoscaling.karmada.io/v1alpha1',
  kind: 'FederatedHPA',
  plural: 'federatedhpas',
};

export interface ClusterViewOptions {
  /** Others apply there, so the objects carry no mark of Berth's. */
  readonly readOnly?: boolean;
  /** A Karmada control plane. */
  readonly federated?: boolean;
}

export const kindId = ({ apiVersion, kind }: TypeMeta): string => `${apiVersion} ${kind}`;

/** One API server that holds copies, and what has been seen of them. */
export class ClusterView {
  readonly discovery: Discovery;
  readonly #watched = new Map<string, { informer: Informer<LiveObject>; replicasPath?: readonly string[] }>();
  /** By the key of what they scale. */
  readonly #autoscalers = new Map<string, ObservedCopy['autoscaler']>();
  #stopped = false;

  constructor(
    readonly name: string,
    readonly client: Client,
    readonly runtime: Runtime,
    readonly options: ClusterViewOptions,
    private readonly onChange: (
      resource: ResourceRef,
      now: LiveObject | undefined,
      before: LiveObject | undefined,
    ) => void,
  ) {
    this.discovery = new Discovery(client);
  }

  seen(resource: ResourceRef): LiveObject | undefined {
    return this.#watched.get(kindId(resource))?.informer.get(resource);
  }

  /** Whether an object that has not been seen is known to be absent. */
  isInStep(type: TypeMeta): boolean {
    return this.#watched.get(kindId(type))?.informer.inStep === true;
  }

  liveObject(object: KubeObject, replicasPath?: readonly string[]): LiveObject {
    return liveObjectOf(object, this.runtime.installation(), replicasPath);
  }

  /** Starts to follow a kind, unless that is done already. */
  async watch(served: Served, replicasPath?: readonly string[]): Promise<Informer<LiveObject>> {
    if (this.#stopped) throw new Error('Berth is stopping.');
    let watched = this.#watched.get(kindId(served));
    if (!watched || (replicasPath && String(replicasPath) !== String(watched.replicasPath))) {
      watched?.informer.stop();
      const { apiVersion, kind } = served;
      const informer = new Informer<LiveObject>(this.client, served, this.runtime, {
        labelSelector: this.options.readOnly ? undefined : MANAGED_SELECTOR,
        optional: true,
        keep: (object) => this.liveObject(object, replicasPath),
        onChange: (now, before) => {
          const { namespace, name } = (now ?? before) as LiveObject;
          this.onChange({ apiVersion, kind, namespace, name }, now, before);
        },
        onState: this.runtime.refreshReport,
      });
      watched = { informer, replicasPath };
      this.#watched.set(kindId(served), watched);
    }
    await watched.informer.tried;
    return watched.informer;
  }

  /** Asks the server each time: an autoscaler may be newer than any cache. */
  async findAutoscaler(resource: ResourceRef): Promise<ObservedCopy['autoscaler']> {
    const { apiVersion, kind, namespace, name } = resource;
    const scalers =
      namespace && (await this.discovery.find(this.options.federated ? FEDERATED_AUTOSCALERS : AUTOSCALERS));
    const aimsAtIt = ({ spec: { scaleTargetRef: target } }: Autoscaler) =>
      target?.kind === kind && target.name === name && groupOf(target.apiVersion ?? apiVersion) === groupOf(apiVersion);
    let found: Autoscaler | undefined;
    for await (const { items } of scalers ? this.client.pages<Autoscaler>(scalers, { namespace }) : [])
      found ??= items.find(aimsAtIt);
    if (found) this.#autoscalers.set(keyOf(resource), { maxReplicas: found.spec.maxReplicas });
    else this.#autoscalers.delete(keyOf(resource));
    return this.lastAutoscaler(keyOf(resource));
  }

  lastAutoscaler(key: string): ObservedCopy['autoscaler'] {
    return this.#autoscalers.get(key);
  }

  /** Only the kinds that are `needed` there are worth a warning. */
  problems(needed: ReadonlyMap<string, unknown>): Problem[] {
    return [...this.#watched.values()]
      .filter(({ informer }) => hasStatus(informer.error, 403) && needed.has(kindId(informer.resource)))
      .map(({ informer }) => ({
        severity: 'warning',
        message: `Berth may not watch ${informer.resource.plural} on ${this.name}, so it sees their drift and health only at a resync: ${failureText(informer.error, this.runtime.redactor)}`,
      }));
  }

  hurry(): void {
    for (const { informer } of this.#watched.values()) informer.hurry();
  }

  keepWatching(kinds: ReadonlySet<string>): void {
    for (const [id, { informer }] of this.#watched) {
      if (kinds.has(id)) continue;
      informer.stop();
      this.#watched.delete(id);
    }
  }

  stop(): void {
    this.#stopped = true;
    this.keepWatching(new Set());
  }
}
