import type { Binding } from '../../api/binding.ts';
import type { MultiClusterIngress } from '../../api/networking.ts';
import { canonicalJson, keyOf } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { recordedClusters } from '../../changes/record.ts';
import type { Hold } from '../../changes/types.ts';
import { karmadaWarnings } from '../../plan/karmada.ts';
import type { Plan } from '../../plan/types.ts';
import { locationStatus } from '../../traffic/ingress.ts';
import { Decisions } from '../hub/decisions.ts';
import type { Hub } from '../hub/hub.ts';
import { Inventory } from '../hub/inventory.ts';
import { differs, type HubKind } from '../hub/kind.ts';
import { pausedBy } from '../hub/pauses.ts';
import { Writes } from '../hub/writes.ts';
import type { Delivery, InForce, Outcome, Pass, Standing } from '../types.ts';
import { CatchUp } from './catch-up.ts';
import { Scheduler } from './scheduler.ts';
import { Templates } from './templates.ts';

export interface KarmadaOptions {
  readonly schedulerName: string;
  /** False when another controller fills in MultiClusterIngresses' status. */
  readonly ingressStatus: boolean;
  readonly decisionsNamespace?: string;
}

const LOOK_AGAIN_MS = 500;

/** Applies Git to a Karmada control plane and acts as its scheduler. Karmada's controllers do the rest. */
export class KarmadaDelivery implements Delivery {
  readonly waitsForHealth = false;
  readonly #inventory: Inventory;
  readonly #templates: Templates;
  readonly #scheduler: Scheduler;
  readonly #writes: Writes;
  readonly #ingresses?: HubKind<MultiClusterIngress>;
  readonly #decisions?: Decisions;
  readonly #catchUp = new CatchUp((binding) => this.#templates.policyOf(binding));
  /** Set while removals wait for Karmada to catch up. */
  #lookAgain?: NodeJS.Timeout;
  #hold?: Hold;
  #warnings: readonly Problem[] = [];

  constructor(
    private readonly hub: Hub,
    private readonly options: KarmadaOptions,
  ) {
    const { context } = hub;
    this.#inventory = new Inventory(hub);
    this.#templates = new Templates(hub, options.schedulerName);
    this.#scheduler = new Scheduler(hub, (key) => this.#templates.sourceOf(key));
    this.#writes = new Writes(context);
    this.#decisions = options.decisionsNamespace ? new Decisions(hub, options.decisionsNamespace) : undefined;
    if (!options.ingressStatus) return;
    this.#ingresses = hub.watchKind('MultiClusterIngress', {
      optional: true,
      onChange: (now, before) => (differs(now, before) || now?.status !== before?.status) && context.replan(),
    });
  }

  get busy(): boolean {
    const parts = [this.#templates.member, this.#scheduler.bindings, this.#decisions];
    return this.#lookAgain !== undefined || parts.some((part) => part?.busy);
  }

  async start(): Promise<InForce | undefined> {
    await this.hub.inStep();
    return this.hub.inForce();
  }

  async deliver(pass: Pass): Promise<Outcome> {
    const { hub } = this;
    const { now } = pass;
    await hub.inStep();
    const intake = await this.#inventory.take(pass);
    const { repository } = intake;
    const live = { clusters: intake.stored, bindings: this.#scheduler.bindings.all() };
    const paused = pausedBy(hub.pauses());
    const onPaused = new Set(
      (paused ? live.bindings : [])
        .filter((binding) => clustersOf(binding).some((name) => paused?.(name)))
        .map(({ spec }) => keyOf(spec.resource)),
    );
    const applied = await this.#templates.apply(repository, pass, (key) => onPaused.has(key));
    this.#warnings = karmadaWarnings(repository.objects);

    // Whoever applied a MultiClusterIngress, its status follows the hub's copy.
    const objects = [
      ...repository.objects.filter(({ object }) => object.kind !== 'MultiClusterIngress'),
      ...(this.#ingresses?.informer.values() ?? []).map((object) => ({ object })),
    ];
    const plan = await pass.plan({
      repository: { ...repository, objects },
      live,
      schedulerName: this.options.schedulerName,
    });
    const recorded = new Set(live.bindings.flatMap(clustersOf));
    const input = { plan, live, now, paused, config: repository.config, approvals: new Set(pass.approvals) };
    const catchingUp = this.#catchUp.isUnderWay(live.bindings, this.#templates.member.busy, now);
    this.#writes.begin();
    const [scheduled] = await Promise.all([
      this.#scheduler.schedule(input, this.#writes, catchingUp),
      this.#inventory.record(
        intake,
        { clusters: plan.clusters, inUse: (name) => recorded.has(name), now },
        this.#writes,
      ),
      hub.isPaused() || this.#locateIngresses(plan),
    ]);
    const result = this.#writes.end();
    this.#decisions?.setPaused(hub.isPaused());
    const deferred = catchingUp && scheduled.removals.length > 0;
    clearTimeout(this.#lookAgain);
    this.#lookAgain = deferred ? setTimeout(hub.context.replan, LOOK_AGAIN_MS) : undefined;
    // A part of the set would get an id that is of no use.
    if (!deferred) {
      this.#hold = scheduled.hold;
      this.#decisions?.publish(scheduled);
    }

    const holds = [...intake.holds, ...[applied.hold, this.#hold].flatMap((hold) => hold ?? [])];
    const changes = { ...scheduled, removals: [...applied.removals, ...scheduled.removals] };
    if (result !== 'recorded') return { plan, changes, holds, result };
    return { plan, changes, holds, result: hub.isPaused() ? 'paused' : deferred ? 'deferred' : result };
  }

  standing(): Standing {
    const parts = [this.#templates.member, this.#decisions];
    return {
      live: { clusters: this.#inventory.stored, bindings: this.#scheduler.bindings.all() },
      problems: [...this.#warnings, ...this.#writes.problems, ...parts.flatMap((part) => part?.problems() ?? [])],
      pauses: this.hub.pauses(),
      observed: true,
    };
  }

  resync(): void {
    for (const part of [this.#writes, this.#templates.member, this.#scheduler.bindings, this.#decisions])
      part?.resync();
  }

  stop(): void {
    clearTimeout(this.#lookAgain);
    for (const part of [this.#templates.member, this.#scheduler.bindings, this.#decisions, this.hub]) part?.stop();
  }

  async #locateIngresses({ ingresses }: Plan): Promise<void> {
    const kind = this.#ingresses;
    await Promise.all(
      ingresses.map(async (planned) => {
        const stored = kind?.informer.get(planned);
        const status = { ...stored?.status, ...locationStatus(planned) };
        if (!kind || !stored || canonicalJson(status) === canonicalJson(stored.status ?? {})) return;
        await this.#writes.attempt({ ...stored, status }, () => kind.setStatus(stored, status));
      }),
    );
  }
}

function clustersOf(binding: Binding): string[] {
  const required = binding.spec.requiredBy?.flatMap(({ clusters = [] }) => clusters.map(({ name }) => name)) ?? [];
  return [...recordedClusters(binding), ...required];
}
