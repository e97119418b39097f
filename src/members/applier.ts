import { shareOf } from '../api/divided.ts';
import { describe, groupOf, type KubeObject, keyOf, valueAt } from '../api/object.ts';
import { isNamespace } from '../api/roles.ts';
import { type Stamped, signed, stamp } from '../api/stamp.ts';
import { contains, isBlank, withValue } from '../api/values.ts';
import type { ObservedCopy } from '../gates/types.ts';
import { ONLY_IF_ABSENT } from '../kube/client.ts';
import type { Served } from '../kube/discovery.ts';
import { hasStatus } from '../kube/errors.ts';
import type { Informer } from '../kube/informer.ts';
import { RetryError } from '../lib/retry.ts';
import type { ClusterView } from './cluster-view.ts';
import { applyPastDefaults } from './defaults.ts';
import { covers, type Fields } from './fields.ts';
import { adopt } from './handover.ts';
import type { LiveObject } from './live-object.ts';
import { leastOf, type MemberWork } from './work.ts';

/** `shared` is a namespace that exists and is left to whoever made it. `wait` puts off a repair. */
export type ApplyResult = 'applied' | 'shared' | { readonly wait: number };

const FREE_REPAIRS = 3;
const LONGEST_REPAIR_DELAY_MS = 300_000;
/** How long an object has to stay as it was put before earlier repairs are forgotten. */
const FORGET_REPAIRS_MS = 60_000;

/** Keeps one manifest on one cluster. */
export class Applier {
  readonly #stamped: Stamped<KubeObject>;
  readonly replicas?: number;
  /** Berth's fields as they were when the object was last known to be right. */
  #acceptedFields?: string;
  /** The generation at which an autoscaler was found to own the count. */
  #autoscaled?: { at?: number; by?: ObservedCopy['autoscaler'] };
  #repairs = { count: 0, at: 0, against: '' };

  constructor(
    private readonly view: ClusterView,
    private readonly work: MemberWork,
    manifest: KubeObject,
  ) {
    this.#stamped = stamp(manifest, work.replicasPath);
    this.replicas = work.replicasPath && (valueAt(manifest, work.replicasPath) as number | undefined);
  }

  /** Who keeps undoing Berth's work, if anyone does. */
  get opponent(): string | undefined {
    return this.opposedForMs === undefined ? undefined : this.#repairs.against;
  }

  /** How much longer there is an opponent, unless it acts again. */
  get opposedForMs(): number | undefined {
    const { count, at } = this.#repairs;
    const left = at + this.#repairDelay() + FORGET_REPAIRS_MS - this.view.runtime.clock.elapsed();
    return count >= FREE_REPAIRS && left > 0 ? left : undefined;
  }

  resync(): void {
    this.#autoscaled = undefined;
  }

