import { canonicalJson, compareText, sameJson } from '../api/object.ts';
import { obtain, sortedSet } from '../lib/collections.ts';
import type { Placements, PlannedCluster } from '../plan/types.ts';
import { ingressSummary } from './fleet.ts';

/** A list that differs on a cluster, a MultiClusterService or a MultiClusterIngress. */
export interface FleetChange {
  readonly kind: 'Cluster' | 'MultiClusterService' | 'MultiClusterIngress';
  readonly namespace?: string;
  readonly name: string;
  /** `added` and `removed` stand for the whole object. */
  readonly field: string;
  readonly before: readonly string[];
  readonly after: readonly string[];
}

type FleetObject = Pick<FleetChange, 'kind' | 'namespace' | 'name'>;
type Facts = Record<string, readonly string[]>;

function clusterFacts({ cluster: { metadata, spec }, remedyActions }: PlannedCluster): Facts {
  const one = (value: string | undefined) => (value ? [value] : []);
  return {
    provider: one(spec?.provider),
    region: one(spec?.region),
    zones: spec?.zones ?? one(spec?.zone),
    labels: Object.entries(metadata.labels ?? {})
      .map(([key, value]) => `${key}=${value}`)
      .sort(),
    taints: (spec?.taints ?? []).map(({ key, effect }) => `${key}:${effect}`).sort(),
    'remedy actions': remedyActions,
    apiEndpoint: one(spec?.apiEndpoint),
    proxyURL: one(spec?.proxyURL),
    secretRef: one(spec?.secretRef && `${spec.secretRef.namespace}/${spec.secretRef.name}`),
    insecureSkipTLSVerification: spec?.insecureSkipTLSVerification ? ['true'] : [],
  };
}

function factsOf(plan: Placements): Map<string, { subject: FleetObject; facts: Facts }> {
  const entry = (subject: FleetObject, facts: Facts) => [canonicalJson(subject), { subject, facts }] as const;
  const entries = [
    ...plan.clusters
      .filter((cluster) => !cluster.removed)
      .map((cluster) => entry({ kind: 'Cluster', name: cluster.name }, clusterFacts(cluster))),
    ...plan.services.map(({ namespace, name, providers, consumers, blocked }) =>
      entry({ kind: 'MultiClusterService', namespace, name }, { providers, consumers, 'traffic blocked': blocked }),
    ),
    ...plan.ingresses.map(ingressSummary).map(({ namespace, name, hosts, serviceLocations, trafficBlockClusters }) =>
      entry(
        { kind: 'MultiClusterIngress', namespace, name },
        {
          hosts,
          ...Object.fromEntries(serviceLocations.map(({ name, clusters }) => [`backend ${name}`, clusters])),
          'traffic blocked': trafficBlockClusters,
        },
      ),
    ),
  ];
  // Sources may each have one of a name, on their own clusters.
  const all = new Map<string, { subject: FleetObject; facts: Facts }>();
  for (const [id, { subject, facts }] of entries) {
    const known: Facts = obtain(all, id, () => ({ subject, facts: {} })).facts;
    for (const [field, values] of Object.entries(facts))
      known[field] = known[field] ? sortedSet([...known[field], ...values]) : values;
  }
  return all;
}

export function fleetChanges(base: Placements, merged: Placements, clean: (text: string) => string): FleetChange[] {
  const [before, after] = [factsOf(base), factsOf(merged)];
  return [...new Map([...before, ...after])]
    .sort(([a], [b]) => compareText(a, b))
    .flatMap(([key, { subject }]): FleetChange[] => {
      const [from, to] = [before.get(key)?.facts, after.get(key)?.facts];
      if (!to) return [{ ...subject, field: 'removed', before: [], after: [] }];
      const fields = Object.keys({ ...from, ...to })
        .map((field) => ({ ...subject, field, before: from?.[field] ?? [], after: to[field] ?? [] }))
        .filter((change) => !sameJson(change.before, change.after))
        .map((change) => ({ ...change, before: change.before.map(clean), after: change.after.map(clean) }));
      return from ? fields : [{ ...subject, field: 'added', before: [], after: [] }, ...fields];
    });
}
