import { canonicalJson, digest, type ResourceRef, valueAt } from '../../api/object.ts';
import type { Memory } from '../../api/stored.ts';
import { defined, entryOf, findNamed, groupBy, NONE, sortedSet, sumOf } from '../../lib/collections.ts';
import { FitError } from '../fit-error.ts';
import type { SchedulingContext } from '../schedule/context.ts';
import type { FilterReason, SchedulingLimits } from '../schedule/filters.ts';
import { account, type ScheduleResult } from '../schedule/result.ts';
import { type Attempt, schedule, strategyOf } from '../schedule/schedule.ts';
import { mayMoveUnasked, type SchedulingUnit } from '../schedule/unit.ts';
import { plural, someOf } from '../words.ts';
import { untouchedRoom } from './book.ts';

/** One workload's pods that one cluster's scheduler has found no node for. */
export interface UnschedulablePods {
  readonly cluster: string;
  /** `workloadId` of their owner. */
  readonly workload: string;
  /** Since when each has waited, in milliseconds since the epoch. */
  readonly since: readonly number[];
  /** The replicas that have to stay for those of its pods that have a node, whatever their version. */
  readonly bound: number;
  /** A pod of the same version has a node, on this cluster or another. */
  readonly runsSomewhere: boolean;
}

export const workloadId = ({ kind, namespace, name }: Omit<ResourceRef, 'apiVersion'>) =>
  `${kind} ${namespace}/${name}`;

/** The same at one moment. */
export interface Stuck extends Pick<UnschedulablePods, 'cluster' | 'runsSomewhere'> {
  readonly overdue: number;
  /** Those that have a node, or have not waited long enough. */
  readonly staying: number;
  /** When the next becomes overdue. */
  readonly nextAt?: number;
}

/** By `workloadId`. */
export function stuckAt(now: number, afterMs: number, seen: readonly UnschedulablePods[]): Map<string, Stuck[]> {
  const stuckOf = ({ cluster, since, bound, runsSomewhere }: UnschedulablePods): Stuck => {
    const later = since.map((time) => time + afterMs).filter((due) => due > now);
    const nextAt = later.length > 0 ? later.reduce((first, due) => Math.min(first, due)) : undefined;
    return { cluster, runsSomewhere, overdue: since.length - later.length, staying: bound + later.length, nextAt };
  };
  const workloads = groupBy(afterMs > 0 ? seen : NONE, ({ workload }) => workload);
  return new Map([...workloads].map(([workload, all]) => [workload, all.map(stuckOf)]));
}

const LEFT_PENDING: FilterReason = { filter: 'pending', why: 'has left its pods Pending', keeps: true };
const UNSEEN: FilterReason = { filter: 'pending', why: 'is not known to have a node for it', keeps: true };

type Note = NonNullable<Memory['pending']>;

interface Occasion {
  readonly unit: SchedulingUnit;
  readonly context: SchedulingContext;
  readonly limits: SchedulingLimits;
  readonly note: Note;
}

/** As `schedule`, but replicas that stay unschedulable go to other clusters, and do not come back. */
export const schedulePending: typeof schedule = (unit, context, limits, trace) => {
  const strategy = strategyOf(unit, context.plugins);
  if (strategy instanceof FitError || !strategy.weighsRoom) return schedule(unit, context, limits, trace);
  const occasion = { unit, context, limits, note: noteOf(unit) };
  const tries: Attempt[] = [];
  const usual = avoiding(occasion, tries);
  const timer = Math.min(usual.timer, ...(unit.stuck ?? NONE).map(({ nextAt = Infinity }) => nextAt));
  // The pods that were counted are those of the recorded shares, so nothing else may be changing them.
  const isAtRest = usual.reason === 'Success' && usual.clusters.every((to) => shareOf(unit, to.name) === to.replicas);
  const due = isAtRest && usual.departures.length === 0 ? dueOn(unit) : NONE;
  const moved = due.length > 0 ? move(occasion, due, tries) : undefined;
  trace?.push(...tries);
  if (typeof moved === 'object') return { ...moved, timer };
  const where = someOf(due.map(({ cluster }) => cluster));
  const stays = moved ? [`has ${plural(sumOf(due, movable), 'replica')} Pending on ${where}, and ${moved}.`] : NONE;
  return noted({ ...usual, timer, warnings: [...usual.warnings, ...stays] }, occasion.note);
};

const shareOf = ({ previous }: SchedulingUnit, cluster: string) => findNamed(previous, cluster)?.replicas ?? 0;

/** What is remembered lasts until the pod or the placement changes, or someone asks for a rebalance. */
function noteOf({ item, rules, memory, requests }: SchedulingUnit): Note {
  const pod = item.podSpecPath && valueAt(item.source?.object, item.podSpecPath);
  const version = digest(`${rules.placementId} ${canonicalJson(pod ?? null)}`, 8);
  const isAsked = requests?.some((request) => !memory.rebalanced?.includes(request));
  return memory.pending?.version === version && !isAsked ? memory.pending : { version, left: [] };
}

