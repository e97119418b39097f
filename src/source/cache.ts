/** A preview reads a base, a head and their merge, and the commit in force should still be warm afterwards. */
const READS_KEPT = 4;

/** Keeps what recent reads used and nothing else, so its size follows the repository's and not its history's. */
export class RecentCache<T> {
  readonly #slots = new Map<string, { value: T; usedIn: number }>();
  #read = 0;

  get(key: string): T | undefined {
    const slot = this.#slots.get(key);
    if (slot) slot.usedIn = this.#read;
    return slot?.value;
  }

  /** Two reads may make the same value at once. The first one stays, so that its identity holds. */
  keep(key: string, value: T): T {
    const earlier = this.get(key);
    if (earlier) return earlier;
    this.#slots.set(key, { value, usedIn: this.#read });
    return value;
  }

  finishRead(): void {
    this.#read++;
    this.#slots.forEach(({ usedIn }, key) => {
      if (this.#read - usedIn > READS_KEPT) this.#slots.delete(key);
    });
  }
}
