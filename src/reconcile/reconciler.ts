import type { Binding } from '../api/binding.ts';
import { keyOf } from '../api/object.ts';
import { messageOf, type Problem } from '../api/problem.ts';
import { type FleetState, hasUnspentApprovals, type Pause } from '../api/state.ts';
import { admitClusters } from '../decide/clusters.ts';
import { DecisionCache, decideInSteps } from '../decide/decide.ts';
import { refusalOf } from '../decide/refusal.ts';
import { withNewest } from '../decide/starting-point.ts';
import type { Decision, Observed } from '../decide/types.ts';
import type { Desired } from '../gates/types.ts';
import { failureText } from '../kube/failure.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Runtime } from '../lib/runtime.ts';
import { runYielding } from '../lib/yield.ts';
import type { Plugin } from '../plan/plugin.ts';
import type { Plan } from '../plan/types.ts';
import { differs, type StateStore } from '../state/store.ts';
import { type Ask, Checks } from './checks.ts';
import type { Component, Delivery } from './delivery.ts';
import { unspentDirectives } from './directives.ts';
import { Rebalancer } from './rebalance.ts';
import { Recall } from './recall.ts';
import { Recorder } from './recorder.ts';
import { Statuses } from './statuses.ts';

/** What came of a pass. */
export interface PassResult<Commit> {
  readonly desired: Commit;
  readonly decision: Decision;
  readonly trace: Plan['trace'];
  readonly pauses: readonly Pause[];
  /** All of it is on record, so the commit's approvals are spent. */
  readonly recorded: boolean;
  readonly ms: number;
}

export interface ReconcilerOptions<Commit> {
  readonly store: StateStore;
  readonly delivery: Delivery;
  readonly plugins?: readonly Plugin[];
  readonly installation?: Desired['installation'];
  readonly movePendingAfterMs?: number;
  /** Bindings from the status branch, in case the store has lost them or has older ones. */
  readonly remembered?: readonly Binding[];
  /** Answers rollouts' checks. Without it, none is answered. */
  readonly ask?: Ask;
  readonly onPass?: (result: PassResult<Commit>) => void;
  readonly onFailure?: (error: unknown, repeated: boolean) => void;
}

const PASS = 'pass';
/** It takes turns with the passes, since one of them may come to need a version again. */
const DROP_VERSIONS = 'drop versions';
const DEBOUNCE_MS = 25;
const LONGEST_DEBOUNCE_MS = 500;
const LONGEST_RETRY_MS = 10_000;

/** Makes passes, one at a time, whenever something that a decision depends on has changed. */
export class Reconciler<Commit extends Desired = Desired> {
  readonly rebalancer: Rebalancer;
  last?: PassResult<Commit>;
  readonly #passes: WorkQueue;
  readonly #cache: DecisionCache;
  readonly #recorder: Recorder;
  readonly #statuses: Statuses;
  readonly #checks: Checks;
  readonly #parts: readonly Component[];
  readonly #recall: Recall;
  #desired?: Commit;
  #hasPassed = false;
  /** The latest decision, even if it is still being recorded. */
  #decided?: Decision;
  #probes?: Pick<Observed, 'probed' | 'clusterIds'>;

  constructor(
    private readonly runtime: Runtime,
    private readonly options: ReconcilerOptions<Commit>,
  ) {
    const { store, delivery, plugins, onFailure } = options;
    this.#recall = new Recall(options.remembered);
    this.#cache = new DecisionCache(plugins);
    this.#recorder = new Recorder(runtime, store, delivery);
    this.#statuses = new Statuses(runtime, store.bindings, delivery);
    this.#checks = new Checks(runtime, options.ask);
    this.#parts = [this.#recorder, this.#statuses, this.#checks, ...delivery.parts];
    this.rebalancer = new Rebalancer(runtime, this.#cache.plugins);
    this.#passes = new WorkQueue(runtime, {
      run: (key) => (key === PASS ? this.#run() : this.#dropVersions()),
      longestRetryMs: LONGEST_RETRY_MS,
      onFailure: (key, error, repeated) => {
        if (key === PASS) onFailure?.(error, repeated);
        else if (!repeated)
          runtime.log.warn({ error: failureText(error, runtime.redactor) }, 'cannot drop unused versions');
      },
      onRecovery: runtime.refreshReport,
    });
    store.clusters.watch((now, before) => (differs(now, before) || now?.status !== before?.status) && this.replan());
    store.bindings.watch((now, before) => {
      if (delivery.health !== 'karmada') this.#recall.saw(now, before, this.#decided);
      const isAwaited = now && delivery.isInMotion?.(keyOf(now.spec.resource));
      if (differs(now, before) || affectsPlan(now, before) || isAwaited) this.replan();
    });
  }

