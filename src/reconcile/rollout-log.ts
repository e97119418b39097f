import { type RolloutStatus, rolloutName } from '../api/rollout-record.ts';
import type { Runtime } from '../lib/runtime.ts';
import { hasFailed, isNewsOf } from '../report/rollouts.ts';

const MESSAGES = {
  Progressing: 'rollout progressing',
  Waiting: 'rollout waiting',
  Complete: 'rollout complete',
  Halted: 'rollout halted',
  RolledBack: 'rolled back',
} as const;

/** Writes a line for each change of a rollout's version, state or stage. */
export class RolloutLog {
  #last = new Map<string, RolloutStatus>();

  constructor(private readonly runtime: Pick<Runtime, 'log' | 'redactor'>) {}

  note(rollouts: readonly RolloutStatus[] = []): void {
    const { log, redactor } = this.runtime;
    const earlier = this.#last;
    this.#last = new Map(rollouts.map((rollout) => [rolloutName(rollout), rollout]));
    for (const [name, rollout] of this.#last) {
      const before = earlier.get(name);
      const { state, stage, revision, expeditedBy } = rollout;
      // A start, or a new policy, finds most of them complete.
      if (!before && state === 'Complete') continue;
      if (expeditedBy && (expeditedBy !== before?.expeditedBy || rollout.version !== before.version)) {
        log.info({ rollout: name, revision, by: expeditedBy }, 'rollout expedited');
      }
      if (!isNewsOf(before, rollout)) continue;
      const fields = { rollout: name, revision, stage, detail: redactor.text(rollout.message) };
      log[hasFailed(rollout) ? 'warn' : 'info'](fields, MESSAGES[state]);
    }
  }
}
