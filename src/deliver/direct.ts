import { setTimeout as sleep } from 'node:timers/promises';
import type { Binding } from '../api/binding.ts';
import { keyOf, valueAt } from '../api/object.ts';
import type { Live, Repository } from '../api/repository.ts';
import { isCrd, isNamespace } from '../api/roles.ts';
import { changeSteps } from '../changes/changes.ts';
import { recordedClusters } from '../changes/record.ts';
import type { BindingChange, ChangeSet } from '../changes/types.ts';
import type { KubeconfigFile } from '../kube/credentials.ts';
import { PermanentError } from '../kube/errors.ts';
import { idOf } from '../kube/paths.ts';
import { isDue, pace, paced } from '../lib/pace.ts';
import { Dispatcher, isRemoval } from '../members/dispatch.ts';
import { Fleet } from '../members/fleet.ts';
import { liveSplits } from '../members/live-split.ts';
import { wantOf } from '../members/want.ts';
import type { Plan } from '../plan/types.ts';
import { Endpoints } from '../traffic/endpoints.ts';
import { Ingresses } from '../traffic/ingress.ts';
import { withCopies, withScheduling } from './binding-status.ts';
import { Bindings } from './hub/bindings.ts';
import { Decisions } from './hub/decisions.ts';
import type { Hub } from './hub/hub.ts';
import { declaredClusters, Inventory } from './hub/inventory.ts';
import { isOwn } from './hub/kind.ts';
import { pausedBy } from './hub/pauses.ts';
import type { Projection } from './hub/projection.ts';
import { Writes } from './hub/writes.ts';
import type { Delivery, InForce, Outcome, Pass, Standing } from './types.ts';

export interface DirectOptions {
  readonly members?: KubeconfigFile;
  readonly decisionsNamespace?: string;
}

/** How long statuses wait for members that are busy, so that each is written once and delivery goes first. */
const STATUS_PATIENCE_MS = 15_000;

/** Records bindings on a hub, and applies each cluster's manifests to that cluster. */
export class DirectDelivery implements Delivery {
  readonly waitsForHealth = true;
  readonly #inventory: Inventory;
  readonly #bindings: Bindings;
  readonly #writes: Writes;
  readonly #fleet: Fleet;
  readonly #dispatcher = new Dispatcher((name) => this.#fleet.get(name));
  readonly #endpoints: Endpoints;
  readonly #fronts: Ingresses;
  readonly #decisions?: Decisions;
  readonly #projections: Projection[];
  #recording = false;
  #patienceEnds?: number;

  constructor(
    private readonly hub: Hub,
    { members, decisionsNamespace }: DirectOptions,
  ) {
    const { context } = hub;
    const isPaused = (cluster: string) => hub.isPaused(cluster);
    const onCopy = (key: string) => {
      this.#bindings.restate(key);
      if (this.#dispatcher.isInMotion(key)) context.replan();
    };
    this.#inventory = new Inventory(hub);
    this.#writes = new Writes(context);
    this.#fleet = new Fleet(context, { members, hub: hub.client, isPaused, onCopy });
    this.#endpoints = new Endpoints(this.#fleet, context, isPaused);
    this.#fronts = new Ingresses(hub, (key) => this.#stored(key));
    this.#bindings = new Bindings(
      hub,
      (key) => this.#statusOf(key),
      (binding) => this.#fronts.saw(binding),
    );
    this.#decisions = decisionsNamespace ? new Decisions(hub, decisionsNamespace) : undefined;
    this.#projections = [...this.#fronts.projections, ...(this.#decisions ? [this.#decisions] : [])];
  }

