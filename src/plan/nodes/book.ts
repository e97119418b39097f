import { groupBy, obtain, remembered, sumOf } from '../../lib/collections.ts';
import { plural } from '../words.ts';
import type { AdmittedPod } from './admission.ts';
import { lastingObstacle, type Obstacle, portsClash, repels } from './matching.ts';
import type { KnownNode, NodeSet } from './node-set.ts';
import { type PodNeeds, termId } from './pod.ts';
import { type Allowance, drawOn } from './quota.ts';

const PORT_TAKEN: Obstacle = { rule: 'hostPort', why: 'with its host port in use' };
const REPELLED: Obstacle = { rule: 'podAntiAffinity', why: 'ruled out by pod anti-affinity' };

/** Why a cluster takes no more of a pod. */
export interface Lack {
  /** The rule that left no node, or several with commas between. */
  readonly rule: string;
  /** Finishes a sentence that begins with the cluster's name. */
  readonly why: string;
}

/** How many more of a pod a cluster takes. */
export interface NodeRoom {
  readonly onNodes: number;
  /** How many its API server would create. */
  readonly admitted: number;
}

/** The seat of a replica whose node has yet to be added. */
const NEW_NODE = -1;

/** What one workload was given in this plan. */
interface Booking {
  readonly pod: AdmittedPod;
  /** A node's index for each replica. */
  readonly seats: number[];
  /** The replicas that found no node. */
  unseated: number;
}

/** What is free on each node of one cluster, and in its quotas, as a plan gives it away. */
export class NodeBook {
  readonly #columns = new Map<string, Float64Array>();
  readonly #drawn = new Map<Allowance, number>();
  readonly #bookings = new Map<string, Booking>();
  /** Only the bookings that can keep another pod off a node. */
  readonly #choosy = new Set<Booking>();

  constructor(private readonly set: NodeSet) {}

