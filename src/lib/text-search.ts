/** Finds any of many strings in one pass over a text. A place costs one lookup, and a bisection if one may start there. */
export class TextSearch {
  readonly #strings = new Set<string>();
  readonly #prefixes = new Set<number>();
  #sorted: string[] | undefined;

  /** Strings under `shortest` characters are ignored. */
  constructor(private readonly shortest: number) {}

  add(string: string): void {
    if (string.length < this.shortest || this.#strings.has(string)) return;
    this.#strings.add(string);
    this.#prefixes.add(this.#prefixHash(string, 0));
    this.#sorted = undefined;
  }

  /** The longest match at each place, in order. Matches may overlap. */
  matches(text: string): [start: number, end: number][] {
    const found: [number, number][] = [];
    if (this.#strings.size === 0) return found;
    for (let start = 0; start + this.shortest <= text.length; start++) {
      const length = this.#prefixes.has(this.#prefixHash(text, start)) ? this.#longestPrefixOf(text.slice(start)) : 0;
      if (length > 0) found.push([start, start + length]);
    }
    return found;
  }

  #prefixHash(text: string, start: number): number {
    let hash = 0;
    for (let at = start; at < start + this.shortest; at++) hash = (hash * 131 + text.charCodeAt(at)) & 0x3fffffff;
    return hash;
  }

  /** The last string that sorts no later than the text is the answer, or else starts with the answer. */
  #longestPrefixOf(text: string): number {
    this.#sorted ??= [...this.#strings].sort();
    for (let rest = text; rest.length >= this.shortest; ) {
      const nearest = lastUpTo(this.#sorted, rest);
      if (rest.startsWith(nearest)) return nearest.length;
      let shared = 0;
      while (nearest[shared] === rest[shared]) shared++;
      rest = rest.slice(0, shared);
    }
    return 0;
  }
}

function lastUpTo(sorted: readonly string[], limit: string): string {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] as string) <= limit) low = middle + 1;
    else high = middle;
  }
  return sorted[low - 1] ?? '';
}
