import { isDeepStrictEqual } from 'node:util';
import mergePatch from 'json-merge-patch';
import { FIELD_MANAGER, HASH_ANNOTATION } from '../../api/marks.ts';
import { describe, type KubeObject, refOf, valueAt } from '../../api/object.ts';
import { isOwnApply } from '../../api/ownership.ts';
import { type Stamped, stamp } from '../../api/stamp.ts';
import { contains } from '../../api/values.ts';
import { type Client, type ListOptions, ONLY_IF_ABSENT } from '../../kube/client.ts';
import { ApiError } from '../../kube/errors.ts';
import { Informer } from '../../kube/informer.ts';
import type { Resource } from '../../kube/paths.ts';
import { type Context, watchPeriod } from '../types.ts';

export interface HubKindOptions<T> extends ListOptions {
  readonly optional?: boolean;
  readonly onChange: (now: T | undefined, before: T | undefined) => void;
}

const OWN_APPLY = [{ manager: FIELD_MANAGER, operation: 'Apply' }];
const stamps = new WeakMap<KubeObject, Stamped<KubeObject>>();

/** Whether two states of an object differ in more than their status. Unchanged parts keep their identity. */
export function differs(a: KubeObject | undefined, b: KubeObject | undefined): boolean {
  const parts = (object?: KubeObject) => {
    const { uid, labels, annotations, deletionTimestamp } = object?.metadata ?? { name: '' };
    return [uid, labels, annotations, deletionTimestamp, object?.spec, object?.data];
  };
  const others = parts(b);
  return parts(a).some((part, index) => part !== others[index]);
}

export function isOwn({ metadata }: KubeObject): boolean {
  return metadata.managedFields !== undefined;
}

/** One kind on the hub: what is stored, and writes that happen only when they would change something. */
export class HubKind<T extends KubeObject> {
  readonly informer: Informer<T>;
  /** For each stored object, the hash that it was found or written to hold. */
  readonly #verified = new WeakMap<object, string>();

  constructor(
    private readonly client: Client,
    readonly resource: Resource,
    private readonly context: Context,
    options: HubKindOptions<T>,
  ) {
    this.informer = new Informer<T>(client, resource, {
      ...options,
      periodMs: watchPeriod(context),
      keep: (object, earlier) => slim(object as T, earlier),
      onState: context.replan,
    });
  }

  /** The stored object, if it is as wanted. */
  holding(wanted: T): T | undefined {
    const stored = this.informer.get(wanted.metadata);
    const { body, hash } = stampOf(wanted);
    if (stored?.metadata.annotations?.[HASH_ANNOTATION] !== hash) return undefined;
    if (!contains(stored.metadata, body.metadata)) return undefined;
    const content = contentOf(stored);
    if (this.#verified.get(content) !== hash) {
      if (!contains(stored, body)) return undefined;
      this.#verified.set(content, hash);
    }
    return stored;
  }

  /** Applies an object that was worked out from `basis`. If the hub has moved on since, it fails with a conflict. */
  async declare(wanted: T, basis: T | undefined, adjust = (body: T) => body): Promise<T> {
    const { body, hash } = stampOf(wanted);
    const stored = await this.apply(adjust(body as T), basis);
    // The server may store a field in another form, which must not look like drift.
    if (!this.context.would && !differs(stored, this.informer.get(wanted.metadata)))
      this.#verified.set(contentOf(stored), hash);
    return stored;
  }

  /** As `declare`, for some fields of another's object: it adds no mark. */
  async apply(fields: T, basis: T | undefined): Promise<T> {
    if (this.context.would) {
      this.context.would(`${basis ? 'update' : 'create'} ${describe(refOf(fields))} on the hub`);
      return basis ?? fields;
    }
    const current = this.informer.get(fields.metadata);
    if (differs(current, basis)) throw new ApiError(409, { message: 'It changed while it was being planned.' });
    const version = current?.metadata.resourceVersion ?? ONLY_IF_ABSENT;
    return this.#took(await this.client.apply(this.resource, fields, version));
  }

  /** Patches the status to `status`, under a precondition, so that what others keep in its lists survives. */
  async setStatus(stored: T, status: object): Promise<T> {
    const patch = mergePatch.generate(stored.status ?? {}, JSON.parse(JSON.stringify(status)));
    if (patch === undefined || this.context.would) return stored;
    const body = { metadata: { resourceVersion: stored.metadata.resourceVersion }, status: patch };
    return this.#took(await this.client.merge<T>(this.resource, stored.metadata, body, 'status'));
  }

  async remove(stored: T): Promise<void> {
    if (stored.metadata.deletionTimestamp) return;
    if (this.context.would) return this.context.would(`remove ${describe(refOf(stored))} from the hub`);
    const { name, namespace, uid } = stored.metadata;
    await this.client.remove(this.resource, { name, namespace, uid });
    if (!valueAt(stored.metadata, ['finalizers', 0])) this.informer.drop(stored.metadata);
  }

  #took(answer: T): T {
    this.informer.put(answer);
    const known = this.informer.get(answer.metadata);
    return known?.metadata.resourceVersion === answer.metadata.resourceVersion ? (known as T) : slim(answer, known);
  }
}

function stampOf(wanted: KubeObject): Stamped<KubeObject> {
  const stamped = stamps.get(wanted) ?? stamp(wanted);
  stamps.set(wanted, stamped);
  return stamped;
}

function contentOf(stored: KubeObject): object {
  return (stored.spec ?? stored) as object;
}

/** Drops the bulk of `managedFields`, and reuses the parts that have not changed. */
function slim<T extends KubeObject>(object: T, earlier: T | undefined): T {
  const reuse = <V>(value: V, before: V | undefined): V => (isDeepStrictEqual(value, before) ? (before as V) : value);
  const { labels, annotations, managedFields } = object.metadata;
  const parts = ['spec', 'status', 'data'].filter((part) => part in object);
  return {
    ...object,
    ...Object.fromEntries(parts.map((part) => [part, reuse(object[part], earlier?.[part])])),
    metadata: {
      ...object.metadata,
      labels: reuse(labels, earlier?.metadata.labels),
      annotations: reuse(annotations, earlier?.metadata.annotations),
      managedFields: managedFields?.some(isOwnApply) ? OWN_APPLY : undefined,
    },
  };
}
