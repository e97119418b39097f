import type { Binding, Target } from '../api/binding.ts';
import { TRAFFIC_CONTROL } from '../api/cluster.ts';
import type { MultiClusterIngress, MultiClusterService } from '../api/networking.ts';
import { keyOf, type ObjectMeta } from '../api/object.ts';
import type { Sourced } from '../api/repository.ts';
import { defined, findNamed, remembered, sortedSet } from '../lib/collections.ts';
import { makeRules, policyRef, type Rules } from './rules.ts';
import { namesOf } from './targets.ts';
import type { PlannedCluster, PlannedIngress, PlannedService } from './types.ts';

export function serviceKey({ namespace, name }: Pick<ObjectMeta, 'namespace' | 'name'>): string {
  return keyOf({ apiVersion: 'v1', kind: 'Service', namespace, name });
}

/** An empty list means every cluster. */
function sidesOf({ spec }: MultiClusterService): { providers: string[]; consumers: string[] } {
  const side = (clusters: { name: string }[] = [], older: string[] = []) =>
    clusters.length ? namesOf(clusters) : older;
  return {
    providers: side(spec.providerClusters, spec.serviceProvisionClusters),
    consumers: side(spec.consumerClusters, spec.serviceConsumptionClusters),
  };
}

/** Taints do not apply: pods that tolerate one, or that have yet to be drained, still need the Service. */
export function serviceRules({ object }: Sourced<MultiClusterService>, policy: Rules | undefined): Rules {
  const { providers, consumers } = sidesOf(object);
  const everywhere = providers.length === 0 || consumers.length === 0;
  const placement = defined({
    clusterAffinity: everywhere ? undefined : { clusterNames: sortedSet([...providers, ...consumers]) },
    clusterTolerations: [{ operator: 'Exists' as const }],
  });
  return makeRules(policyRef(object.kind, object.metadata), placement, { ...policy?.settings, failover: undefined });
}

const isBlocked = ({ remedyActions }: PlannedCluster) => remedyActions.includes(TRAFFIC_CONTROL);

/** Where the object of a key goes, if that is known. */
type Locator = (key: string) => readonly Target[] | undefined;

/** `clusters` are those of its source. */
export function planService(
  { object, sourceName }: Sourced<MultiClusterService>,
  clusters: readonly PlannedCluster[],
  locate: Locator,
): PlannedService {
  const placed = locate(serviceKey(object.metadata));
  const located = placed && new Set(namesOf(placed));
  const usable = clusters.filter(({ name, removed }) => !removed && (located?.has(name) ?? true));
  const among = (names: string[]) => (names.length > 0 ? usable.filter(({ name }) => names.includes(name)) : usable);
  const { providers, consumers } = sidesOf(object);
  return {
    namespace: object.metadata.namespace ?? '',
    name: object.metadata.name,
    ...(sourceName && { sourceName }),
    object,
    providers: namesOf(among(providers)),
    consumers: namesOf(among(consumers)),
    blocked: namesOf(among(providers).filter(isBlocked)),
  };
}

export function backendsOf({ spec }: MultiClusterIngress): string[] {
  const paths = (spec.rules ?? []).flatMap(({ http }) => http?.paths ?? []);
  const backends = [spec.defaultBackend, ...paths.map(({ backend }) => backend)];
  return sortedSet(backends.flatMap((backend) => backend?.service?.name ?? []));
}

export function planIngress(
  { object, sourceName }: Sourced<MultiClusterIngress>,
  clusters: readonly PlannedCluster[],
  locate: Locator,
): PlannedIngress {
  const { namespace = '', name } = object.metadata;
  const serviceLocations = backendsOf(object).map((service) => ({
    name: service,
    clusters: sortedSet(namesOf(locate(serviceKey({ namespace, name: service })) ?? [])).filter(
      (cluster) => !sourceName || findNamed(clusters, cluster),
    ),
  }));
  const located = new Set(serviceLocations.flatMap((location) => location.clusters));
  const trafficBlockClusters = namesOf(clusters.filter((cluster) => located.has(cluster.name) && isBlocked(cluster)));
  return { namespace, name, ...(sourceName && { sourceName }), object, serviceLocations, trafficBlockClusters };
}

/** The Ingress that members get for a MultiClusterIngress. */
export const memberIngress = remembered((source: Sourced<MultiClusterIngress>): Sourced => {
  const { metadata, spec } = source.object;
  const { name, namespace, labels, annotations } = metadata;
  const object = {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    metadata: defined({ name, namespace, labels, annotations }),
    spec,
  };
  return { ...source, object };
});

/** Everywhere that Karmada sends a binding's object. */
export function boundClusters({ spec }: Binding): Target[] {
  return [...(spec.clusters ?? []), ...(spec.requiredBy ?? []).flatMap(({ clusters = [] }) => clusters)];
}