  async reconcile(): Promise<ApplyResult> {
    const { resource, replicasPath } = this.work;
    const served = await this.view.discovery.find(resource);
    if (!served) throw new Error(`The cluster has no kind ${resource.kind} in ${resource.apiVersion}.`);
    if (served.namespaced !== Boolean(resource.namespace)) {
      const scope = served.namespaced ? 'Namespaced' : 'Cluster';
      throw new RetryError(
        'never',
        `${resource.kind} has scope ${scope} on this cluster. Say so under kinds in berth.yaml.`,
      );
    }
    const informer = await this.view.watch(served, replicasPath);
    const cached = informer.inStep ? informer.get(resource) : undefined;
    try {
      if (cached?.ownership === 'ours') return await this.#update(served, informer, cached);
      if (informer.inStep && !cached && (await this.view.vacancies.isFree(served, resource)))
        return await this.#write(served, informer, undefined, this.replicas);
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
    return this.#fromServer(served, informer);
  }

  async #fromServer(served: Served, informer: Informer<LiveObject>): Promise<ApplyResult> {
    const { resource, replicasPath, overwrite } = this.work;
    const { runtime, name } = this.view;
    const client = this.view.clientFor(this.work);
    const live = await client.find(served, resource);
    if (!live) return this.#write(served, informer, undefined, this.replicas);
    const seen = this.view.liveObject(live, replicasPath);
    const { ownership } = seen;
    if (ownership === 'ours') {
      if (seen.hash === this.#stamped.hash) informer.put(live);
      return this.#update(served, informer, seen);
    }

    const mayAdopt = ownership === 'released' || (ownership === 'unowned' && overwrite);
    if (!mayAdopt) {
      const { labels, annotations } = this.work.manifest?.metadata ?? {};
      if (isNamespace(resource) && isBlank([labels, annotations])) return 'shared';
      throw new RetryError(
        'blocked',
        typeof ownership === 'object'
          ? `It is managed by ${ownership.tool}, so Berth leaves it alone.`
          : 'It already exists, and Berth did not make it. To adopt it, set conflictResolution: Overwrite in its policy.',
      );
    }
    const adopted = await runtime.writer.write(`adopt ${describe(resource)} on ${name}`, () =>
      adopt(client, served, live, this.#body(this.replicas)),
    );
    if (!adopted) return 'applied';
    runtime.log.info({ cluster: name, object: describe(resource) }, 'adopted');
    return this.#update(served, informer, { ...this.view.liveObject(adopted, replicasPath), hash: undefined });
  }

  async #update(served: Served, informer: Informer<LiveObject>, seen: LiveObject): Promise<ApplyResult> {
    if (seen.deleting)
      throw new RetryError('blocked', 'It is being deleted. Berth will create it again once it has gone.');
    const path = this.work.replicasPath?.map((key) => `f:${key}`);
    const ownsCount = () => path && valueAt(JSON.parse(seen.fields ?? '{}'), path);
    const isAsked = seen.replicas === (this.replicas ?? (path && 1));
    // An autoscaler may have come back to the very count that is asked, and is then still to be reported.
    const hadOne = this.#autoscaled
      ? this.#autoscaled.by
      : this.work.wasAutoscaled || this.view.lastAutoscaler(keyOf(this.work.resource));
    const autoscaler = !isAsked || seen.isScaled || hadOne ? await this.#autoscaler(seen) : undefined;
    const autoscaled = isAsked ? undefined : autoscaler;
    // A count that the manifest leaves out is the cluster's to choose.
    const hasCount = isAsked || (this.replicas === undefined && !ownsCount());
    const least = autoscaled ? leastOf(this.work, autoscaled) : 0;
    if ((seen.replicas ?? 0) < least) return this.#write(served, informer, seen, least);
    if ((autoscaled || hasCount) && (await this.#isIntact(served, seen))) {
      this.#acceptedFields = seen.fields;
      return 'applied';
    }
    if (!autoscaled) return this.#write(served, informer, seen, this.replicas);
    // Giving up a count that only Berth owns would reset it to 1, so until the autoscaler writes it is repeated.
    return this.#write(served, informer, seen, ownsCount() ? seen.replicas : undefined);
  }

  async #autoscaler({ generation }: LiveObject): Promise<ObservedCopy['autoscaler']> {
    if (!this.#autoscaled?.by || this.#autoscaled.at !== generation) {
      this.#autoscaled = { at: generation, by: await this.view.findAutoscaler(this.work.resource) };
    }
    return this.#autoscaled.by;
  }

  async #isIntact(served: Served, { hash, fields = '{}', status }: LiveObject): Promise<boolean> {
    if (hash !== this.#stamped.hash) return false;
    if (fields === this.#acceptedFields) return true;
    // The hash says nothing of a share.
    if (!contains(status, shareOf(this.#stamped.body))) return false;
    const { apiVersion, kind: _kind, status: _status, metadata, ...content } = this.#stamped.body;
    const declared = { ...content, metadata: { ...metadata, name: undefined, namespace: undefined } };
    if (!covers(JSON.parse(fields) as Fields, declared)) return false;
    // In a custom kind, a map that has lost its last field is recorded just like one that is owned whole.
    const builtIn = /^[^.]*$|\.k8s\.io$/.test(groupOf(apiVersion));
    return builtIn || contains(await this.view.client.find(served, metadata), declared);
  }

  #body(replicas: number | undefined): KubeObject {
    const { replicasPath } = this.work;
    const body = signed(this.#stamped.body, this.view.runtime.installation());
    return replicasPath ? withValue(body, replicasPath, replicas) : body;
  }

  #repairDelay(): number {
    const { count } = this.#repairs;
    return count < FREE_REPAIRS ? 0 : Math.min(LONGEST_REPAIR_DELAY_MS, 1000 * 2 ** (count - FREE_REPAIRS));
  }

  async #write(
    served: Served,
    informer: Informer<LiveObject>,
    seen: LiveObject | undefined,
    replicas?: number,
  ): Promise<ApplyResult> {
    const { runtime, name } = this.view;
    const client = this.view.clientFor(this.work);
    const object = describe(this.work.resource);
    const repairing = this.#acceptedFields !== undefined;
    const overdue = runtime.clock.elapsed() - this.#repairs.at - this.#repairDelay();
    if (repairing && overdue < 0) return { wait: -overdue };

    // The precondition makes sure that this is still the object whose ownership was checked.
    const stored = await runtime.writer.write(`${seen ? 'update' : 'create'} ${object} on ${name}`, () =>
      applyPastDefaults(client, served, this.#body(replicas), seen?.resourceVersion ?? ONLY_IF_ABSENT),
    );
    if (!stored) return 'applied';
    const written = this.view.liveObject(stored, this.work.replicasPath);
    this.#acceptedFields = written.fields;
    informer.put(stored);
    if (!informer.inStep) informer.hurry();
    if (repairing) {
      const count = overdue > FORGET_REPAIRS_MS ? 1 : this.#repairs.count + 1;
      this.#repairs = { count, at: runtime.clock.elapsed(), against: seen?.lastWriter ?? 'something' };
      runtime.log.info({ cluster: name, object, changedBy: seen?.lastWriter }, 'put back');
    } else runtime.log.debug({ cluster: name, object }, 'applied');
    return 'applied';
  }
}
