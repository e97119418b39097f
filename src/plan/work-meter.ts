/** About as many as take a few milliseconds. A unit is one cluster of one binding, looked at once. */
const UNITS_BETWEEN_PAUSES = 50_000;
const UNITS_A_STEP = 100;

/** Says when a planning cycle should yield. It counts work, since the planner has no clock. */
export class WorkMeter {
  #spent = 0;

  spend(units: number): void {
    this.#spent += units;
  }

  /** Counts one step of a loop, which dealt with so many clusters. */
  shouldYield(clusters = 0): boolean {
    this.#spent += UNITS_A_STEP + clusters;
    if (this.#spent < UNITS_BETWEEN_PAUSES) return false;
    this.#spent = 0;
    return true;
  }
}

/** Runs steps to their end, with no pause. */
export function atOnce<T>(steps: Generator<void, T>): T {
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}
