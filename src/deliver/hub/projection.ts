import { canonicalJson, describe, type KubeObject, refOf } from '../../api/object.ts';
import { otherOwner } from '../../api/ownership.ts';
import type { Problem } from '../../api/problem.ts';
import { failureText } from '../../kube/failure.ts';
import { idOf, type Resource } from '../../kube/paths.ts';
import { WorkQueue } from '../../lib/queue.ts';
import type { Hub } from './hub.ts';
import { HubKind, type HubKindOptions, isOwn } from './kind.ts';

export interface Projected {
  readonly object: KubeObject;
  /** The fields of the status that are Berth's. */
  readonly status?: object;
  /** Leaves what is stored as it is, for an object whose content is not known now. */
  readonly asStored?: boolean;
}

type Options = Pick<HubKindOptions<KubeObject>, 'namespace' | 'optional'> & {
  /** Whether an object of the same name that Berth did not make is taken over. */
  readonly adopts?: boolean;
};

/** Keeps Berth's objects of one kind on the hub equal to a set, in the background. */
export class Projection {
  readonly #kind: HubKind<KubeObject>;
  readonly #queue: WorkQueue;
  readonly #failures = new Map<string, string>();
  /** Absent until the first set is given: not knowing what is wanted removes nothing. */
  #wanted?: Map<string, Projected & { text: string }>;

  constructor(
    private readonly hub: Hub,
    resource: Resource,
    private readonly options: Options = {},
  ) {
    const { client, context } = hub;
    this.#queue = new WorkQueue({
      concurrency: 8,
      run: (id) => this.#reconcile(id),
      onFailure: (id, error) => {
        const message = `Cannot write the ${resource.kind} ${id} to the hub: ${failureText(error, context.redactor)}`;
        if (this.#failures.get(id) !== message) context.log.warn(message);
        this.#failures.set(id, message);
        context.restate();
      },
    });
    this.#kind = new HubKind(
      client,
      resource,
      { ...context, replan: () => this.resync() },
      {
        ...options,
        onChange: (now, before) => this.#queue.add(idOf(((now ?? before) as KubeObject).metadata)),
      },
    );
  }

  get busy(): boolean {
    const { filled, error } = this.#kind.informer;
    return this.#queue.busy || (!filled && !error);
  }

  get served(): boolean {
    return this.#kind.informer.served;
  }

  set(objects: readonly Projected[]): void {
    const earlier = this.#wanted;
    this.#wanted = new Map(objects.map((item) => [idOf(item.object.metadata), { ...item, text: canonicalJson(item) }]));
    if (!earlier) this.resync();
    for (const id of new Set([...this.#wanted.keys(), ...(earlier?.keys() ?? [])])) {
      if (this.#wanted.get(id)?.text !== earlier?.get(id)?.text) this.#queue.restart(id);
    }
  }

  setPaused(paused: boolean): void {
    this.#queue.setOpen(!paused);
  }

  problems(): Problem[] {
    const { inStep, error, resource } = this.#kind.informer;
    const blind = `Cannot list ${resource.plural} on the hub: ${failureText(error, this.hub.context.redactor)}`;
    const messages = [...this.#failures.values(), ...(!inStep && error && this.#wanted?.size ? [blind] : [])];
    return messages.map((message) => ({ severity: 'warning', message }));
  }

  resync(): void {
    const stored = this.#kind.informer.values().map(({ metadata }) => idOf(metadata));
    for (const id of [...stored, ...(this.#wanted?.keys() ?? [])]) this.#queue.restart(id);
  }

  stop(): void {
    this.#queue.stop();
    this.#kind.informer.stop();
  }

  async #reconcile(id: string): Promise<undefined> {
    const kind = this.#kind;
    if (!this.#wanted || !kind.informer.inStep || !kind.informer.served) return;
    const [namespace, name = ''] = id.split('/');
    const wanted = this.#wanted.get(id);
    let stored = kind.informer.get({ namespace, name });
    if (!wanted) {
      if (stored && isOwn(stored)) await kind.remove(stored);
    } else if (!wanted.asStored) {
      const owner = stored && otherOwner(stored.metadata);
      if (stored && (owner || !(isOwn(stored) || this.options.adopts))) {
        throw new Error(`${describe(refOf(stored))} belongs to ${owner ?? 'someone else'}.`);
      }
      stored = kind.holding(wanted.object) ?? (await kind.declare(wanted.object, stored));
      if (wanted.status) await kind.setStatus(stored, { ...(stored.status as object), ...wanted.status });
    }
    if (this.#failures.delete(id)) this.hub.context.restate();
  }
}
