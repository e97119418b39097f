/** Keeps a pure function's answer for as long as its argument lives. */
export function remembered<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const answers = new WeakMap<K, V>();
  return (key) => obtain(answers, key, compute);
}

interface Lookup<K, V> {
  get(key: K): V | undefined;
  set(key: K, value: V): unknown;
}

export function obtain<K, V>(store: Lookup<K, V>, key: K, make: (key: K) => V): V {
  let value = store.get(key);
  if (value === undefined) {
    value = make(key);
    store.set(key, value);
  }
  return value;
}

export function append<K, V>(lists: Map<K, V[]>, key: K, value: V): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

export function groupBy<K, V>(values: Iterable<V>, keyOf: (value: V) => K): Map<K, [V, ...V[]]> {
  const groups = new Map<K, [V, ...V[]]>();
  for (const value of values) append(groups, keyOf(value), value);
  return groups;
}

export function sameItems(a: ArrayLike<unknown>, b: ArrayLike<unknown>): boolean {
  if (a === b) return true;
  if (a.length !== b.length) return false;
  for (let index = 0; index < a.length; index++) if (a[index] !== b[index]) return false;
  return true;
}

export function sumOf<T>(values: readonly T[], amount: (value: T) => number | undefined): number {
  let total = 0;
  for (const value of values) total += amount(value) ?? 0;
  return total;
}

export const unlessEmpty = <T>(list: T[]): T[] | undefined => (list.length > 0 ? list : undefined);

export function sortedSet(values: Iterable<string>): string[] {
  return [...new Set(values)].sort();
}

/** Bisects a list that is sorted by name. */
export function findNamed<T extends { readonly name: string }>(sorted: readonly T[], name: string): T | undefined {
  let [low, high] = [0, sorted.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] as T).name < name) low = middle + 1;
    else high = middle;
  }
  return sorted[low]?.name === name ? sorted[low] : undefined;
}

/** Orders larger numbers first. Subtraction would not do, since room may be infinite. */
export function descending(a: number, b: number): number {
  return a > b ? -1 : a < b ? 1 : 0;
}

/** Leaves out undefined fields, so that a value equals itself after a trip through JSON. */
export function defined<T extends object>(value: T): T {
  const copy = {} as T;
  for (const key in value) if (value[key] !== undefined) copy[key] = value[key];
  return copy;
}

/** As `Promise.all`, but nothing is still running when it rejects. */
export async function allFinished<T>(running: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(running);
  return Promise.all(running);
}

export const NONE: readonly never[] = [];

/** For a key that a user chose: a cluster may be named `constructor`, which every object inherits. */
export function entryOf<V>(map: Readonly<Record<string, V>> | undefined, key: string): V | undefined {
  return map && Object.hasOwn(map, key) ? map[key] : undefined;
}
