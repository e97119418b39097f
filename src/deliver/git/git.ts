import path from 'node:path';
import { messageOf } from '../../api/problem.ts';
import { type Live, NO_LIVE_STATE } from '../../api/repository.ts';
import { isSecret } from '../../api/roles.ts';
import { changeSteps } from '../../changes/changes.ts';
import { recordedClusters } from '../../changes/record.ts';
import type { ChangeSet, Copy } from '../../changes/types.ts';
import type { RemoteOptions } from '../../git/remote.ts';
import { Store } from '../../git/store.ts';
import type { KubeconfigFile } from '../../kube/credentials.ts';
import { paced } from '../../lib/pace.ts';
import { Dispatcher } from '../../members/dispatch.ts';
import { Fleet } from '../../members/fleet.ts';
import { parseStatus, STATUS_FILE } from '../../report/status-format.ts';
import { shortRevision } from '../../report/words.ts';
import { readLive } from '../../source/live.ts';
import { Decisions } from '../hub/decisions.ts';
import type { Hub } from '../hub/hub.ts';
import { declaredClusters, type Intake, Inventory } from '../hub/inventory.ts';
import { pausedBy } from '../hub/pauses.ts';
import { Writes } from '../hub/writes.ts';
import type { Context, Delivery, Outcome, Pass, Recalled, Standing } from '../types.ts';
import { DeployBranch } from './branch.ts';
import { Records } from './records.ts';

interface Branch {
  readonly remote: RemoteOptions;
  readonly branch: string;
}

export interface GitOptions {
  readonly members?: KubeconfigFile;
  readonly decisionsNamespace?: string;
  readonly stateDir: string;
  readonly status: Branch;
  readonly deploy: Branch;
}

/** Commits each cluster's manifests to a branch that Argo CD or Flux pulls. It writes to no member. */
export class GitDelivery implements Delivery {
  readonly #inventory?: Inventory;
  readonly #fleet?: Fleet;
  readonly #decisions?: Decisions;
  readonly #writes: Writes;
  readonly #dispatcher = new Dispatcher((name) => this.#fleet?.get(name));
  readonly #stores: Store[] = [];
  #state?: { records: Records; branch: DeployBranch };

