import { TRAFFIC_CONTROL } from '../api/cluster.ts';
import type { Problem } from '../api/problem.ts';
import { type Block, code, joined, list, note, section, state, type Text, type Tone, table } from './document.ts';
import type { ClusterSummary, IngressSummary, ServiceSummary } from './status-format.ts';
import { namesText, number, percent, problemText, some } from './words.ts';

export const ESTIMATE_NOTE = note(
  'An estimate is for a policy that another scheduler places, which may choose otherwise.',
);

export function problemsSection(severity: Problem['severity'], problems: readonly Problem[], most?: number): Block[] {
  const matching = problems.filter((problem) => problem.severity === severity);
  return section(severity === 'error' ? 'Errors' : 'Warnings', list(severity, matching, problemText, most));
}

/** A cluster's most pressing state, or nothing when it has never been probed and nothing is amiss. */
export function clusterState(cluster: ClusterSummary): { tone: Tone; label: string } | undefined {
  if (cluster.ready === false) return { tone: 'bad', label: 'Not ready' };
  if (cluster.removed) return { tone: 'warn', label: 'Leaving' };
  return cluster.ready ? { tone: 'good', label: 'Ready' } : undefined;
}

const optionalCode = (text: string | undefined): Text => (text ? code(text) : '');

export function clustersSection(clusters: readonly ClusterSummary[], most?: number): Block[] {
  const stateText = (cluster: ClusterSummary): Text => {
    const found = clusterState(cluster);
    return found ? state(found.tone, found.label) : '';
  };
  const notes = ({ notReadyReason, remedyActions, taints }: ClusterSummary): Text =>
    joined([
      ...(notReadyReason ? [notReadyReason] : []),
      ...remedyActions.map((action) => (action === TRAFFIC_CONTROL ? state('warn', 'Traffic blocked') : code(action))),
      ...taints.map(code),
    ]);
  const columns = {
    Cluster: (cluster: ClusterSummary) => code(cluster.name),
    State: stateText,
    Provider: (cluster: ClusterSummary) => optionalCode(cluster.provider),
    Region: (cluster: ClusterSummary) => optionalCode(cluster.region),
    Version: (cluster: ClusterSummary) => optionalCode(cluster.version),
    Objects: (cluster: ClusterSummary) => number(cluster.objects),
    Replicas: (cluster: ClusterSummary) => number(cluster.replicas),
    Load: (cluster: ClusterSummary) => percent(cluster.load),
    Notes: notes,
  };
  return section('Clusters', table('cluster', clusters, columns, most));
}

function blockedText(blocked: readonly string[], locations: readonly string[]): Text {
  if (!blocked.length) return '';
  const everywhere = locations.every((name) => blocked.includes(name));
  return [namesText(blocked), everywhere ? ' (every location, so all keep serving)' : ''];
}

export function trafficSections(
  { services, ingresses }: { services: readonly ServiceSummary[]; ingresses: readonly IngressSummary[] },
  most?: number,
): Block[] {
  const serviceTable = table(
    'service',
    services,
    {
      Service: ({ namespace, name }) => code(`${namespace}/${name}`),
      Providers: ({ providers }) => namesText(providers),
      Consumers: ({ consumers }) => namesText(consumers),
      'Traffic blocked': ({ blocked, providers }) => blockedText(blocked, providers),
    },
    most,
  );
  const ingressTable = table(
    'ingress',
    ingresses,
    {
      Ingress: ({ namespace, name }) => code(`${namespace}/${name}`),
      Hosts: ({ hosts }) => namesText(hosts),
      Backends: ({ serviceLocations }) =>
        some(serviceLocations, ({ name, clusters }) => [
          code(name),
          ' on ',
          clusters.length ? namesText(clusters) : 'no cluster',
        ]),
      'Traffic blocked': ({ trafficBlockClusters, serviceLocations }) =>
        blockedText(
          trafficBlockClusters,
          serviceLocations.flatMap(({ clusters }) => clusters),
        ),
    },
    most,
  );
  return [...section('Services', serviceTable), ...section('Ingress', ingressTable)];
}
