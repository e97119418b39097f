import type { Cluster } from '../api/cluster.ts';
import { sortedSet } from '../lib/collections.ts';
import type { Placements } from '../plan/types.ts';
import { noSuch } from './words.ts';

export const OUTAGE_FIELDS = ['cluster', 'zone', 'region', 'provider'] as const;
export type OutageField = (typeof OUTAGE_FIELDS)[number];

export interface Loss {
  readonly field: OutageField;
  readonly value: string;
}

function valuesOf({ metadata, spec }: Cluster, field: OutageField): string[] {
  if (field === 'cluster') return [metadata.name];
  const value = spec?.[field];
  return field === 'zone' && spec?.zones?.length ? spec.zones : value ? [value] : [];
}

/** Every value that some cluster has for a field. */
export function lossesBy(baseline: Placements, field: OutageField): Loss[] {
  const values = sortedSet(baseline.clusters.flatMap(({ cluster }) => valuesOf(cluster, field)));
  if (!values.length) throw new Error(field === 'cluster' ? 'There are no clusters.' : `No cluster has a ${field}.`);
  return values.map((value) => ({ field, value }));
}

export function lostClusters(baseline: Placements, lose: readonly Loss[]): Set<string> {
  for (const { field, value } of lose) {
    const known = lossesBy(baseline, field).map((loss) => loss.value);
    if (!known.includes(value)) throw new Error(noSuch(field, value, known));
  }
  const isLost = (cluster: Cluster) => lose.some(({ field, value }) => valuesOf(cluster, field).includes(value));
  return new Set(baseline.clusters.filter(({ cluster }) => isLost(cluster)).map(({ name }) => name));
}
