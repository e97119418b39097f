import { entryOf } from '../lib/collections.ts';
import type { Cluster } from './cluster.ts';
import type { ClusterAffinity, LabelSelector } from './common.ts';

export type Labels = Readonly<Record<string, string>>;

/** What selectors see of a cluster. */
export interface ClusterFacts {
  readonly name: string;
  readonly provider?: string;
  readonly region?: string;
  readonly zones: readonly string[];
  readonly labels: Labels;
}

export function factsOf({ metadata: { name, labels }, spec }: Cluster): ClusterFacts {
  const zones = spec?.zones?.length ? spec.zones : [spec?.zone ?? ''];
  return {
    name,
    provider: spec?.provider || undefined,
    region: spec?.region || undefined,
    zones: [...new Set(zones)].filter(Boolean),
    labels: { ...labels },
  };
}

export function labelOf(labels: Labels | undefined, key: string): string | undefined {
  return entryOf(labels, key);
}

export function matchesLabels({ matchLabels, matchExpressions }: LabelSelector, labels: Labels | undefined): boolean {
  for (const key in matchLabels) if (labelOf(labels, key) !== matchLabels[key]) return false;
  for (const { key, operator, values } of matchExpressions ?? []) {
    const value = labelOf(labels, key);
    const found = value !== undefined && (!operator.endsWith('In') || !!values?.includes(value));
    if (found !== (operator === 'In' || operator === 'Exists')) return false;
  }
  return true;
}

/** The first field of an affinity that a cluster fails, if any. */
export function affinityMiss(affinity: ClusterAffinity, cluster: ClusterFacts): keyof ClusterAffinity | undefined {
  if (affinity.clusterNames?.length && !affinity.clusterNames.includes(cluster.name)) return 'clusterNames';
  if (affinity.exclude?.includes(cluster.name)) return 'exclude';
  if (affinity.labelSelector && !matchesLabels(affinity.labelSelector, cluster.labels)) return 'labelSelector';
  for (const { key, operator, values = [] } of affinity.fieldSelector?.matchExpressions ?? []) {
    const found = values.some((value) => (key === 'zone' ? cluster.zones.includes(value) : cluster[key] === value));
    if (found !== (operator === 'In')) return 'fieldSelector';
  }
  return undefined;
}

export function matchesCluster(affinity: ClusterAffinity | undefined, cluster: ClusterFacts): boolean {
  return !affinity || !affinityMiss(affinity, cluster);
}
