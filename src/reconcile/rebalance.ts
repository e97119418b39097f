import type { Binding } from '../api/binding.ts';
import { keyOf } from '../api/object.ts';
import { MOVING_ANNOTATION } from '../api/stored.ts';
import { DecisionCache, decideInSteps } from '../decide/decide.ts';
import type { Observed } from '../decide/types.ts';
import type { Desired } from '../gates/types.ts';
import type { Runtime } from '../lib/runtime.ts';
import { runYielding } from '../lib/yield.ts';
import type { Plugin } from '../plan/plugin.ts';
import { sameTargets } from '../plan/targets.ts';

/** Has work placed afresh, a few workloads at a time. */
export class Rebalancer {
  #due = false;
  #waiting: string[] = [];
  #batch: string[] = [];

  constructor(
    private readonly runtime: Pick<Runtime, 'log' | 'replan'>,
    private readonly plugins: readonly Plugin[],
  ) {}

  start(): void {
    this.#due = true;
    this.runtime.replan();
  }

  cancel(): void {
    this.#waiting = [];
  }

  /** The objects to place afresh in this pass. */
  async batchFor(desired: Desired, observed: Observed, now: number): Promise<Set<string> | undefined> {
    const { bindings } = observed.stored;
    if (this.#due) {
      this.#due = false;
      const current = new Map(bindings.map(({ spec }) => [keyOf(spec.resource), spec.clusters ?? []]));
      const everything = { ...desired, rebalance: new Set(current.keys()) };
      const { plan } = await runYielding(decideInSteps(everything, observed, now, new DecisionCache(this.plugins)));
      this.#waiting = plan.bindings
        .filter(
          ({ key, scheduled, record, clusters }) =>
            scheduled && record.spec.placement && !sameTargets(current.get(key) ?? clusters, clusters),
        )
        .map(({ key }) => key);
      if (this.#waiting.length > 0) this.runtime.log.info({ workloads: this.#waiting.length }, 'rebalancing');
    }
    if (this.#waiting.length === 0) return undefined;
    const room = (desired.repository.config.rebalance?.maxWorkloads ?? 0) - bindings.filter(isMoving).length;
    this.#batch = this.#waiting.slice(0, Math.max(0, room));
    return new Set(this.#batch);
  }

  /** Where health is not observed a move ends as it starts, so each round gets one batch only. */
  recorded(observed: boolean): void {
    if (this.#batch.length === 0) return;
    this.#waiting = observed ? this.#waiting.slice(this.#batch.length) : [];
    this.#batch = [];
    if (this.#waiting.length > 0) this.runtime.replan();
  }
}

function isMoving({ metadata, spec }: Binding): boolean {
  const leaving = spec.gracefulEvictionTasks?.some(({ purgeMode }) => purgeMode !== 'Never');
  return spec.placement !== undefined && (leaving || metadata.annotations?.[MOVING_ANNOTATION] !== undefined);
}
