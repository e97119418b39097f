/** A preview reads a base, a head and their merge, and the commit in force should still be warm afterwards. */
const READS_KEPT = 4;

interface CachedVersion<T> {
  readonly version: string;
  readonly value: T;
  readonly madeIn: number;
  usedIn: number;
}

/** Keeps what recent reads used and nothing else, so its size follows the repository's and not its history's. */
export class RecentCache<T> {
  readonly #versions = new Map<string, CachedVersion<T>[]>();
  #read = 0;

  get(path: string, version: string): T | undefined {
    const cached = this.#versions.get(path)?.find((candidate) => candidate.version === version);
    if (cached) cached.usedIn = this.#read;
    return cached?.value;
  }

  /** Two reads may make the same value at once. The first one stays, since later steps cache by identity. */
  keep(path: string, version: string, value: T): T {
    const earlier = this.get(path, version);
    if (earlier !== undefined) return earlier;
    this.#versions.set(path, [
      { version, value, madeIn: this.#read, usedIn: this.#read },
      ...(this.#versions.get(path) ?? []),
    ]);
    return value;
  }

  async obtain(path: string, version: string, make: () => Promise<T>): Promise<T> {
    return this.get(path, version) ?? this.keep(path, version, await make());
  }

  /** With `discard`, what this read added goes too: a few reads that were too large would fill the memory. */
  finishRead(discard = false): void {
    const read = this.#read++;
    const isRecent = ({ madeIn, usedIn }: CachedVersion<T>) =>
      read - usedIn < READS_KEPT && !(discard && madeIn === read);
    this.#versions.forEach((versions, path) => {
      if (versions.every(isRecent)) return;
      if (versions.some(isRecent)) this.#versions.set(path, versions.filter(isRecent));
      else this.#versions.delete(path);
    });
  }
}
