/** The work that one evaluation may do. Counted and not timed, so that a busy machine gives the same answer. */
export const MAX_STEPS = 100_000;
const CHARACTERS_PER_STEP = 16;

/** One object, since a loop that ignores errors would otherwise make a stack trace for each item. */
const EXHAUSTED = new RangeError('too many steps');

export class StepBudget {
  #left = MAX_STEPS;
  #weights = new WeakMap<object, number>();

  get isExhausted(): boolean {
    return this.#left < 0;
  }

  reset(): void {
    this.#left = MAX_STEPS;
    this.#weights = new WeakMap();
  }

  spend(steps: number): void {
    this.#left -= steps;
    if (this.isExhausted) throw EXHAUSTED;
  }

  spendOnText(characters: number): void {
    this.spend(characters / CHARACTERS_PER_STEP);
  }

  /** What it takes to go through the whole of a value, as a comparison does. */
  weightOf(value: unknown): number {
    if (typeof value === 'string' || value instanceof Uint8Array) return 1 + value.length / CHARACTERS_PER_STEP;
    if (typeof value !== 'object' || value === null) return 1;
    let weight = this.#weights.get(value);
    if (weight === undefined) {
      weight = 1;
      for (const item of value instanceof Map ? value.values() : Object.values(value)) weight += this.weightOf(item);
      this.#weights.set(value, weight);
    }
    return weight;
  }
}
