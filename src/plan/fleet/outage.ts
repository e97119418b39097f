import type { Cluster } from '../../api/cluster.ts';
import { findCondition } from '../../api/common.ts';

const TOGETHER_MS = 5 * 60_000;

const readyCondition = ({ status }: Cluster) => findCondition(status?.conditions, 'Ready');

export function isReady(cluster: Cluster): boolean {
  return (readyCondition(cluster)?.status ?? 'True') === 'True';
}

/** The clusters that stopped being ready together, if they are more than half: the fault is then likelier ours. */
export function vanishedTogether(clusters: readonly Cluster[]): Set<string> {
  const down = clusters
    .filter((cluster) => !isReady(cluster))
    .map((cluster) => ({
      name: cluster.metadata.name,
      since: Date.parse(readyCondition(cluster)?.lastTransitionTime ?? ''),
    }));
  const suspects = new Set<string>();
  if (down.length * 2 <= clusters.length) return suspects;
  for (const start of new Set(down.map(({ since }) => since))) {
    // One with no time may have gone at any moment.
    const group = down.filter(({ since }) => Number.isNaN(since) || (since >= start && since - start <= TOGETHER_MS));
    if (group.length * 2 > clusters.length) for (const { name } of group) suspects.add(name);
  }
  return suspects;
}
