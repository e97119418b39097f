import { AUTOSCALING } from '../api/autoscaling.ts';
import { KINDS } from '../api/kinds.ts';
import { groupOf, type KubeObject, keyOf, type ResourceRef, type Typed, type TypeMeta } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import { MANAGED_SELECTOR } from '../api/stamp.ts';
import type { ObservedCopy } from '../gates/types.ts';
import type { Client, ObjectClient } from '../kube/client.ts';
import { Discovery, type Served } from '../kube/discovery.ts';
import { hasStatus } from '../kube/errors.ts';
import { failureText } from '../kube/failure.ts';
import { Informer } from '../kube/informer.ts';
import { AUTOSCALERS, type Resource } from '../kube/paths.ts';
import { RetryError } from '../lib/retry.ts';
import type { Runtime } from '../lib/runtime.ts';
import type { OwnRuleOf } from './health/own-rules.ts';
import type { HealthRule } from './health/verdict.ts';
import { type LiveObject, liveObjectOf } from './live-object.ts';
import { Vacancies } from './vacancies.ts';
import type { MemberWork } from './work.ts';

type Autoscaler = Typed<{ scaleTargetRef?: Partial<ResourceRef>; maxReplicas: number }>;

const FEDERATED_AUTOSCALERS: Resource = {
  apiVersion: AUTOSCALING,
  kind: 'FederatedHPA',
  plural: KINDS.FederatedHPA.plural,
};

export interface ClusterViewOptions {
  /** Others apply there, so the objects carry no mark of Berth's. */
  readonly readOnly?: boolean;
  /** A Karmada control plane. */
  readonly federated?: boolean;
}

interface WatchedKind {
  readonly informer: Informer<LiveObject>;
  readonly replicasPath?: readonly string[];
  readonly ownRule?: HealthRule;
  /** What was seen under the kind's earlier rule, until the objects have been listed again. */
  superseded?: Informer<LiveObject>;
}

export const kindId = ({ apiVersion, kind }: TypeMeta): string => `${apiVersion} ${kind}`;

/** Whether an autoscaler has come or gone, or has another spec or ceiling. */
export const isRescaled = (now: LiveObject | undefined, before: LiveObject | undefined): boolean =>
  now?.hash !== before?.hash || now?.status?.maxReplicas !== before?.status?.maxReplicas;