  constructor(
    private readonly hub: Hub | undefined,
    private readonly options: GitOptions,
    private readonly context: Context,
  ) {
    const { members, decisionsNamespace } = options;
    const onCopy = (key: string) => {
      this.#state?.records.restate(key);
      context.restate();
      if (this.#dispatcher.isInMotion(key) || this.#dispatcher.get(key)?.record?.spec.failover?.application)
        context.replan();
    };
    this.#writes = new Writes(context);
    this.#inventory = hub && new Inventory(hub);
    this.#fleet = members && new Fleet(context, { members, readOnly: true, onCopy });
    this.#decisions = hub && decisionsNamespace ? new Decisions(hub, decisionsNamespace) : undefined;
  }

  get waitsForHealth(): boolean {
    return this.#fleet !== undefined;
  }

  get busy(): boolean {
    return this.#fleet?.busy === true || this.#decisions?.busy === true;
  }

  async start(): Promise<Recalled | undefined> {
    const { status, deploy } = this.options;
    const fleet = this.#fleet;
    const [{ live, revision }, store] = await Promise.all([
      this.#readStatus(status),
      this.#open('deploy', deploy),
      this.hub?.inStep(),
    ]);
    const records = new Records(
      live,
      this.context.redactor,
      fleet && ((cluster, key) => this.#copy(cluster, key, false)),
    );
    this.#state = { records, branch: new DeployBranch(store, deploy.branch, this.context) };
    return this.hub?.inForce() ?? (revision ? { revision, approvals: [], mayLag: true } : undefined);
  }

  async deliver(pass: Pass): Promise<Outcome> {
    if (!this.#state) throw new Error('The status branch has not been read.');
    const { records, branch } = this.#state;
    const { now, revision } = pass;
    await Promise.all([this.hub?.inStep(), branch.refresh()]);
    const { bindings, clusters: kept } = records.live;
    const intake: Intake = (await this.#inventory?.take(pass)) ?? {
      repository: pass.repository,
      holds: [],
      stored: kept,
    };
    const { repository, stored } = intake;
    const recorded = new Set(bindings.flatMap(recordedClusters));
    const clusters = (await this.#fleet?.connect(stored, declaredClusters(repository), recorded, now)) ?? stored;
    const plan = await pass.plan({ repository, live: { clusters, bindings } });

    const live = await branch.withOrphans({ clusters, bindings }, plan, now);
    const paused = pausedBy(this.hub?.pauses() ?? []);
    const changes = await paced(
      changeSteps({
        plan,
        live,
        now,
        paused,
        config: repository.config,
        objects: repository.objects,
        approvals: new Set(pass.approvals),
        observe: this.#fleet && ((cluster, key) => this.#copy(cluster, key, true)),
        gone: (cluster, _key, resource) => !branch.holds(cluster, resource),
      }),
    );
    const outcome = { plan, changes, holds: [...intake.holds, ...(changes.hold ? [changes.hold] : [])] };

    const inventoryPlan = {
      clusters: plan.clusters,
      inUse: (name: string) => recorded.has(name),
      observed: clusters,
      now,
    };
    this.#writes.begin();
    await this.#inventory?.record(intake, inventoryPlan, this.#writes);
    const dropped = !this.#inventory && records.storeClusters(inventoryPlan);
    const result = this.#writes.end();
    this.#decisions?.setPaused(this.hub?.isPaused() === true);
    if (this.hub?.isPaused()) return { ...outcome, result: 'paused' };

    const message = `Place ${shortRevision(revision)}\n\nSource-Revision: ${revision}\n`;
    const pushed = await branch.push(plan, changes, paused ?? (() => false), message, now).catch((error) => {
      throw new Error(`Cannot push ${this.options.deploy.branch}: ${messageOf(error)}`);
    });
    if (pushed === 'raced') return { ...outcome, result: 'retry' };
    const changed = (await paced(records.storeBindings(changes.bindings))) || dropped || pushed === 'committed';
    this.#observe(changes);
    this.#decisions?.publish(changes);
    // As a hub's watch would. The record of a copy goes in the pass after its file has, and its Cluster after that.
    if (changed && !this.context.would) this.context.replan();
    return { ...outcome, result };
  }

  standing(): Standing {
    const { clusters, bindings } = this.#state?.records.live ?? NO_LIVE_STATE;
    return {
      live: { clusters: this.#inventory?.stored ?? clusters, bindings },
      problems: [...this.#writes.problems, ...(this.#fleet?.problems() ?? []), ...(this.#decisions?.problems() ?? [])],
      pauses: this.hub?.pauses() ?? [],
      observed: this.#fleet !== undefined,
    };
  }

  resync(): void {
    this.#state?.branch.expire();
    for (const part of [this.#writes, this.#fleet, this.#decisions]) part?.resync();
  }

  stop(): void {
    for (const part of [this.#fleet, this.#decisions, this.hub]) part?.stop();
    for (const store of this.#stores) void store.close();
  }

  /** Read-only credentials seldom reach Secrets, so one counts as there when its workload is. */
  #copy(cluster: string, key: string, forMove: boolean): Copy | undefined {
    const resource = this.#dispatcher.get(key)?.resource;
    if (resource && isSecret(resource)) return { applied: true, health: forMove ? 'Healthy' : 'Unknown' };
    return forMove ? this.#fleet?.observe(cluster, key) : this.#fleet?.get(cluster)?.copy(key);
  }

  #observe({ bindings }: ChangeSet): void {
    if (!this.#fleet) return;
    for (const change of bindings) {
      const { resource, planned } = change;
      const watched = isSecret(resource) ? { ...change, actions: [] } : change;
      this.#dispatcher.send(watched, () => ({ verb: 'keep', resource, replicasPath: planned?.replicasPath }));
    }
    this.#dispatcher.retain(bindings);
  }

  async #open(name: string, { remote }: Branch): Promise<Store> {
    const store = await Store.open(path.join(this.options.stateDir, name), remote);
    this.#stores.push(store);
    return store;
  }

  /** Throws on a branch that cannot be read: with bindings unknown, work would be placed afresh. */
  async #readStatus(status: Branch): Promise<{ live: Live; revision?: string }> {
    const store = await this.#open('records', status);
    try {
      const tip = await store.fetch(status.branch);
      if (!tip) return { live: NO_LIVE_STATE };
      const text = await store.readText(tip, STATUS_FILE);
      return { live: await readLive(store.tree(tip)), revision: text && parseStatus(text).revision };
    } catch (error) {
      throw new Error(`Cannot read the bindings on ${status.branch}: ${messageOf(error)}`);
    } finally {
      this.#stores.splice(this.#stores.indexOf(store), 1);
      await store.close();
    }
  }
}
