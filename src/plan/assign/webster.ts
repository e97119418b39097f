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

interface Hand {
  readonly seat: Seat;
  dealt: number;
}

/** Webster's method within each seat's bounds. The shares fall short of `total` only where the bounds force it. */
export function webster(total: number, seats: readonly Seat[]): number[] {
  const hands = seats.map((seat): Hand => ({ seat, dealt: seat.least }));
  const isOpen = ({ seat, dealt }: Hand) => seat.weight > 0 && dealt < seat.most;
  const left = () => total - sumOf(hands, ({ dealt }) => dealt);
  if (left() > 2 * hands.length) jumpAhead(hands.filter(isOpen), left());

  const heap = hands.filter(isOpen);
  for (let index = (heap.length >> 1) - 1; index >= 0; index--) sink(heap, index);
  for (let remaining = left(); remaining > 0 && heap[0]; remaining--) {
    heap[0].dealt++;
    if (!isOpen(heap[0])) {
      const last = heap.pop() as Hand;
      if (heap.length > 0) heap[0] = last;
    }
    sink(heap, 0);
  }
  return hands.map(({ dealt }) => dealt);
}

/** Deals all but a few replicas a seat at once, by bisecting for the number of replicas per unit of weight. */
function jumpAhead(hands: readonly Hand[], left: number): void {
  const shareAt = ({ weight, least, most }: Seat, rate: number) =>
    Math.min(most, Math.max(least, Math.round(weight * rate)));
  const goal = Math.min(
    left + sumOf(hands, ({ dealt }) => dealt),
    sumOf(hands, ({ seat }) => seat.most),
  );
  let [low, high] = [0, goal + 1];
  for (let rate = high / 2; rate > low && rate < high; rate = (low + high) / 2) {
    const short = goal - sumOf(hands, ({ seat }) => shareAt(seat, rate));
    if (short < 0) high = rate;
    else low = rate;
    if (short >= 0 && short <= hands.length) break;
  }
  // One less than the estimate, so that rounding cannot decide what the exact comparison should.
  for (const hand of hands) hand.dealt = Math.max(hand.dealt, shareAt(hand.seat, low) - 1);
}

function sink(heap: Hand[], from: number): void {
  for (let at = from, child = 2 * at + 1; child < heap.length; at = child, child = 2 * at + 1) {
    if (child + 1 < heap.length && compare(heap[child + 1] as Hand, heap[child] as Hand) < 0) child++;
    const [upper, lower] = [heap[at] as Hand, heap[child] as Hand];
    if (compare(upper, lower) <= 0) return;
    heap[at] = lower;
    heap[child] = upper;
  }
}

/** Negative when `a` gets the next replica. */
function compare(a: Hand, b: Hand): number {
  return (
    compareQuotients(a, b) ||
    a.dealt - b.dealt ||
    Number(b.dealt < b.seat.current) - Number(a.dealt < a.seat.current) ||
    descending(a.seat.score, b.seat.score) ||
    a.seat.tie - b.seat.tie
  );
}

function compareQuotients(a: Hand, b: Hand): number {
  const forA = a.seat.weight * (2 * b.dealt + 1);
  const forB = b.seat.weight * (2 * a.dealt + 1);
  if (forA !== forB || forA <= Number.MAX_SAFE_INTEGER) return descending(forA, forB);
  return Number(BigInt(b.seat.weight) * BigInt(2 * a.dealt + 1) - BigInt(a.seat.weight) * BigInt(2 * b.dealt + 1));
}
