import { decide } from '../../src/decide/decide.ts';

/** Decides with health known. `copyOf(cluster, key)` describes a copy, which is at the planned version unless it says otherwise. */
export function decideSeeing(desired, observed, now, copyOf) {
  const blind = decide(desired, observed, now);
  if (!copyOf) return blind;
  const copies = new Map();
  for (const { key, works } of blind.changes.bindings) {
    for (const { cluster, hash } of works) {
      const copy = copyOf(cluster, key);
      if (copy) copies.set(cluster, new Map(copies.get(cluster)).set(key, { hash, ...copy }));
    }
  }
  return decide(desired, { ...observed, copies }, now);
}
