import { descending, sumOf } from '../../lib/collections.ts';

export interface Seat {
  /** A whole number. At 0 the seat gets `least` and no more. */
  readonly weight: number;
  readonly least: number;
  readonly most: number;
  /** What it has now: in a tie, a seat that would otherwise lose a replica wins. */
  readonly current: number;
  readonly score: number;
  readonly tie: number;
}

interface SeatCount {
  readonly seat: Seat;
  dealt: number;
}

/** Webster's method within each seat's bounds. The shares fall short of `total` only where the bounds force it. */
export function webster(total: number, seats: readonly Seat[]): number[] {
  const counts = seats.map((seat): SeatCount => ({ seat, dealt: seat.least }));
  const isOpen = ({ seat, dealt }: SeatCount) => seat.weight > 0 && dealt < seat.most;
  const left = () => total - sumOf(counts, ({ dealt }) => dealt);
  if (left() > 2 * counts.length) jumpAhead(counts.filter(isOpen), left());

  const heap = counts.filter(isOpen);
  for (let index = (heap.length >> 1) - 1; index >= 0; index--) sink(heap, index);
  for (let remaining = left(); remaining > 0 && heap[0]; remaining--) {
    heap[0].dealt++;
    if (!isOpen(heap[0])) {
      const last = heap.pop() as SeatCount;
      if (heap.length > 0) heap[0] = last;
    }
    sink(heap, 0);
  }
  return counts.map(({ dealt }) => dealt);
}

/** Deals all but a few replicas a seat at once, by bisecting for the number of replicas per unit of weight. */
function jumpAhead(counts: readonly SeatCount[], left: number): void {
  const shareAt = ({ weight, least, most }: Seat, rate: number) =>
    Math.min(most, Math.max(least, Math.round(weight * rate)));
  const goal = Math.min(
    left + sumOf(counts, ({ dealt }) => dealt),
    sumOf(counts, ({ seat }) => seat.most),
  );
  let [low, high] = [0, goal + 1];
  for (let rate = high / 2; rate > low && rate < high; rate = (low + high) / 2) {
    const short = goal - sumOf(counts, ({ seat }) => shareAt(seat, rate));
    if (short < 0) high = rate;
    else low = rate;
    if (short >= 0 && short <= counts.length) break;
  }
  // One less than the estimate, so that rounding cannot decide what the exact comparison should.
  for (const count of counts) count.dealt = Math.max(count.dealt, shareAt(count.seat, low) - 1);
}

function sink(heap: SeatCount[], from: number): void {
  for (let at = from, child = 2 * at + 1; child < heap.length; at = child, child = 2 * at + 1) {
    if (child + 1 < heap.length && compare(heap[child + 1] as SeatCount, heap[child] as SeatCount) < 0) child++;
    const [upper, lower] = [heap[at] as SeatCount, heap[child] as SeatCount];
    if (compare(upper, lower) <= 0) return;
    heap[at] = lower;
    heap[child] = upper;
  }
}

/** Negative when `a` gets the next replica. */
function compare(a: SeatCount, b: SeatCount): number {
  return (
    compareQuotients(a, b) ||
    a.dealt - b.dealt ||
    Number(b.dealt < b.seat.current) - Number(a.dealt < a.seat.current) ||
    descending(a.seat.score, b.seat.score) ||
    a.seat.tie - b.seat.tie
  );
}

function compareQuotients(a: SeatCount, b: SeatCount): number {
  const forA = a.seat.weight * (2 * b.dealt + 1);
  const forB = b.seat.weight * (2 * a.dealt + 1);
  if (forA !== forB || forA <= Number.MAX_SAFE_INTEGER) return descending(forA, forB);
  return Number(BigInt(b.seat.weight) * BigInt(2 * a.dealt + 1) - BigInt(a.seat.weight) * BigInt(2 * b.dealt + 1));
}
