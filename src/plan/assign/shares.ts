import { descending, sumOf } from '../../lib/collections.ts';
import type { AssignInput, OfferedCluster } from '../plugin.ts';
import type { Seat } from './webster.ts';

/** The largest share that fits. */
export const capacityOf = ({ current, room }: OfferedCluster): number => current + room;

/** The largest share allowed where room does not count. */
export const ceilingOf = ({ closed, current }: OfferedCluster): number => (closed ? current : Infinity);

export const hasKnownRoom = ({ snapshotRoom }: OfferedCluster): boolean => snapshotRoom !== Infinity;

/** The clusters of unknown room, unless no open cluster's room is known either. */
export function unmeasuredAmong(clusters: readonly OfferedCluster[]): OfferedCluster[] {
  const comparable = clusters.some((cluster) => !cluster.closed && hasKnownRoom(cluster));
  return comparable ? clusters.filter((cluster) => !hasKnownRoom(cluster)) : [];
}

/** Gives each cluster's smallest share. A closed cluster keeps what it has, unless the workload shrinks. */
export function floorsOf({ replicas, clusters }: AssignInput): (cluster: OfferedCluster) => number {
  const pinned = ({ closed, current, minimum }: OfferedCluster) => (closed ? Math.max(current, minimum) : minimum);
  const keeps = sumOf(clusters, ({ current }) => current) <= replicas && sumOf(clusters, pinned) <= replicas;
  return keeps ? pinned : ({ minimum }) => minimum;
}

export function seatOf(
  cluster: OfferedCluster,
  weight: number,
  least: number,
  most: number,
  current = cluster.current,
): Seat {
  // V8 lays out a field for small integers until it meets an Infinity there, and then converts each new seat on use.
  const seat = { weight, least, most: Infinity, current, score: cluster.score, tie: cluster.tie };
  seat.most = most;
  return seat;
}

export function byCluster(clusters: readonly OfferedCluster[], counts: readonly number[]): Map<string, number> {
  const shares = new Map<string, number>();
  clusters.forEach(({ name }, index) => {
    if (counts[index]) shares.set(name, counts[index]);
  });
  return shares;
}

/** The order of preference among clusters that are otherwise alike. */
export function byMerit(a: OfferedCluster, b: OfferedCluster): number {
  return (
    descending(a.score, b.score) || descending(a.snapshotRoom + a.current, b.snapshotRoom + b.current) || a.tie - b.tie
  );
}

/** Deals `total` to seats in order: first each one's floor, then up to each of its further levels in turn. */
export function fillInOrder(total: number, levels: readonly (readonly number[])[]): number[] {
  const counts = levels.map(() => 0);
  let left = total;
  for (let round = 0; round < (levels[0]?.length ?? 0); round++) {
    levels.forEach((level, index) => {
      const dealt = counts[index] as number;
      const more = Math.max(0, Math.min(left, (level[round] as number) - dealt));
      counts[index] = dealt + more;
      left -= more;
    });
  }
  return counts;
}

/** What a cluster keeps before any other grows: nothing beyond its floor on a rebalance. */
export function levelsOf(input: AssignInput): (cluster: OfferedCluster) => [number, number, number] {
  const floorOf = floorsOf(input);
  return (cluster) => {
    const floor = floorOf(cluster);
    return [floor, input.fresh ? floor : Math.max(floor, cluster.current), capacityOf(cluster)];
  };
}
