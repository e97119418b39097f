import { groupBy } from '../../lib/collections.ts';
import { FitError } from '../fit-error.ts';
import type { ClusterInfo, ClusterSet } from '../fleet/cluster-info.ts';
import type { SchedulingContext } from '../schedule/context.ts';
import type { ScheduleResult } from '../schedule/result.ts';
import { type Attempt, strategyOf } from '../schedule/schedule.ts';
import type { SchedulingUnit } from '../schedule/unit.ts';
import { someOf } from '../words.ts';
import { type Lack, untouchedBook } from './book.ts';
import { canAddNodeFor, neverRuns } from './growth.ts';

const AT_CEILING: Lack = { rule: 'ceiling', why: 'is at its ceiling' };
const MOST_LACKS = 3;

/** Which rule leaves a cluster no room, before the plan gives any away. Undefined where it has some, or is a sum. */
export function lackOn(
  { pods, item }: SchedulingUnit,
  context: SchedulingContext,
  cluster: ClusterInfo,
): Lack | undefined {
  const { capacity } = cluster;
  const needs = capacity?.nodes && pods?.on(context.fleet, cluster);
  if (!needs || context.rooms(item.demand, pods)[cluster.index] !== 0) return undefined;
  const book = untouchedBook(capacity.nodes);
  return book.refusalOf(needs) ?? (canAddNodeFor(capacity, needs) ? AT_CEILING : book.obstaclesTo(needs));
}

/** Says which rules left too little room, and warns of clusters that were chosen though they cannot run the pod. */
export function withNodeVerdicts(
  unit: SchedulingUnit,
  context: SchedulingContext,
  result: ScheduleResult,
  [first]: readonly Attempt[],
): ScheduleResult {
  const warnings = hopeless(unit, context.fleet, result);
  const strategy = strategyOf(unit, context.plugins);
  const lacksRoom = result.reason === 'Unschedulable' && !(strategy instanceof FitError) && strategy.withinRoom;
  const lacks = (lacksRoom ? (first?.offer.candidates ?? []) : [])
    .filter(({ snapshotRoom, closed }) => snapshotRoom === 0 && !closed)
    .slice(0, MOST_LACKS)
    .flatMap(({ info }) => {
      const lack = lackOn(unit, context, info);
      return lack ? `${info.name} ${lack.why}.` : [];
    });
  if (warnings.length + lacks.length === 0) return result;
  return { ...result, message: [result.message, ...lacks].join(' '), warnings: [...result.warnings, ...warnings] };
}

function hopeless({ pods }: SchedulingUnit, fleet: ClusterSet, { clusters }: ScheduleResult): string[] {
  const found = clusters.flatMap(({ name, replicas }) => {
    const cluster = fleet.byName.get(name);
    const needs = replicas !== 0 && cluster?.capacity?.nodes && pods?.on(fleet, cluster);
    const lack = needs && cluster.capacity && neverRuns(cluster.capacity, needs);
    return lack ? { name, why: lack.why } : [];
  });
  return [...groupBy(found, ({ why }) => why)].map(([why, all]) => {
    const names = someOf(all.map(({ name }) => name));
    return `its pods will not start on ${names}, ${all.length > 1 ? 'each of ' : ''}which ${why}.`;
  });
}
