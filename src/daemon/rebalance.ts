import type { Logger } from 'pino';
import type { Binding } from '../api/binding.ts';
import type { Config } from '../api/config.ts';
import { canonicalJson, keyOf } from '../api/object.ts';
import { MOVING_ANNOTATION } from '../api/stored.ts';
import { sameTargets } from '../plan/targets.ts';
import type { Plan, Snapshot } from '../plan/types.ts';
import { onSchedule } from './schedule.ts';

/** Places work afresh on berth.yaml's schedule, a few workloads at a time. */
export class Rebalancer {
  #schedule?: { text: string; cancel(): void };
  #due = false;
  #waiting: string[] = [];
  #batch: string[] = [];

  constructor(
    private readonly log: Logger,
    private readonly wake: () => void,
  ) {}

  follow(rebalance: Config['rebalance']): void {
    const text = canonicalJson(rebalance && [rebalance.schedule, rebalance.timezone]);
    if (text === this.#schedule?.text) return;
    this.stop();
    const tick = () => {
      this.#due = true;
      this.wake();
    };
    if (rebalance) this.#schedule = { text, cancel: onSchedule(rebalance.schedule, rebalance.timezone, tick) };
  }

  /** The objects to place afresh in this pass. `trial` plans without touching the daemon's caches. */
  async batchFor(snapshot: Snapshot, trial: (snapshot: Snapshot) => Promise<Plan>): Promise<Set<string> | undefined> {
    const { bindings } = snapshot.live;
    if (this.#due) {
      this.#due = false;
      const current = new Map(bindings.map(({ spec }) => [keyOf(spec.resource), spec.clusters ?? []]));
      const fresh = await trial({ ...snapshot, rebalance: new Set(current.keys()) });
      this.#waiting = fresh.bindings
        .filter(
          ({ key, scheduled, record, clusters }) =>
            scheduled && record.spec.placement && !sameTargets(current.get(key) ?? clusters, clusters),
        )
        .map(({ key }) => key);
      if (this.#waiting.length > 0) this.log.info({ workloads: this.#waiting.length }, 'rebalancing');
    }
    if (this.#waiting.length === 0) return undefined;
    const room = (snapshot.repository.config.rebalance?.maxWorkloads ?? 0) - bindings.filter(isMoving).length;
    this.#batch = this.#waiting.slice(0, Math.max(0, room));
    return new Set(this.#batch);
  }

  /** Where health is not observed a move ends as it starts, so each tick gets one batch only. */
  recorded(observed: boolean): void {
    if (this.#batch.length === 0) return;
    this.#waiting = observed ? this.#waiting.slice(this.#batch.length) : [];
    this.#batch = [];
    if (this.#waiting.length > 0) this.wake();
  }

  stop(): void {
    this.#schedule?.cancel();
    this.#schedule = undefined;
    this.#waiting = [];
  }
}

function isMoving({ metadata, spec }: Binding): boolean {
  const leaving = spec.gracefulEvictionTasks?.some(({ purgeMode }) => purgeMode !== 'Never');
  return spec.placement !== undefined && (leaving || metadata.annotations?.[MOVING_ANNOTATION] !== undefined);
}
