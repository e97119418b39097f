import type { Target } from '../../api/binding.ts';
import type { Memory } from '../../api/stored.ts';
import { NONE } from '../../lib/collections.ts';
import type { Entries } from '../fleet/ledger.ts';
import type { Fleet, Site } from '../fleet/site.ts';
import type { Refusal } from '../refusal.ts';
import { sameTargets, sharesOf } from '../targets.ts';
import type { Departure, Reason } from '../types.ts';
import type { Job } from './job.ts';

/** Where one job's own rules put it. */
export interface Decision {
  readonly reason: Reason;
  readonly message: string;
  readonly clusters: readonly Target[];
  readonly departures: readonly Departure[];
  readonly memory: Memory;
  /** Each finishes a sentence that begins with the object's name. */
  readonly warnings: readonly string[];
  /** The clusters that came last because their room is not known. */
  readonly unmeasured?: readonly string[];
  /** What it takes from the ledger beyond what it had. */
  readonly growth: Entries;
  /** The replicas are divided, as opposed to repeated. */
  readonly divided: boolean;
  /** When a timer that runs on one of its clusters ends. */
  readonly timer: number;
  /** When any timer that it took into account ends. */
  readonly validUntil: number;
}

/** A decision that keeps the last placement. */
export function refused(job: Job, { reason, message }: Refusal, divided: boolean, validUntil = Infinity): Decision {
  // A count that cannot be read must not erase the shares.
  const counted = (job.item.replicas ?? job.item.replicasPath) !== undefined;
  const clusters = job.held.map(({ name, replicas = 0 }) => (counted ? { name, replicas } : { name }));
  const memory = { ...job.memory, own: undefined };
  const rest = { departures: NONE, warnings: NONE, growth: NONE, timer: Infinity };
  return { reason, message, clusters, memory, divided, validUntil, ...rest };
}

/** What a job has placed that its clusters' capacity does not show. */
export function standingEntries({ item, held, memory }: Job, fleet: Fleet): Entries {
  if (item.demand.length === 0) return NONE;
  const entries: number[] = [];
  for (const { name, replicas } of held) {
    const site = fleet.byName.get(name);
    if (site?.declaredCapacity && replicas) entries.push(site.index, replicas);
  }
  for (const [site, replicas] of reservations(memory, fleet)) entries.push(site.index, replicas);
  return entries;
}

function reservations({ reserved = [] }: Memory, fleet: Fleet): Map<Site, number> {
  const pending = new Map<Site, number>();
  for (const [name, replicas, stamp] of reserved) {
    const site = fleet.byName.get(name);
    if (site && !site.declaredCapacity && site.capacity?.stamp === stamp) pending.set(site, replicas);
  }
  return pending;
}

/**
 * What a new placement changes in the ledger. A cluster that reports its capacity gets room back only when it says
 * so, and what it was given is reserved until its figures move: the next pass may come before its next report.
 */
export function account(
  { item, held, memory }: Job,
  clusters: readonly Target[],
  fleet: Fleet,
): { growth: Entries; reserved: Memory['reserved'] } {
  if (item.demand.length === 0 || sameTargets(held, clusters)) return { growth: NONE, reserved: memory.reserved };
  const pending = reservations(memory, fleet);
  const before = sharesOf(held);
  const growth: number[] = [];
  const reserved: NonNullable<Memory['reserved']> = [];
  const change = (name: string, added: number) => {
    const site = fleet.byName.get(name);
    if (!site?.capacity) return;
    const wasPending = pending.get(site) ?? 0;
    const debit = site.declaredCapacity ? added : Math.max(added, -wasPending);
    if (debit !== 0) growth.push(site.index, debit);
    if (!site.declaredCapacity && wasPending + debit > 0)
      reserved.push([name, wasPending + debit, site.capacity.stamp]);
  };
  for (const { name, replicas = 0 } of clusters) {
    change(name, replicas - (before.get(name) ?? 0));
    before.delete(name);
  }
  for (const [name, replicas] of before) change(name, -replicas);
  return { growth, reserved: reserved.length > 0 ? reserved : undefined };
}