  get busy(): boolean {
    return [this.#fleet, this.#bindings, this.#endpoints, this.#fronts, ...this.#projections].some(({ busy }) => busy);
  }

  async start(): Promise<InForce | undefined> {
    await this.hub.inStep();
    return this.hub.inForce();
  }

  async deliver(pass: Pass): Promise<Outcome> {
    const { hub } = this;
    await hub.inStep();
    const intake = await this.#inventory.take(pass);
    const { repository } = intake;
    const bindings = this.#ownBindings();
    const recorded = new Set(bindings.flatMap(recordedClusters));
    const clusters = await this.#fleet.connect(intake.stored, declaredClusters(repository), recorded, pass.now);
    const { plan, live } = await this.#plan(pass, repository, { clusters, bindings });

    const frozen = hub.isPaused();
    const listed = new Set(plan.clusters.map(({ name }) => name));
    const changes = await paced(
      changeSteps({
        plan,
        live,
        config: repository.config,
        objects: repository.objects,
        now: pass.now,
        approvals: new Set(pass.approvals),
        paused: pausedBy(hub.pauses()),
        observe: (cluster, key) => this.#fleet.observe(cluster, key),
        // A cluster that is in no inventory and does not answer is given up on.
        gone: (cluster, key) =>
          this.#fleet.get(cluster)?.isGone(key) || (!listed.has(cluster) && this.#fleet.isReachable(cluster) === false),
      }),
    );

    this.#writes.begin();
    this.#recording = true;
    const inventoryPlan = { clusters: plan.clusters, inUse: (name: string) => recorded.has(name), observed: clusters };
    await Promise.all([
      this.#inventory.record(intake, { ...inventoryPlan, now: pass.now }, this.#writes),
      this.#record(plan, changes, bindings, frozen),
    ]).finally(() => {
      this.#recording = false;
    });
    const result = this.#writes.end();

    for (const projection of this.#projections) projection.setPaused(frozen);
    this.#endpoints.follow(plan.services, (key) => this.#dispatcher.get(key));
    this.#fronts.follow(plan, changes);
    this.#decisions?.publish(changes);
    const holds = [...intake.holds, ...(changes.hold ? [changes.hold] : [])];
    return { plan, changes, holds, result: frozen && result === 'recorded' ? 'paused' : result };
  }

  standing(): Standing {
    const parts = [this.#fleet, this.#endpoints, this.#fronts, ...this.#projections];
    return {
      live: { clusters: this.#inventory.stored, bindings: this.#ownBindings() },
      problems: [...this.#writes.problems, ...parts.flatMap((part) => part.problems())],
      pauses: this.hub.pauses(),
      observed: true,
    };
  }

  resync(): void {
    for (const part of [this.#writes, this.#fleet, this.#bindings, this.#endpoints, ...this.#projections])
      part.resync();
  }

  stop(): void {
    for (const part of [this.#endpoints, this.#fleet, this.#bindings, ...this.#projections, this.hub]) part.stop();
  }

  /** A binding that was restored from a backup has lost its managers, but not Berth's annotations. */
  #ownBindings(): Binding[] {
    return this.#bindings
      .all()
      .filter((binding) => isOwn(binding) || binding.metadata.annotations?.['berth.dev/policy']);
  }

  /** Workloads that are to be adopted start from where their replicas run now. */
  async #plan(pass: Pass, repository: Repository, live: Live): Promise<{ plan: Plan; live: Live }> {
    const first = await pass.plan({ repository, live });
    const adopting = first.bindings.filter(
      ({ record, replicasPath, scheduled }) =>
        scheduled &&
        replicasPath &&
        record.spec.conflictResolution === 'Overwrite' &&
        !this.#bindings.get(record.metadata),
    );
    const views = this.#fleet.members.map(({ view }) => view).filter(({ name }) => this.#fleet.isReachable(name));
    const splits = adopting.length > 0 ? await liveSplits(adopting, views) : [];
    if (splits.length === 0) return { plan: first, live };

    const plan = await pass.plan({ repository, live: { ...live, bindings: [...live.bindings, ...splits] } });
    const targets = new Map(plan.bindings.map(({ key, clusters }) => [key, clusters]));
    // What runs on a cluster outside the plan never becomes Berth's, so it is not Berth's to remove.
    const adopted = splits.map(({ spec, ...rest }) => {
      const planned = targets.get(keyOf(spec.resource)) ?? [];
      const clusters = spec.clusters?.filter(({ name }) => planned.some((target) => target.name === name));
      return { ...rest, spec: { ...spec, clusters } } as Binding;
    });
    return { plan, live: { ...live, bindings: [...live.bindings, ...adopted] } };
  }

  /** No member hears of a change before the hub holds it. Namespaces and CRDs go first, and removals last. */
  async #record(plan: Plan, changes: ChangeSet, stored: readonly Binding[], frozen: boolean): Promise<void> {
    const snapshot = new Set(stored);
    const send = (change: BindingChange) => {
      const isNews = this.#dispatcher.get(change.key)?.actions !== change.actions;
      this.#dispatcher.send(change, (action) => wantOf(plan, change, action));
      if (isNews) this.#bindings.restate(change.key);
    };
    const stageOf = ({ resource, actions }: BindingChange) =>
      actions.some(isRemoval) ? 2 : isNamespace(resource) || isCrd(resource) ? 0 : 1;
    for (const stage of [0, 1, 2]) {
      const writing: Promise<unknown>[] = [];
      for (const change of changes.bindings) {
        if (stageOf(change) !== stage) continue;
        const basis = change.earlier && snapshot.has(change.earlier) ? change.earlier : undefined;
        const subject = change.record ?? basis;
        if (frozen || !subject || this.#isRecorded(change)) send(change);
        else writing.push(this.#writes.attempt(subject, () => this.#write(change, basis).then(() => send(change))));
        if (isDue()) await pace();
      }
      await Promise.all(writing);
    }
    this.#dispatcher.retain(changes.bindings);
  }

  #isRecorded({ record }: BindingChange): boolean {
    return record !== undefined && this.#bindings.kindOf(record.metadata).holding(record) !== undefined;
  }

  async #write({ record, planned }: BindingChange, earlier: Binding | undefined): Promise<void> {
    const renamed = earlier && record && idOf(earlier.metadata) !== idOf(record.metadata);
    if (record) {
      const basis = earlier && !renamed ? earlier : this.#bindings.get(record.metadata);
      if (basis !== earlier && valueAt(basis, ['metadata', 'ownerReferences', 0])) {
        throw new PermanentError('Karmada keeps a binding of this name. Use --deliver karmada on this hub.');
      }
      // Leaving the list out would not clear it once someone else has edited it.
      const clearTasks = (body: Binding): Binding =>
        basis?.spec.gracefulEvictionTasks?.length
          ? { ...body, spec: { gracefulEvictionTasks: [], ...JSON.parse(JSON.stringify(body.spec)) } }
          : body;
      const stored = await this.#bindings.kindOf(record.metadata).declare(record, basis, clearTasks);
      this.#bindings.tellOfMove(earlier, stored, planned);
    }
    if (earlier && (renamed || !record)) await this.#bindings.kindOf(earlier.metadata).remove(earlier);
  }

  #stored(key: string): Binding | undefined {
    const change = this.#dispatcher.get(key);
    const named = (change?.record ?? change?.earlier)?.metadata;
    return named && this.#bindings.get(named);
  }

  async #statusOf(key: string): Promise<{ stored: Binding; status: NonNullable<Binding['status']> } | undefined> {
    await this.#membersCaughtUp();
    const [change, stored] = [this.#dispatcher.get(key), this.#stored(key)];
    if (!change || !stored) return undefined;
    const now = Date.now();
    const { planned } = change;
    const scheduling =
      planned && this.#isRecorded(change)
        ? withScheduling(stored, planned, this.hub.context.redactor, now)
        : stored.status;
    return { stored, status: withCopies(stored, scheduling ?? {}, (name) => this.#fleet.get(name)?.copy(key), now) };
  }

  async #membersCaughtUp(): Promise<void> {
    while (this.#recording || this.#fleet.members.some(({ catchingUp }) => catchingUp)) {
      this.#patienceEnds ??= performance.now() + STATUS_PATIENCE_MS;
      if (performance.now() > this.#patienceEnds) return;
      await sleep(20);
    }
    this.#patienceEnds = undefined;
  }
}
