import { digest } from '../api/object.ts';
import type { CopySet } from '../api/state.ts';
import { groupBy, NONE, obtain } from '../lib/collections.ts';
import type { Deletion } from './hold.ts';

const WINDOW_MS = 600_000;

const shortKey = ({ draft }: Deletion): string => digest(draft.key, 8);
const within = (sets: readonly CopySet[] | undefined, now: number) =>
  sets?.filter(({ at }) => now < at + WINDOW_MS) ?? [];

/** Clusters that lose the same objects share one set, so that a wide fleet's record stays small. */
export function copySetsOf(deletions: readonly Deletion[], at: number, owner?: string): CopySet[] | undefined {
  const keysOf = (all: readonly Deletion[], workloads: boolean) =>
    all
      .filter(({ draft }) => draft.isWorkload === workloads)
      .map(shortKey)
      .sort()
      .join(' ');
  const sets = new Map<string, CopySet>();
  for (const [cluster, all] of groupBy(deletions, ({ step }) => step.cluster)) {
    const [workloads, others] = [keysOf(all, true), keysOf(all, false)];
    obtain(sets, `${workloads},${others}`, () => ({
      at,
      clusters: [],
      workloads,
      others,
      ...(owner && { owner }),
    })).clusters.push(cluster);
  }
  return sets.size > 0 ? [...sets.values()] : undefined;
}

export function isAmong(sets: readonly CopySet[] = []): (deletion: Deletion) => boolean {
  const known = sets.map(({ clusters, workloads, others }) => ({
    clusters,
    keys: new Set(`${workloads} ${others}`.split(' ')),
  }));
  return (deletion) =>
    known.some(({ clusters, keys }) => clusters.includes(deletion.step.cluster) && keys.has(shortKey(deletion)));
}

/** Old sets are dropped only when a new one comes, so that an idle fleet causes no write. */
export function withRecent(
  removed: CopySet[] | undefined,
  deletions: readonly Deletion[],
  now: number,
  owner?: string,
): CopySet[] | undefined {
  const recent = within(removed, now);
  const isKnown = isAmong(recent);
  const added = copySetsOf(
    deletions.filter((deletion) => !isKnown(deletion)),
    now,
    owner,
  );
  return added ? [...recent, ...added] : removed;
}

/** How many copies have lately left a cluster unasked. One that is being judged again is not counted twice. */
export function recentlyRemoved(
  removed: readonly CopySet[] | undefined,
  cluster: string,
  judged: readonly Deletion[],
  now: number,
): { objects: number; workloads: number } {
  const sets = within(removed, now).filter(({ clusters }) => clusters.includes(cluster));
  const again = new Set(sets.length > 0 ? judged.map(shortKey) : NONE);
  const count = (field: 'workloads' | 'others') =>
    sets.flatMap((set) => set[field].split(' ')).filter((key) => key && !again.has(key)).length;
  return { objects: count('workloads') + count('others'), workloads: count('workloads') };
}
