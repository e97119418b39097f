import mergePatch from 'json-merge-patch';
import { FIELD_MANAGER, HASH_ANNOTATION } from '../api/marks.ts';
import { describe, type KubeObject, refOf, valueAt } from '../api/object.ts';
import { isOwnApply } from '../api/ownership.ts';
import { stamp } from '../api/stamp.ts';
import { contains } from '../api/values.ts';
import { type Client, type ListOptions, ONLY_IF_ABSENT } from '../kube/client.ts';
import { ApiError } from '../kube/errors.ts';
import { Informer } from '../kube/informer.ts';
import type { Named, Resource } from '../kube/paths.ts';
import type { Runtime } from '../lib/runtime.ts';
import { type ChangeListener, type Collection, differs, reused } from './store.ts';

export interface ServerCollectionOptions extends ListOptions {
  /** What messages call the server. By default it is the hub. */
  readonly server?: string;
  /** The server may lack the kind. */
  readonly optional?: boolean;
  /** Berth's own bookkeeping, which a dry run does not mention. */
  readonly internal?: boolean;
  /** Called when it comes into step with the server, or falls out of it. By default that asks for a pass. */
  readonly onState?: () => void;
}

const OWN_APPLY = [{ manager: FIELD_MANAGER, operation: 'Apply' }];

/** One kind on the hub, or on a member. */
export class ServerCollection<T extends KubeObject> implements Collection<T> {
  readonly informer: Informer<T>;
  readonly #server: string;
  readonly #listeners: ChangeListener<T>[] = [];
  /** For each stored object, the hash that it was found or written to hold. */
  readonly #verified = new WeakMap<object, string>();

  constructor(
    private readonly client: Client,
    private readonly resource: Resource,
    private readonly runtime: Runtime,
    private readonly options: ServerCollectionOptions = {},
  ) {
    this.#server = options.server ?? 'the hub';
    this.informer = new Informer<T>(client, resource, runtime, {
      onState: runtime.replan,
      ...options,
      keep: (object, earlier) => slim(object as T, earlier),
      onChange: (now, before) => {
        for (const listener of this.#listeners) listener(now, before);
      },
    });
  }

  values(): T[] {
    return this.informer.values();
  }

  get(named: Named): T | undefined {
    return this.informer.get(named);
  }

  watch(listener: ChangeListener<T>): void {
    this.#listeners.push(listener);
  }

  isStored(wanted: T): boolean {
    const stored = this.get(wanted.metadata);
    const { body, hash } = stamp(wanted);
    if (stored?.metadata.annotations?.[HASH_ANNOTATION] !== hash) return false;
    if (!contains(stored.metadata, body.metadata)) return false;
    if (this.#verified.get(contentOf(stored)) !== hash && !contains(stored, body)) return false;
    this.#verified.set(contentOf(stored), hash);
    return true;
  }

  async put(wanted: T, basis: T | undefined, adjust = (body: T) => body): Promise<T> {
    const { body, hash } = stamp(wanted);
    const stored = await this.apply(adjust(body), basis);
    // The server may store a field in another form, which must not look like drift.
    if (stored && !differs(stored, this.get(wanted.metadata))) this.#verified.set(contentOf(stored), hash);
    return stored ?? basis ?? wanted;
  }

  /** As `put`, for some fields of another's object: it adds no mark. Undefined when the write was left out. */
  apply(fields: T, basis: T | undefined): Promise<T | undefined> {
    return this.#write(`${basis ? 'update' : 'create'} ${describe(refOf(fields))} on ${this.#server}`, async () => {
      // An object that has lost its label is out of the watch's sight.
      const current = this.get(fields.metadata) ?? (this.options.labelSelector ? basis : undefined);
      const version = versionIfSame(current, basis) ?? ONLY_IF_ABSENT;
      return this.#took(await this.client.apply(this.resource, fields, version));
    });
  }

  /** It patches under a precondition, so that what others keep in the status's lists survives. */
  async setStatus(stored: T, status: object): Promise<T> {
    const patch = mergePatch.generate(stored.status ?? {}, JSON.parse(JSON.stringify(status)));
    if (patch === undefined) return stored;
    const body = { metadata: { resourceVersion: stored.metadata.resourceVersion }, status: patch };
    const send = async () => this.#took(await this.client.merge<T>(this.resource, stored.metadata, body, 'status'));
    return (await this.#write(undefined, send)) ?? stored;
  }

  async remove(stored: T): Promise<void> {
    if (stored.metadata.deletionTimestamp) return;
    const { name, namespace, uid } = stored.metadata;
    await this.#write(`remove ${describe(refOf(stored))} from ${this.#server}`, async () => {
      const resourceVersion = versionIfSame(this.get(stored.metadata) ?? stored, stored);
      await this.client.remove(this.resource, { name, namespace, uid, resourceVersion });
      if (!valueAt(stored.metadata, ['finalizers', 0])) this.informer.drop(stored.metadata);
    });
  }

  #write<Result>(action: string | undefined, perform: () => Promise<Result>): Promise<Result | undefined> {
    return this.runtime.writer.write(this.options.internal ? undefined : action, perform);
  }

  #took(answer: T): T {
    this.informer.put(answer);
    const known = this.get(answer.metadata);
    return known?.metadata.resourceVersion === answer.metadata.resourceVersion ? (known as T) : slim(answer, known);
  }
}

/** The precondition of a write that was decided from `basis`. A newer status does not undo the decision. */
function versionIfSame(current: KubeObject | undefined, basis: KubeObject | undefined): string | undefined {
  if (differs(current, basis)) throw new ApiError(409, { message: 'It changed while it was being planned.' });
  return current?.metadata.resourceVersion;
}

function contentOf(stored: KubeObject): object {
  return (stored.spec ?? stored) as object;
}

/** Drops the bulk of `managedFields`, and reuses the parts that have not changed. */
function slim<T extends KubeObject>(object: T, earlier: T | undefined): T {
  const { labels, annotations, managedFields } = object.metadata;
  const parts = ['spec', 'status', 'data'].filter((part) => part in object);
  return {
    ...object,
    ...Object.fromEntries(parts.map((part) => [part, reused(object[part], earlier?.[part])])),
    metadata: {
      ...object.metadata,
      labels: reused(labels, earlier?.metadata.labels),
      annotations: reused(annotations, earlier?.metadata.annotations),
      managedFields: managedFields?.some(isOwnApply) ? OWN_APPLY : undefined,
    },
  };
}