  room(needs: PodNeeds): NodeRoom {
    const pod = this.set.admit(needs);
    return { onNodes: this.#fits(pod).reduce((total, fit) => total + fit, 0), admitted: this.#admitted(pod) };
  }

  /** Seats replicas, or with a negative count gives back some that `owner` was given. */
  book(owner: string, needs: PodNeeds, replicas: number, canGrow: boolean): void {
    const booking = obtain(this.#bookings, owner, () => ({ pod: this.set.admit(needs), seats: [], unseated: 0 }));
    const { pod, seats } = booking;
    if (pod.ports.length + pod.terms.length > 0) this.#choosy.add(booking);
    if (replicas > 0) {
      const admitted = Math.min(replicas, this.#admitted(pod));
      const chosen = spread(this.#fits(pod), admitted);
      while (canGrow && chosen.length < admitted) chosen.push(NEW_NODE);
      for (const seat of chosen) seats.push(seat);
      booking.unseated += replicas - chosen.length;
      this.#take(pod, chosen, 1);
    } else {
      const fromSeats = Math.max(0, -replicas - booking.unseated);
      booking.unseated = Math.max(0, booking.unseated + replicas);
      this.#take(pod, seats.splice(Math.max(0, seats.length - fromSeats)), -1);
    }
  }

  /** By owner, the replicas that were booked and that would not start. */
  unseated(): [owner: string, replicas: number][] {
    return [...this.#bookings].flatMap(([owner, { unseated }]) => (unseated > 0 ? [[owner, unseated]] : []));
  }

  /** Why the API server would create no more. */
  refusalOf(needs: PodNeeds): Lack | undefined {
    const pod = this.set.admit(needs);
    const spent = this.set.allowancesIn(pod.namespace).find((allowance) => this.#within(allowance, pod) === 0);
    if (pod.refusal || !spent) return pod.refusal;
    const { quota, entry } = spent;
    const why = drawOn(spent, pod) === Infinity ? `needs ${entry} on every container` : `has too little ${entry} left`;
    return { rule: 'ResourceQuota', why: `has the ResourceQuota ${quota.name}, which ${why}` };
  }

  /** What keeps the pod off each node, where none takes it. */
  obstaclesTo(needs: PodNeeds): Lack {
    const pod = this.set.admit(needs);
    const lasting = this.set.kinds.map((kind) => lastingObstacle(kind, pod));
    const taken = this.#takenInPlan(pod);
    const obstacles = this.set.nodes.flatMap((node, at) => {
      const [short] = pod.demand.find(([resource, units]) => (this.#column(resource)[at] as number) < units) ?? [];
      const full = short && { rule: 'resources', why: `with too little free ${short}` };
      return lasting[node.kind] ?? clashOn(node, pod) ?? taken.get(at) ?? (full || []);
    });
    return lackOf('has no node for one more replica', obstacles);
  }

  /** How many more fit on each node. */
  #fits(pod: AdmittedPod): Float64Array {
    const { kinds, nodes } = this.set;
    const isOpen = kinds.map((kind) => !lastingObstacle(kind, pod));
    const most = clashBetween(pod, pod) ? 1 : Infinity;
    const fits = new Float64Array(nodes.length);
    const isChoosy = pod.ports.length + pod.terms.length > 0;
    for (let at = 0; at < fits.length; at++) {
      const node = nodes[at] as KnownNode;
      const mayClash = isChoosy || node.repels.length > 0;
      if (isOpen[node.kind] && !(mayClash && clashOn(node, pod))) fits[at] = most;
    }
    for (const at of this.#takenInPlan(pod).keys()) fits[at] = 0;
    for (const [resource, units] of pod.demand) {
      const free = this.#column(resource);
      for (let at = 0; at < fits.length; at++) {
        fits[at] = Math.min(fits[at] as number, Math.max(0, Math.floor((free[at] as number) / units)));
      }
    }
    return fits;
  }

  #takenInPlan(pod: AdmittedPod): Map<number, Obstacle> {
    const taken = new Map<number, Obstacle>();
    for (const booking of pod.terms.length > 0 ? this.#bookings.values() : this.#choosy) {
      const obstacle = clashBetween(pod, booking.pod);
      if (obstacle) for (const seat of booking.seats) if (seat !== NEW_NODE) taken.set(seat, obstacle);
    }
    return taken;
  }

  #admitted(pod: AdmittedPod): number {
    if (pod.refusal) return 0;
    return Math.min(...this.set.allowancesIn(pod.namespace).map((allowance) => this.#within(allowance, pod)));
  }

  #within(allowance: Allowance, pod: AdmittedPod): number {
    const draw = drawOn(allowance, pod);
    return draw > 0 ? Math.max(0, Math.floor((allowance.free - (this.#drawn.get(allowance) ?? 0)) / draw)) : Infinity;
  }

  #take(pod: AdmittedPod, seats: readonly number[], sign: 1 | -1): void {
    if (seats.length === 0) return;
    for (const [resource, units] of pod.demand) {
      const free = this.#column(resource);
      for (const seat of seats) if (seat !== NEW_NODE) free[seat] = (free[seat] as number) - sign * units;
    }
    for (const allowance of this.set.allowancesIn(pod.namespace)) {
      this.#drawn.set(allowance, (this.#drawn.get(allowance) ?? 0) + sign * seats.length * drawOn(allowance, pod));
    }
  }

  #column(resource: string): Float64Array {
    return obtain(this.#columns, resource, () =>
      Float64Array.from(this.set.nodes, ({ free }) => free.get(resource) ?? 0),
    );
  }
}

/** The nodes as they are before a plan gives anything away. Nothing is booked in it. */
export const untouchedBook = remembered((set: NodeSet) => new NodeBook(set));

const knownRooms = remembered((_: NodeSet) => new Map<string, NodeRoom>());

export function untouchedRoom(set: NodeSet, needs: PodNeeds): NodeRoom {
  return obtain(knownRooms(set), set.likenessOf(needs), () => untouchedBook(set).room(needs));
}

export function lackOf(opening: string, obstacles: readonly Obstacle[]): Lack {
  const groups = [...groupBy(obstacles, ({ why }) => why).values()].sort((a, b) => b.length - a.length);
  const told = groups.slice(0, 4).map((group) => `${plural(group.length, 'node')} ${group[0].why}`);
  const others = sumOf(groups.slice(4), ({ length }) => length);
  return {
    rule: [...new Set(groups.map(([{ rule }]) => rule))].join(', '),
    why: `${opening} (${[...told, ...(others ? [`${others} more`] : [])].join(', ')})`,
  };
}

function clashOn(node: KnownNode, pod: AdmittedPod): Obstacle | undefined {
  if (anyClash(pod.ports, node.ports)) return PORT_TAKEN;
  const isRepelled =
    node.repels.some((term) => repels(term, pod)) || pod.terms.some((term) => node.holds.includes(termId(term)));
  return isRepelled ? REPELLED : undefined;
}

function clashBetween(one: PodNeeds, other: PodNeeds): Obstacle | undefined {
  if (anyClash(one.ports, other.ports)) return PORT_TAKEN;
  const isRepelled = one.terms.some((term) => repels(term, other)) || other.terms.some((term) => repels(term, one));
  return isRepelled ? REPELLED : undefined;
}

function anyClash(ports: readonly string[], others: readonly string[]): boolean {
  return ports.some((port) => others.some((other) => portsClash(port, other)));
}

/** A node for each replica that fits: the emptiest first, as the scheduler prefers, until they are level. */
function spread(fits: Float64Array, replicas: number): number[] {
  // Plain loops, since every plan runs this for each replica count that a cluster has yet to report.
  const above = (level: number) => {
    let total = 0;
    for (let at = 0; at < fits.length; at++) total += Math.max(0, (fits[at] as number) - level);
    return total;
  };
  let highest = 0;
  for (let at = 0; at < fits.length; at++) highest = Math.max(highest, fits[at] as number);
  let [low, high] = [Math.max(0, highest - replicas), highest];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (above(middle) > replicas) low = middle + 1;
    else high = middle;
  }
  let spare = low > 0 ? replicas - above(low) : 0;
  const seats: number[] = [];
  for (let at = 0; seats.length < replicas && at < fits.length; at++) {
    const fit = fits[at] as number;
    const extra = fit >= low && spare-- > 0 ? 1 : 0;
    for (let taken = Math.max(0, fit - low) + extra; taken > 0; taken--) seats.push(at);
  }
  return seats;
}
