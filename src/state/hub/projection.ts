import { describe, type KubeObject, refOf } from '../../api/object.ts';
import { isOurs, ownershipOf } from '../../api/ownership.ts';
import { messageOf, type Problem } from '../../api/problem.ts';
import { isPaused } from '../../api/state.ts';
import { ownsNamespace } from '../../api/tenancy.ts';
import { failureText, WarningQueue } from '../../kube/failure.ts';
import { idOf, type Resource } from '../../kube/paths.ts';
import { NONE, sameItems } from '../../lib/collections.ts';
import { RetryError } from '../../lib/retry.ts';
import { ServerCollection } from '../server-collection.ts';
import type { Hub } from './hub.ts';

export interface Projected {
  readonly object: KubeObject;
  /** The fields of the status that are Berth's. */
  readonly status?: object;
  /** Leaves what is stored as it is, for an object whose content is not known now. */
  readonly asStored?: boolean;
  /** With `asStored`: what has to be written over the stored object all the same, if anything. */
  readonly amended?: (stored: KubeObject) => KubeObject | undefined;
}

interface ProjectionOptions {
  readonly namespace?: string;
  readonly optional?: boolean;
  /** Whether an object of the same name that Berth did not make is taken over. */
  readonly adopts?: boolean;
  /** An object as the CRD of an earlier release takes it, for a hub where Berth may not update that. */
  readonly forOldCrd?: (object: KubeObject) => KubeObject;
}

/** Keeps Berth's objects of one kind on the hub equal to a set, in the background. */
export class Projection {
  readonly #stored: ServerCollection<KubeObject>;
  readonly #queue: WarningQueue;
  /** Absent until the first set is given: not knowing what is wanted removes nothing. */
  #wanted?: Map<string, Projected>;
  #unknown: readonly string[] = NONE;

  constructor(
    private readonly hub: Hub,
    resource: Resource,
    private readonly options: ProjectionOptions = {},
  ) {
    const { client, runtime } = hub;
    const failureOf = (id: string) => `Cannot write the ${resource.kind} ${id} to the hub`;
    this.#queue = new WarningQueue(runtime, failureOf, { concurrency: 8, run: (id) => this.#reconcile(id) });
    this.#stored = new ServerCollection(client, resource, runtime, {
      optional: hub.incomplete,
      ...options,
      onState: () => this.resync(),
    });
    this.#stored.watch((now, before) => this.#queue.add(idOf(((now ?? before) as KubeObject).metadata)));
    runtime.activity.during(this.#stored.informer.tried);
  }

  get served(): boolean {
    return this.#stored.informer.served;
  }

  /** While the fleet is paused, nothing is written. Nothing is removed from a namespace that `unknown` matches. */
  set(objects: readonly Projected[], unknown: readonly string[] = NONE): void {
    this.#queue.setOpen(!isPaused(this.hub.pauses()));
    if (!this.#wanted || !sameItems(unknown, this.#unknown)) this.resync();
    this.#unknown = unknown;
    this.#wanted = new Map(objects.map((item) => [idOf(item.object.metadata), item]));
    this.#queue.follow(this.#wanted);
  }

  problems(): Problem[] {
    const { inStep, error, resource } = this.#stored.informer;
    if (inStep || !error || !this.#wanted?.size) return this.#queue.problems();
    const message = `Cannot list ${resource.plural} on the hub: ${failureText(error, this.hub.runtime.redactor)}`;
    return [...this.#queue.problems(), { severity: 'warning', message }];
  }

  resync(): void {
    const stored = this.#stored.values().map(({ metadata }) => idOf(metadata));
    for (const id of [...stored, ...(this.#wanted?.keys() ?? [])]) this.#queue.restart(id);
  }

  stop(): void {
    void this.#queue.stop();
    this.#stored.informer.stop();
  }

  async #reconcile(id: string): Promise<void> {
    const collection = this.#stored;
    if (!this.#wanted || !collection.informer.inStep || !this.served) return;
    const [namespace, name = ''] = id.split('/');
    const wanted = this.#wanted.get(id);
    let stored = collection.get({ namespace, name });
    if (!wanted && ownsNamespace({ namespaces: [...this.#unknown] }, namespace)) return;
    if (!wanted) return stored && isOurs(stored) ? collection.remove(stored) : undefined;
    const object = wanted.asStored ? stored && isOurs(stored) && wanted.amended?.(stored) : wanted.object;
    if (!object) return;
    const owner = stored && ownershipOf(stored.metadata);
    if (stored && owner !== 'ours' && (typeof owner === 'object' || !this.options.adopts)) {
      throw new Error(
        `${describe(refOf(stored))} belongs to ${typeof owner === 'object' ? owner.tool : 'someone else'}.`,
      );
    }
    if (!stored || !collection.isStored(object)) stored = await this.#put(object, stored);
    if (wanted.status) await collection.setStatus(stored, { ...(stored.status as object), ...wanted.status });
  }

  async #put(object: KubeObject, stored: KubeObject | undefined): Promise<KubeObject> {
    try {
      return await this.#stored.put(object, stored);
    } catch (error) {
      const older = messageOf(error).includes('not declared in schema') && this.options.forOldCrd?.(object);
      if (!older) throw error;
      if (!this.#stored.isStored(older)) await this.#stored.put(older, stored);
      throw new RetryError(
        'blocked',
        "Its CRD is an earlier release's, so newer fields are left out. Apply what berth crds prints.",
      );
    }
  }
}
