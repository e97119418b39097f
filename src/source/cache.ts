/** A preview reads a base, a head and their merge, and the commit in force should still be warm afterwards. */
const READS_KEPT = 4;

interface Slot<T> {
  readonly version: string;
  readonly value: T;
  usedIn: number;
}

/** Keeps what recent reads used and nothing else, so its size follows the repository's and not its history's. */
export class RecentCache<T> {
  readonly #slots = new Map<string, Slot<T>[]>();
  #read = 0;

  get(path: string, version: string): T | undefined {
    const slot = this.#slots.get(path)?.find((candidate) => candidate.version === version);
    if (slot) slot.usedIn = this.#read;
    return slot?.value;
  }

  /** Two reads may make the same value at once. The first one stays, so that its identity holds. */
  keep(path: string, version: string, value: T): T {
    const earlier = this.get(path, version);
    if (earlier) return earlier;
    this.#slots.set(path, [{ version, value, usedIn: this.#read }, ...(this.#slots.get(path) ?? [])]);
    return value;
  }

  finishRead(): void {
    this.#read++;
    const isRecent = ({ usedIn }: Slot<T>) => this.#read - usedIn <= READS_KEPT;
    this.#slots.forEach((slots, path) => {
      if (slots.every(isRecent)) return;
      if (slots.some(isRecent)) this.#slots.set(path, slots.filter(isRecent));
      else this.#slots.delete(path);
    });
  }
}
