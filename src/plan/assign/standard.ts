import { descending, sumOf } from '../../lib/collections.ts';
import type { AssignInput, OfferedCluster, Shares } from '../plugin.ts';
import { byCluster, capacityOf, ceilingOf, floorsOf, seatOf, unmeasuredAmong } from './shares.ts';
import { type Seat, webster } from './webster.ts';

export function duplicated({ replicas, clusters }: AssignInput): Shares {
  const counts = clusters.map((cluster) => Math.min(replicas, ceilingOf(cluster)));
  return byCluster(clusters, counts);
}

export function staticWeight(input: AssignInput): Shares {
  const floorOf = floorsOf(input);
  const seats = input.clusters.map((cluster) => seatOf(cluster, cluster.weight, floorOf(cluster), ceilingOf(cluster)));
  return byCluster(input.clusters, webster(input.replicas, seats));
}

export function dynamicWeight(input: AssignInput): Shares {
  return byRoom(input, (seats) => seats);
}

export function aggregated(input: AssignInput): Shares {
  return byRoom(input, (weighted, total) => {
    const urgency = ({ seat, kept }: WeightedCluster) => Number(seat.least > 0) * 2 + Number(kept > 0);
    const ranked = weighted.toSorted(
      (a, b) =>
        urgency(b) - urgency(a) ||
        descending(a.seat.score, b.seat.score) ||
        descending(a.seat.most, b.seat.most) ||
        a.seat.tie - b.seat.tie,
    );
    let room = 0;
    return ranked.filter(({ seat }) => {
      const needed = seat.least > 0 || room < total;
      room += seat.most;
      return needed;
    });
  });
}

/** A cluster as Webster's method sees it. */
interface WeightedCluster {
  readonly name: string;
  /** The replicas that stay put and are not dealt again. */
  readonly kept: number;
  readonly seat: Seat;
}

type Narrow = (weighted: WeightedCluster[], total: number) => WeightedCluster[];

/** Beside clusters of known room, one of unknown room keeps what it has, and gets only what they cannot take. */
function byRoom(input: AssignInput, narrow: Narrow): Shares {
  const unmeasured = new Set(unmeasuredAmong(input.clusters));
  if (unmeasured.size === 0) return steady(input, narrow);
  const clusters = input.clusters.map((cluster) => {
    const room = Math.max(0, cluster.minimum - cluster.current);
    return unmeasured.has(cluster) ? { ...cluster, closed: true, snapshotRoom: 0, room } : cluster;
  });
  if (sumOf(clusters, capacityOf) >= input.replicas) return steady({ ...input, clusters }, narrow);
  const full = input.clusters.filter((cluster) => !unmeasured.has(cluster));
  const rest = { ...input, clusters: [...unmeasured], replicas: input.replicas - sumOf(full, capacityOf) };
  return new Map([...byCluster(full, full.map(capacityOf)), ...steady(rest, narrow)]);
}

/** Deals only what has to move, among the clusters that `narrow` picks. */
function steady(input: AssignInput, narrow: Narrow): Map<string, number> {
  const weighted = input.clusters.map(weigher(input));
  const total = input.replicas - sumOf(weighted, ({ kept }) => kept);
  const picked = narrow(
    weighted.filter(({ seat }) => seat.most > 0),
    total,
  );
  const seats = picked.map(({ seat }) => seat);
  // With no room known anywhere, all weigh the same.
  const unknownRoom = seats.some(({ weight }) => weight === Infinity);
  const dealt = webster(total, unknownRoom ? seats.map((seat) => ({ ...seat, weight: 1 })) : seats);
  const shares = new Map<string, number>();
  for (const { name, kept } of weighted) if (kept > 0) shares.set(name, kept);
  picked.forEach(({ name, kept }, index) => {
    if (dealt[index]) shares.set(name, kept + dealt[index]);
  });
  return shares;
}

function weigher(input: AssignInput): (cluster: OfferedCluster) => WeightedCluster {
  if (input.fresh) {
    const floorOf = floorsOf(input);
    return (cluster) => {
      const seat = seatOf(cluster, cluster.snapshotRoom + cluster.current, floorOf(cluster), capacityOf(cluster));
      return { name: cluster.name, kept: 0, seat };
    };
  }
  const standing = ({ current, minimum }: OfferedCluster) => Math.max(current, minimum);
  if (sumOf(input.clusters, standing) >= input.replicas) {
    return (cluster) => {
      const seat = seatOf(cluster, cluster.current, cluster.minimum, standing(cluster));
      return { name: cluster.name, kept: 0, seat };
    };
  }
  return (cluster) => {
    const { name, current, minimum, snapshotRoom, room } = cluster;
    return { name, kept: current, seat: seatOf(cluster, snapshotRoom, Math.max(0, minimum - current), room, 0) };
  };
}
