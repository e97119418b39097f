import type { Target } from '../../api/binding.ts';
import { findNamed, NONE, sumOf } from '../../lib/collections.ts';
import type { ClusterSet } from '../fleet/cluster-info.ts';
import type { Placed } from '../schedule/allocate.ts';
import { account } from '../schedule/result.ts';
import { within } from '../sources/bounds.ts';
import type { Gauge } from './gauge.ts';
import { podsOf } from './usage.ts';

/** Halvings that tell apart any two shares of a million replicas. */
const PRECISION = 44;

/**
 * The placement that its policy asks for, with no more replicas than it had. Each cluster keeps what it has of its
 * share, and those that the others give up go to the clusters that lack most of theirs.
 */
export function withoutGrowth({ placed, running, replicas }: Gauge): readonly Target[] | undefined {
  const { clusters, memory } = placed.result;
  // A Job's completions are dealt out by its shares.
  if (memory.job) return undefined;
  const sharesAt = (part: number) =>
    clusters.map((target) => {
      const earlier = findNamed(running, target.name);
      const had = earlier ? (earlier.replicas ?? (target.replicas === undefined ? 1 : 0)) : 0;
      return Math.max(Math.min(had, podsOf(target)), Math.floor(part * podsOf(target)));
    });
  let [low, high] = [0, 1];
  for (let step = 0; step < PRECISION; step++) {
    const middle = (low + high) / 2;
    if (sumOf(sharesAt(middle), Number) <= replicas) low = middle;
    else high = middle;
  }
  const [least, most] = [sharesAt(low), sharesAt(high)];
  let left = replicas - sumOf(least, Number);
  return clusters.flatMap(({ name, replicas: wanted }, index) => {
    const more = Math.max(0, Math.min(left, (most[index] as number) - (least[index] as number)));
    const share = (least[index] as number) + more;
    left -= more;
    if (share === 0 && !findNamed(running, name)) return [];
    return wanted === undefined ? { name } : { name, replicas: share };
  });
}

/** Where it is, as far as its source still may be there. */
export function unmoved({ placed: { unit }, running }: Gauge): readonly Target[] {
  const isPod = unit.item.replicas === undefined && !unit.item.replicasPath;
  return within(unit.rules.bound, running).map(({ name, replicas = 0 }) => (isPod ? { name } : { name, replicas }));
}

/** A result with other clusters than were asked for. `follows` says that they are a part of those. */
export function heldAt(
  { unit, limits, result }: Placed,
  clusters: readonly Target[],
  follows: boolean,
  message: string,
  fleet: ClusterSet,
): Placed {
  const { growth, reserved } = account(unit, clusters, fleet);
  const memory = { ...(follows && clusters.length > 0 ? result.memory : unit.memory), reserved };
  const departures = result.departures.filter(({ cluster }) => !findNamed(clusters, cluster));
  const warnings = follows ? result.warnings : NONE;
  return {
    unit,
    limits,
    result: { ...result, reason: 'QuotaExceeded', message, clusters, departures, memory, warnings, growth },
  };
}
