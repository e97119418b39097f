import { type Binding, bindingsByKey, recordedClusters } from '../api/binding.ts';
import { keyOf, type ResourceRef } from '../api/object.ts';
import type { FoundCopy, FoundObject } from '../decide/types.ts';
import { groupBy } from '../lib/collections.ts';
import type { Member } from './member.ts';

/**
 * Each object that runs somewhere with no binding to say so, with all that is known of its copies. Those of an object
 * that has just `lost` its binding are no strays yet, since they still have their Works. For those, what was last
 * seen of a member that is `away` counts too.
 */
export function findUnrecorded(
  members: readonly Member[],
  bindings: readonly Binding[],
  lost: ReadonlyMap<string, ResourceRef> = new Map(),
  away: readonly Member[] = [],
): FoundObject[] {
  const strays = [...members, ...away].flatMap((member) => {
    const { view } = member;
    const own = away.includes(member) ? [] : member.strays.all();
    const orphans = [...lost].filter(([key, one]) => view.seen(one)?.ownership === 'ours' && !member.isGone(key));
    return [...own, ...orphans].map(([key, resource]) => ({ key, resource, view }));
  });
  if (strays.length === 0) return [];
  const stored = bindingsByKey(bindings);
  const isRecorded = (key: string, cluster: string) => {
    const binding = stored.get(key);
    return binding !== undefined && recordedClusters(binding).includes(cluster);
  };
  const unrecorded = new Map(
    strays.filter(({ key, view }) => !isRecorded(key, view.name)).map(({ key, resource }) => [key, resource]),
  );
  return Array.from(unrecorded, ([key, resource]) => {
    // One object seen under two names is one copy, and belongs to the name that records it.
    const byUid = new Map<string | undefined, FoundCopy>();
    for (const { view } of lost.has(key) ? [...members, ...away] : members) {
      const { uid, replicas, ownership, isSigned } = view.seen(resource) ?? {};
      if (ownership !== 'ours' || (byUid.has(uid) && !isRecorded(key, view.name))) continue;
      byUid.set(uid, { cluster: view.name, replicas, origin: isSigned ? 'marked' : 'unmarked' });
    }
    const lacking = members.filter(({ strays }) => strays.isLacking(resource)).map(({ view }) => view.name);
    return { resource, copies: [...byUid.values()], lacking };
  });
}

/** One entry for each object. One that is half adopted has both Berth's copies and others'. */
export function mergeFound(found: readonly FoundObject[]): FoundObject[] {
  const groups = groupBy(found, ({ resource }) => keyOf(resource)).values();
  return Array.from(groups, (group) => ({ ...group[0], copies: group.flatMap(({ copies }) => copies) }));
}