  async #pass(desired: Commit): Promise<Omit<PassResult<Commit>, 'ms'>> {
    const { store, delivery } = this.options;
    const stored = await store.read();
    const { repository } = admitClusters(desired, stored);
    const recalled = this.#recall.all();
    const delivered = await delivery.observe({ ...desired, repository }, stored);
    const observed = { stored, remembered: recalled, ...delivered, answers: this.#checks.answers() };
    this.#probes = { probed: observed.probed, clusterIds: observed.clusterIds };
    const decision = await this.#decide(desired, observed);
    this.#decided = decision;
    const unrecorded = await this.#recorder.record(decision, stored);
    // Only now, so that an answer is not forgotten before what came of it is stored.
    this.#checks.follow(decision.checks, observed.answers);
    this.#statuses.follow(decision, unrecorded);
    await delivery.dispatch(decision, unrecorded);
    const owed = [...unrecorded].filter((key) => !this.#recorder.isRefused(key));
    const isFinal = !decision.paused && !decision.provisional;
    const recorded = isFinal && owed.length === 0;
    if (isFinal) this.#recall.forget(recalled, decision, owed);
    if (recorded) this.rebalancer.recorded(delivery.health === 'berth');
    return { desired, decision, trace: this.#cache.plan?.trace, pauses: stored.pauses, recorded };
  }

  /** The errors that planning finds in a commit and not in the one in force. Nothing is sent to a member for this. */
  async refusalOf(next: Desired, inForce: Desired | undefined): Promise<Problem[]> {
    const { store, delivery } = this.options;
    const observed = { stored: await store.read(), ...this.#probes, ...delivery.limits?.() };
    return runYielding(refusalOf(next, inForce, observed, this.runtime.clock.now(), this.#cache));
  }

  /** Makes a commit the one that passes deliver. */
  follow(desired: Commit): void {
    if (desired === this.#desired) return;
    this.#desired = desired;
    this.#passes.restart(PASS);
  }

  /** Events come in bursts. The longer a pass takes, the more of them it should fold. */
  replan(): void {
    this.#passes.restart(PASS, Math.max(DEBOUNCE_MS, Math.min(this.last?.ms ?? 0, LONGEST_DEBOUNCE_MS)));
  }

  /** As the last pass saved it, even if that pass then failed. */
  get state(): FleetState | undefined {
    return this.#recorder.saved;
  }

  /** With those that the store has lost, so that a report is still their backup. */
  get bindings(): readonly Binding[] {
    return withNewest(this.options.store.bindings.values(), this.#recall.all());
  }

  /** Why the last pass failed. */
  get error(): unknown {
    return this.#passes.errors.get(PASS);
  }

  problems(): Problem[] {
    const failed: Problem[] = this.error ? [{ severity: 'error', message: messageOf(this.error) }] : [];
    return [...this.#parts.flatMap((part) => part.problems?.() ?? []), ...failed];
  }

  resync(): void {
    for (const part of this.#parts) part.resync?.();
    for (const key of [PASS, DROP_VERSIONS]) this.#passes.restart(key);
  }

  /** The promise is for the pass under way. */
  stop(): Promise<void> {
    for (const part of this.#parts) part.stop();
    return this.#passes.stop();
  }

  /** Gives the time until a timer asks for the next pass. */
  async #run(): Promise<number | undefined> {
    if (!this.#desired) return undefined;
    const { clock, log } = this.runtime;
    const started = clock.elapsed();
    this.#hasPassed = false;
    const result = await this.#pass(this.#desired);
    this.#hasPassed = true;
    const { decision } = result;
    this.#passes.add(DROP_VERSIONS);
    // One more pass notes them as spent. An unread source's stay as they are, and must not ask for another.
    if (result.recorded && !this.#wasRecorded(result.desired) && hasUnspentApprovals(decision.state))
      this.#passes.add(PASS);
    const known = new Map(this.last?.decision.holds.map((hold) => [hold.id, hold]));
    for (const { id, reason, items } of decision.holds.filter((hold) => !known.delete(hold.id))) {
      log.warn({ id, reason, items: items.slice(0, 20), approve: `berth approve ${id}` }, 'held for approval');
    }
    // Until the removals are known in full, the last word on them stands.
    const holds = decision.provisional ? [...decision.holds, ...known.values()] : decision.holds;
    this.last = { ...result, decision: { ...decision, holds }, ms: clock.elapsed() - started };
    this.options.onPass?.(this.last);
    const delay = decision.wakeAt && Math.max(decision.wakeAt - clock.now(), 0) + 10;
    if (decision.provisional) this.#passes.add(PASS, delay);
    return delay;
  }

  /** After a failed pass, the store may name versions that the last decision does not. */
  async #dropVersions(): Promise<void> {
    if (this.#hasPassed && this.last) await this.#recorder.dropUnusedVersions(this.last.decision.state);
  }

  #wasRecorded(desired: Commit): boolean {
    return this.last?.desired === desired && this.last.recorded;
  }

  async #decide(desired: Commit, observed: Observed): Promise<Decision> {
    const { clock, log } = this.runtime;
    const [now, started] = [clock.now(), clock.elapsed()];
    const rebalance = await this.rebalancer.batchFor(desired, observed, now);
    const directives = unspentDirectives(desired, observed.stored.state);
    const { installation, movePendingAfterMs } = this.options;
    const wasRecorded = this.#wasRecorded(desired);
    const asked = { ...desired, rebalance, directives, installation, movePendingAfterMs, wasRecorded };
    const decision = await runYielding(decideInSteps(asked, observed, now, this.#cache));
    const ms = Math.round(clock.elapsed() - started);
    const fields = { revision: desired.revision, bindings: decision.plan.bindings.length, ms };
    log[desired === this.last?.desired ? 'debug' : 'info'](fields, 'planned');
    return decision;
  }
}

/** Of all that a binding's status holds, only what application failover and rescheduling read reaches a plan. */
function affectsPlan(now: Binding | undefined, before: Binding | undefined): boolean {
  return Boolean(now?.spec.failover?.application ?? now?.spec.rescheduleTriggeredAt) && now?.status !== before?.status;
}
