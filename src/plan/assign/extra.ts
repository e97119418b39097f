import { isRecord, valueAt } from '../../api/object.ts';
import { labelOf } from '../../api/selectors.ts';
import { descending, groupBy, sumOf } from '../../lib/collections.ts';
import { tieOf } from '../hash.ts';
import type { AssignInput, NoFit, OfferedCluster, Shares } from '../plugin.ts';
import { plural } from '../words.ts';
import { byCluster, byMerit, capacityOf, ceilingOf, fillInOrder, floorsOf, levelsOf } from './shares.ts';
import { webster } from './webster.ts';

const COST_LABEL = 'berth.dev/cost';

const LEVELS: readonly ((cluster: OfferedCluster) => string | undefined)[] = [
  ({ region }) => region,
  ({ zones }) => zones.toSorted().join(),
  ({ name }) => name,
];

/** Levels replicas over regions, then over the zones of each region, then over the clusters of each zone. */
export function even(input: AssignInput): Shares {
  const floorOf = floorsOf(input);
  const shares = new Map<string, number>();
  const deal = (clusters: readonly OfferedCluster[], total: number, depth: number): void => {
    const level = LEVELS[depth];
    if (!level) for (const { name } of clusters) shares.set(name, total);
    if (!level || total === 0) return;
    const groups = [...groupBy(clusters, level).values()];
    const seats = groups.map((members) => ({
      weight: 1,
      least: sumOf(members, floorOf),
      most: sumOf(members, capacityOf),
      current: sumOf(members, ({ current }) => current),
      score: Math.max(...members.map(({ score }) => score)),
      // Hashed anew at each level, or a group's first cluster would win the ties inside it too.
      tie: tieOf(members[0]?.tie ?? 0, depth),
    }));
    for (const [index, share] of webster(total, seats).entries()) deal(groups[index] ?? [], share, depth + 1);
  };
  deal(input.clusters, input.replicas, 0);
  return shares;
}

export function gang({ replicas, clusters, noFit }: AssignInput): Shares | NoFit {
  const [home] = clusters
    .filter((cluster) => capacityOf(cluster) >= replicas)
    .sort((a, b) => b.minimum - a.minimum || b.current - a.current || byMerit(a, b));
  return home ? new Map([[home.name, replicas]]) : noFit(`No one cluster has room for ${plural(replicas, 'replica')}.`);
}

/** A cluster with no readable cost is the dearest. */
export function costOf({ labels }: OfferedCluster, options: unknown): number {
  const label = valueAt(options, ['label']) ?? COST_LABEL;
  if (typeof label !== 'string' || !isRecord(options) || Object.keys(options).some((key) => key !== 'label')) {
    throw new Error('its one option is the name of a label, as in {"label": "example.com/cost"}');
  }
  const cost = Number(labelOf(labels, label) || Number.NaN);
  return Number.isFinite(cost) ? cost : Infinity;
}

/** Grows on the cheapest clusters with room, and shrinks on the dearest. */
export function cheapest(input: AssignInput): Shares {
  const ranked = input.clusters
    .map((cluster) => ({ cluster, cost: costOf(cluster, input.options) }))
    .sort((a, b) => descending(b.cost, a.cost) || byMerit(a.cluster, b.cluster))
    .map(({ cluster }) => cluster);
  return byCluster(ranked, fillInOrder(input.replicas, ranked.map(levelsOf(input))));
}

export function fixed({ replicas, clusters, options, noFit }: AssignInput): Shares | NoFit {
  const stated = isRecord(options) ? Object.entries(options) : [];
  if (stated.length === 0 || !stated.every(([, count]) => Number.isInteger(count) && (count as number) >= 0)) {
    throw new Error('its options have to give a whole number for each cluster, as in {"ash": 2, "birch": 1}');
  }
  const counts = (stated as [string, number][]).filter(([, count]) => count > 0);
  const total = sumOf(counts, ([, count]) => count);
  if (total !== replicas) throw new Error(`its counts add up to ${total}, but the workload has ${replicas}`);
  const ceilings = new Map(clusters.map((cluster) => [cluster.name, ceilingOf(cluster)]));
  const [name, count] = counts.find(([name, count]) => (ceilings.get(name) ?? 0) < count) ?? [];
  return count ? noFit(`${name} cannot take its fixed count of ${count}.`) : new Map(counts);
}
