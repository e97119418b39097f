import { CEILING_ANNOTATION } from '../api/ceiling.ts';
import { findCondition } from '../api/common.ts';
import { compareText } from '../api/object.ts';
import { taintText } from '../plan/schedule/tolerations.ts';
import { deliveredOf } from '../plan/targets.ts';
import type { Placements, PlannedCluster, PlannedIngress, PlannedService } from '../plan/types.ts';
import type { ClusterSummary, FleetSummary, IngressSummary, ServiceSummary } from './status-format.ts';

/** The plan's clusters, services and ingresses as plain data, with nothing of how a cluster is reached. */
export function fleetOf(plan: Placements, placements = plan.bindings.map(deliveredOf)): FleetSummary {
  const totals = new Map(plan.clusters.map(({ name }) => [name, { objects: 0, replicas: 0 }]));
  for (const targets of placements) {
    for (const { name, replicas = 0 } of targets) {
      const total = totals.get(name);
      if (!total) continue;
      total.objects += 1;
      total.replicas += replicas;
    }
  }
  return {
    clusters: plan.clusters.map((cluster) => clusterSummary(cluster, totals.get(cluster.name))),
    services: plan.services.map(serviceSummary).sort(byNameThenNamespace),
    ingresses: plan.ingresses.map(ingressSummary).sort(byNameThenNamespace),
    ...(plan.quotas && { quotas: [...plan.quotas] }),
  };
}

type NameAndNamespace = { readonly namespace?: string; readonly name: string };

export function byNameThenNamespace(a: NameAndNamespace, b: NameAndNamespace): number {
  return compareText(a.name, b.name) || compareText(a.namespace ?? '', b.namespace ?? '');
}

function clusterSummary(planned: PlannedCluster, totals = { objects: 0, replicas: 0 }): ClusterSummary {
  const { spec, status } = planned.cluster;
  const probe = findCondition(status?.conditions, 'Ready');
  return {
    name: planned.name,
    provider: spec?.provider,
    region: spec?.region,
    zones: spec?.zones ?? (spec?.zone ? [spec.zone] : []),
    version: status?.kubernetesVersion,
    ready: probe ? planned.ready : undefined,
    notReadyReason: planned.ready ? undefined : probe?.reason,
    removed: planned.removed,
    taints: (spec?.taints ?? []).map(taintText),
    remedyActions: [...planned.remedyActions],
    load:
      planned.load === undefined || !Number.isFinite(planned.load) ? undefined : Math.round(planned.load * 100) / 100,
    ...(status?.nodeShapes && { nodes: status.nodeSummary?.totalNum }),
    ...(planned.cluster.metadata.annotations?.[CEILING_ANNOTATION] && { scales: true }),
    ...totals,
  };
}

function serviceSummary({
  namespace,
  name,
  sourceName: source,
  providers,
  consumers,
  blocked,
}: PlannedService): ServiceSummary {
  return { namespace, name, source, providers: [...providers], consumers: [...consumers], blocked: [...blocked] };
}

export function ingressSummary(ingress: PlannedIngress): IngressSummary {
  return {
    namespace: ingress.namespace,
    name: ingress.name,
    source: ingress.sourceName,
    hosts: [...new Set(ingress.object.spec.rules?.flatMap(({ host }) => host ?? []))],
    serviceLocations: [...ingress.serviceLocations],
    trafficBlockClusters: [...ingress.trafficBlockClusters],
  };
}
