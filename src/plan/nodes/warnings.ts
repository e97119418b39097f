import { describe } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { PlanningCycle } from '../cycle.ts';
import { FitError } from '../fit-error.ts';
import type { Ledger } from '../fleet/ledger.ts';
import { strategyOf } from '../schedule/schedule.ts';
import type { SchedulingUnit } from '../schedule/unit.ts';
import { someOf } from '../words.ts';
import { neverRuns } from './growth.ts';

/** Replicas that were placed with no regard to the nodes that they need. */
export function* withoutNodes({ context, binder, snapshot }: PlanningCycle, ledger: Ledger): Generator<Problem> {
  const { fleet, plugins } = context;
  const heedsRoom = (unit: SchedulingUnit) => {
    const strategy = strategyOf(unit, plugins);
    return strategy instanceof FitError || strategy.withinRoom === true;
  };
  for (const cluster of fleet.hasNodes ? fleet.clusters : []) {
    const short = Object.entries(ledger.unseated(cluster.index) ?? {}).flatMap(([id, replicas]) => {
      const unit = binder.entries.get(id)?.inputs.placed?.unit;
      const needs = unit && !heedsRoom(unit) && unit.pods?.on(fleet, cluster);
      // One that can never run there has a warning of its own, as has a cluster that is over in total.
      if (!needs || !cluster.capacity || neverRuns(cluster.capacity, needs)) return [];
      return `${replicas} of ${describe(unit.item.resource)}`;
    });
    if (short.length === 0 || ledger.overdrawn(cluster).length > 0) continue;
    const message = `Cluster ${cluster.name}: no node or quota has room for some of the replicas that are added there (${someOf(short.sort(), 3)}). Duplicated and static weights do not look at room.`;
    yield { severity: 'warning', message };
  }
  if (snapshot.schedulerName === undefined) return;
  const choosy = [...binder.entries.values()].flatMap(({ inputs: { placed, earlier, item } }) =>
    placed && earlier?.replicaRequirements?.nodeClaim && heedsRoom(placed.unit) ? describe(item.resource) : [],
  );
  if (choosy.length === 0) return;
  const message = `Under Karmada, Berth sees no nodes. Room is a sum, and ignores nodeSelector, node affinity and tolerations (${someOf(choosy.sort(), 3)}).`;
  yield { severity: 'warning', message };
}
