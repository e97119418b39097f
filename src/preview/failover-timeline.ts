import type { Cluster } from '../api/cluster.ts';
import { mergeConditions } from '../api/common.ts';
import { timestamp } from '../api/object.ts';
import type { Live } from '../api/repository.ts';
import { DecisionCache } from '../decide/decide.ts';
import { bindingsBySource, idOfPart } from '../plan/sources/parts.ts';
import type { Placements, PlannedBinding, Snapshot } from '../plan/types.ts';
import { decideOn, settled } from './settled.ts';

/** Timers are followed one after another; a fleet has few distinct ones. */
const MOST_TIMERS = 50;

/** Plays an outage as the daemon would see it, and gives the seconds after which each object leaves by itself. */
export function failoverTimeline(
  running: Snapshot,
  baseline: Placements,
  affected: readonly PlannedBinding[],
  lost: ReadonlySet<string>,
): { delays: Map<string, number>; notices: string[] } {
  const cache = new DecisionCache(running.plugins);
  const waiting = new Set(affected.map(idOfPart));
  const delays = new Map<string, number>();
  const known = new Set(baseline.problems.map(({ message }) => message));
  const notices = new Set<string>();
  const clusters = running.live.clusters.map((cluster) =>
    lost.has(cluster.metadata.name) ? unreachable(cluster, running.now) : cluster,
  );
  let live: Live = { ...running.live, clusters };
  let { now } = running;
  for (let step = 0; step < MOST_TIMERS && waiting.size; step++) {
    const decision = decideOn({ ...running, live, now }, cache);
    const next = decision.plan;
    for (const binding of bindingsBySource(next)) {
      const id = idOfPart(binding);
      if (waiting.has(id) && !binding.clusters.some(({ name }) => lost.has(name))) {
        waiting.delete(id);
        delays.set(id, Math.round((now - running.now) / 1000));
      }
    }
    for (const { file, message } of next.problems) if (!file && !known.has(message)) notices.add(message);
    if (next.replanAt === undefined) break;
    [now, live] = [next.replanAt, settled(decision)];
  }
  return { delays, notices: [...notices] };
}

function unreachable(cluster: Cluster, now: number): Cluster {
  const ready = { type: 'Ready', status: 'False', reason: 'ClusterNotReachable' } as const;
  return {
    ...cluster,
    status: { ...cluster.status, conditions: mergeConditions(cluster.status?.conditions, [ready], timestamp(now)) },
  };
}