function noted(result: ScheduleResult, note: Note): ScheduleResult {
  if (note.left.length === 0) return result;
  const warning = `had replicas Pending on ${someOf(note.left)}, and adds none there while others have room, until a WorkloadRebalancer names it.`;
  return { ...result, memory: { ...result.memory, pending: note }, warnings: [...result.warnings, warning] };
}

const closedTo = (names: readonly string[], reason: FilterReason) => names.map((name) => [name, reason] as const);

/** Grows elsewhere if that works, and drives no replica off a cluster that would otherwise keep it. */
function avoiding({ unit, context, limits, note }: Occasion, trace: Attempt[]): ScheduleResult {
  if (note.left.length === 0) return schedule(unit, context, limits, trace);
  const tries: Attempt[] = [];
  const open = schedule(unit, context, limits, tries);
  const closed = schedule(unit, context, { ...limits, closed: new Map(closedTo(note.left, LEFT_PENDING)) }, trace);
  const isHarmless =
    closed.memory.affinity === open.memory.affinity && closed.departures.length <= open.departures.length;
  if (closed.reason === 'Success' && isHarmless) return closed;
  trace.splice(0, Infinity, ...tries);
  return open;
}

interface Due extends Stuck {
  readonly share: number;
}

/**
 * It goes by the share, so the same pods are not moved twice while they wait to be deleted, and a surge pod beside a
 * full set of old ones is not moved at all.
 */
const movable = ({ overdue, share, staying }: Due) => Math.min(overdue, share - staying);

function dueOn(unit: SchedulingUnit): Due[] {
  // With fewer pods than its share, an autoscaler has chosen the count. A StatefulSet just starts them one by one.
  const followsShare = ({ overdue, staying, share }: Due) =>
    overdue + staying >= share || unit.item.type === 'StatefulSet.apps';
  return (unit.stuck ?? NONE)
    .map((stuck) => ({ ...stuck, share: shareOf(unit, stuck.cluster) }))
    .filter(
      (due) => movable(due) > 0 && followsShare(due) && entryOf(unit.memory.delivered, due.cluster) === undefined,
    );
}

/** Text says why none moves. */
function move(
  { unit, context, limits, note }: Occasion,
  due: readonly Due[],
  trace: Attempt[],
): ScheduleResult | string {
  if (!mayMoveUnasked(unit.item, unit.rules)) return 'it has volumes. Set failover in its policy to let them move';
  const { fleet } = context;
  // A version that runs nowhere may be at fault itself. It gets one try, and only from full nodes to ones that fit it.
  const going = due.filter((one) => one.runsSomewhere || (!note.tried && hasNoNode(unit, context, one.cluster)));
  if (going.length === 0) return 'no pod of this version has found a node anywhere, so it is not moved';
  const tried = going.some(({ runsSomewhere }) => !runsSomewhere);
  const unseen = tried ? fleet.clusters.filter(({ capacity }) => !capacity?.nodes).map(({ name }) => name) : NONE;
  const waiting = (unit.stuck ?? NONE).map(({ cluster }) => cluster);
  const closed = new Map([...closedTo(unseen, UNSEEN), ...closedTo([...note.left, ...waiting], LEFT_PENDING)]);

  const attempt = (most: number) => {
    let left = most;
    const previous = unit.previous.map(({ name, replicas = 0 }) => {
      const from = going.find(({ cluster }) => cluster === name);
      const taken = from ? Math.min(left, movable(from)) : 0;
      left -= taken;
      return { name, replicas: replicas - taken };
    });
    const tries: Attempt[] = [];
    const result = schedule({ ...unit, previous, fresh: false }, context, { ...limits, closed }, tries);
    const keepsTheRest = previous.every((to) => (findNamed(result.clusters, to.name)?.replicas ?? 0) >= to.replicas);
    return { result, tries, previous, count: most, works: result.reason === 'Success' && keepsTheRest };
  };
  let found = attempt(sumOf(going, movable));
  const room = sumOf(found.tries[0]?.offer.candidates ?? NONE, (candidate) => candidate.room);
  if (!found.works && room > 0 && room < found.count) found = attempt(room);
  if (!found.works) return 'no other cluster that its policy allows has room';

  const { result, tries, previous, count } = found;
  trace.splice(0, Infinity, ...tries);
  const from = previous.filter(({ name, replicas }) => replicas < shareOf(unit, name)).map(({ name }) => name);
  const { growth, reserved } = account(unit, result.clusters, fleet);
  const cause = `${plural(count, 'replica')} stayed Pending on ${someOf(from)}`;
  const departures = result.departures.map((one) => ({ ...one, message: `${one.cluster} ${LEFT_PENDING.why}.` }));
  return noted(
    { ...result, growth, cause, departures, memory: { ...result.memory, reserved } },
    defined({ ...note, left: sortedSet([...note.left, ...from]), tried: tried || note.tried }),
  );
}

function hasNoNode({ pods }: SchedulingUnit, { fleet }: SchedulingContext, name: string): boolean {
  const cluster = fleet.byName.get(name);
  const nodes = cluster?.capacity?.nodes;
  const needs = nodes && pods?.on(fleet, cluster);
  return !!needs && untouchedRoom(nodes, needs).onNodes === 0;
}
