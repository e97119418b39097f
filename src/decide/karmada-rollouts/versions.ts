import type { VersionedObject } from '../../api/rollout-record.ts';
import { isComplete } from '../../gates/rollout/record.ts';
import type { Rollout } from '../../gates/rollout/types.ts';
import { NONE, sortedSet } from '../../lib/collections.ts';
import { keyOfSourced } from '../../plan/rollouts/suspendable.ts';

export const objectIn = ({ versions }: Rollout, id: string | undefined, key: string): VersionedObject | undefined =>
  id === undefined ? undefined : versions.get(id)?.objects[key];

/** The objects that any of its versions has. */
export const keysIn = ({ versions }: Rollout): Set<string> =>
  new Set([...versions.values()].flatMap(({ objects }) => Object.keys(objects)));

/** Whether the control plane has a version that some clusters must not get. */
export function isSuspending({ record, versions }: Rollout): boolean {
  const { front, stable } = record;
  return !isComplete(record) && front !== undefined && (front !== stable || !versions.has(front));
}

/** The objects that are not the same in all its versions. Where one is lost, any may differ. */
export function changedIn(rollout: Rollout): string[] {
  const { stable, versions } = rollout.record;
  const ids = [stable, ...Object.keys(versions)];
  return [...keysIn(rollout)].filter((key) => new Set(ids.map((id) => objectIn(rollout, id, key)?.id)).size > 1);
}

/** The keys of the override policies that any of its versions has for these objects. */
export function overridesOf({ versions }: Rollout, keys: readonly string[]): string[] {
  const all = [...versions.values()].flatMap(({ objects }) => keys.flatMap((key) => objects[key]?.overrides ?? NONE));
  return sortedSet(all.map(keyOfSourced));
}

/**
 * An object of the last complete version that the newest has dropped. Karmada would delete it even where it is
 * suspended. One that only a replaced version had does go, or each later stage would be sent it.
 */
export function retainedIn(rollout: Rollout, key: string): VersionedObject | undefined {
  const { front, stable } = rollout.record;
  return objectIn(rollout, front, key) ? undefined : objectIn(rollout, stable, key);
}
