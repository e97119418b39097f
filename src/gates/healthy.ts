import type { Copies, Step } from './types.ts';

/** Whether a copy is healthy at the very version that a step applies. One that Berth never reads cannot be waited for. */
export function isHealthyAt(copies: Copies, key: string, { cluster, hash }: Step): boolean {
  const copy = copies.get(cluster)?.get(key);
  return copy?.unwatched ?? (copy?.applied === true && copy.hash === hash && copy.health === 'Healthy');
}
