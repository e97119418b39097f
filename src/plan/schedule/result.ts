import type { Target } from '../../api/binding.ts';
import type { ResourceRef } from '../../api/object.ts';
import type { Memory } from '../../api/stored.ts';
import { NONE } from '../../lib/collections.ts';
import type { FitError } from '../fit-error.ts';
import type { ClusterInfo, ClusterSet } from '../fleet/cluster-info.ts';
import type { Entries } from '../fleet/ledger.ts';
import { within } from '../sources/bounds.ts';
import { sameTargets, sharesOf } from '../targets.ts';
import type { Departure, Reason } from '../types.ts';
import type { SchedulingUnit } from './unit.ts';

/** Where one unit's own rules put it. */
export interface ScheduleResult {
  readonly reason: Reason;
  readonly message: string;
  readonly clusters: readonly Target[];
  readonly departures: readonly Departure[];
  /** Why it moved, where its clusters before and after do not tell. */
  readonly cause?: string;
  readonly memory: Memory;
  /** Each finishes a sentence that begins with the object's name. */
  readonly warnings: readonly string[];
  /** The clusters that came last because their room is not known. */
  readonly unmeasured?: readonly string[];
  /** What it takes from the ledger beyond what it had. */
  readonly growth: Entries;
  /** A divided Job's completions by cluster. */
  readonly completions?: ReadonlyMap<string, number>;
  /** It is a Job that stays as it was delivered. */
  readonly fixed?: boolean;
  /** The objects whose clusters decided its own. */
  readonly follows?: readonly ResourceRef[];
  /** When a timer that runs on one of its clusters ends. */
  readonly timer: number;
  /** When any timer that it took into account ends. */
  readonly validUntil: number;
}

/** A result that keeps the last placement. */
export function refused(unit: SchedulingUnit, { reason, message }: FitError, validUntil = Infinity): ScheduleResult {
  // A count that cannot be read must not erase the shares.
  const counted = (unit.item.replicas ?? unit.item.replicasPath) !== undefined;
  const clusters = within(unit.rules.bound, unit.previous).map(({ name, replicas = 0 }) =>
    counted ? { name, replicas } : { name },
  );
  const memory = { ...unit.memory, own: undefined };
  const rest = { departures: NONE, warnings: NONE, growth: NONE, timer: Infinity };
  return { reason, message, clusters, memory, validUntil, ...rest };
}

/** A unit's placed replicas that its clusters' capacity figures do not count yet, or never do. */
export function standingEntries({ item, previous, memory }: SchedulingUnit, fleet: ClusterSet): Entries {
  if (item.demand.length === 0) return NONE;
  const entries: number[] = [];
  for (const { name, replicas } of previous) {
    const cluster = fleet.byName.get(name);
    if (cluster?.declaredCapacity && replicas) entries.push(cluster.index, replicas);
  }
  for (const [cluster, replicas] of reservations(memory, fleet)) entries.push(cluster.index, replicas);
  return entries;
}

function reservations({ reserved = [] }: Memory, fleet: ClusterSet): Map<ClusterInfo, number> {
  const pending = new Map<ClusterInfo, number>();
  for (const [name, replicas, stamp] of reserved) {
    const cluster = fleet.byName.get(name);
    if (cluster && !cluster.declaredCapacity && cluster.capacity?.stamp === stamp) pending.set(cluster, replicas);
  }
  return pending;
}

/**
 * What a new placement changes in the ledger. A cluster that reports its capacity gets room back only when it says
 * so, and what it was given is reserved until its figures move: the next plan may come before its next report.
 */
export function account(
  { item, previous, memory }: SchedulingUnit,
  clusters: readonly Target[],
  fleet: ClusterSet,
): { growth: Entries; reserved: Memory['reserved'] } {
  if (item.demand.length === 0 || sameTargets(previous, clusters)) return { growth: NONE, reserved: memory.reserved };
  const pending = reservations(memory, fleet);
  const before = sharesOf(previous);
  const growth: number[] = [];
  const reserved: NonNullable<Memory['reserved']> = [];
  const change = (name: string, added: number) => {
    const cluster = fleet.byName.get(name);
    if (!cluster?.capacity) return;
    const wasPending = pending.get(cluster) ?? 0;
    const debit = cluster.declaredCapacity ? added : Math.max(added, -wasPending);
    if (debit !== 0) growth.push(cluster.index, debit);
    if (!cluster.declaredCapacity && wasPending + debit > 0)
      reserved.push([name, wasPending + debit, cluster.capacity.stamp]);
  };
  for (const { name, replicas = 0 } of clusters) {
    change(name, replicas - (before.get(name) ?? 0));
    before.delete(name);
  }
  for (const [name, replicas] of before) change(name, -replicas);
  return { growth, reserved: reserved.length > 0 ? reserved : undefined };
}