/** One API server that holds copies, and what has been seen of them. */
export class ClusterView {
  readonly discovery: Discovery;
  readonly vacancies: Vacancies;
  readonly #watched = new Map<string, WatchedKind>();
  /** By the key of what they scale. */
  readonly #autoscalers = new Map<string, ObservedCopy['autoscaler']>();
  /** By an autoscaler's key, that of the workload which it was found to scale. */
  readonly #scaled = new Map<string, string>();
  /** By namespace, how often an autoscaler there has been seen to come, go or change its spec. */
  readonly #autoscalerChanges = new Map<string | undefined, number>();
  #ownRuleOf: OwnRuleOf = () => undefined;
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
    /** Told when the watch of a kind comes into step, or falls out of it. */
    private readonly onStep?: (kind: TypeMeta) => void,
  ) {
    this.discovery = new Discovery(client);
    this.vacancies = new Vacancies(client, runtime.clock);
  }

  seen(resource: ResourceRef): LiveObject | undefined {
    const { informer, superseded } = this.#watched.get(kindId(resource)) ?? {};
    const earlier = superseded?.get(resource);
    return informer?.get(resource) ?? (earlier && unjudged(earlier));
  }

  /** Takes in that a copy has gone. Until the watch told of it, it would pass for healthy if it were placed again. */
  drop({ apiVersion, kind, namespace, name }: ResourceRef, uid: string | undefined): void {
    this.#watched.get(kindId({ apiVersion, kind }))?.informer.drop({ namespace, name, uid });
  }

  /** Whether an object that has not been seen is known to be absent. */
  isInStep(type: TypeMeta): boolean {
    return this.#watched.get(kindId(type))?.informer.inStep === true;
  }

  /** Every write for a Work goes through this. */
  clientFor({ user }: Pick<MemberWork, 'user'>): ObjectClient {
    return user === undefined ? this.client : this.client.as(user);
  }

  liveObject(object: KubeObject, replicasPath?: readonly string[]): LiveObject {
    return liveObjectOf(object, this.runtime.installation(), replicasPath, this.#ownRuleOf(object));
  }

  /** Objects are not kept, so those of a kind whose rule has changed are listed again. Till then none is healthy. */
  judgeBy(ownRuleOf: OwnRuleOf): void {
    this.#ownRuleOf = ownRuleOf;
    for (const { informer, replicasPath, ownRule, superseded = informer } of [...this.#watched.values()]) {
      if (ownRule === ownRuleOf(informer.resource)) continue;
      this.#follow(informer.resource, replicasPath).superseded = superseded;
      for (const live of superseded.values()) this.#changed(informer.resource, unjudged(live), live);
    }
  }

  /** Starts to follow a kind, unless that is done already. */
  async watch(served: Served, replicasPath?: readonly string[]): Promise<Informer<LiveObject>> {
    if (this.#stopped) throw new Error('Berth is stopping.');
    let watched = this.#watched.get(kindId(served));
    if (!watched || (replicasPath && String(replicasPath) !== String(watched.replicasPath))) {
      watched = this.#follow(served, replicasPath);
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
    const changes = this.#autoscalerChanges.get(namespace);
    let found: Autoscaler | undefined;
    for await (const { items } of scalers ? this.client.pages<Autoscaler>(scalers, { namespace }) : [])
      found ??= items.find(aimsAtIt);
    // The answer may be from before a change that the watch has told of meanwhile, and will not tell of again.
    if (changes !== this.#autoscalerChanges.get(namespace)) throw new RetryError('early');
    if (found) this.#scaled.set(keyOf({ ...AUTOSCALERS, namespace, name: found.metadata.name }), keyOf(resource));
    if (found) this.#autoscalers.set(keyOf(resource), { maxReplicas: found.spec.maxReplicas });
    else this.#autoscalers.delete(keyOf(resource));
    return this.lastAutoscaler(keyOf(resource));
  }

  lastAutoscaler(key: string): ObservedCopy['autoscaler'] {
    return this.#autoscalers.get(key);
  }

  scaledBy(autoscalerKey: string): string | undefined {
    return this.#scaled.get(autoscalerKey);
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

  #follow(kind: Resource, replicasPath: readonly string[] | undefined): WatchedKind {
    this.#watched.get(kindId(kind))?.informer.stop();
    const informer = new Informer<LiveObject>(this.client, kind, this.runtime, {
      labelSelector: this.options.readOnly ? undefined : MANAGED_SELECTOR,
      optional: true,
      keep: (object) => this.liveObject(object, replicasPath),
      onChange: (now, before) => this.#changed(kind, now, before),
      onState: () => {
        const earlier = informer.filled ? watched.superseded?.values() : undefined;
        if (earlier) watched.superseded = undefined;
        for (const live of earlier ?? []) if (!informer.get(live)) this.#changed(kind, undefined, live);
        this.onStep?.(kind);
        this.runtime.refreshReport();
      },
    });
    const watched: WatchedKind = { informer, replicasPath, ownRule: this.#ownRuleOf(kind) };
    this.#watched.set(kindId(kind), watched);
    return watched;
  }

  #changed({ apiVersion, kind }: TypeMeta, now: LiveObject | undefined, before: LiveObject | undefined): void {
    const { namespace, name } = (now ?? before) as LiveObject;
    if (kind === AUTOSCALERS.kind && isRescaled(now, before))
      this.#autoscalerChanges.set(namespace, (this.#autoscalerChanges.get(namespace) ?? 0) + 1);
    this.onChange({ apiVersion, kind, namespace, name }, now, before);
  }
}

function unjudged(live: LiveObject): LiveObject {
  return { ...live, health: 'Unknown', reason: undefined, trouble: undefined, pods: undefined };
}
