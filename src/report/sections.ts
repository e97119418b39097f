import { TRAFFIC_CONTROL } from '../api/cluster.ts';
import type { Problem } from '../api/problem.ts';
import { byCause } from './causes.ts';
import { type Block, type Columns, code, joined, list, note, section, state, type Text, table } from './document.ts';
import type { ClusterSummary, FleetSummary, IngressSummary, ServiceSummary } from './status-format.ts';
import { namesText, number, percent, placeText, some } from './words.ts';

export const ESTIMATE_NOTE = note(
  'An estimate is for a policy that another scheduler places, which may choose otherwise.',
);

export function problemsSection(severity: Problem['severity'], problems: readonly Problem[], most?: number): Block[] {
  const matching = problems.filter((problem) => problem.severity === severity);
  const problemText = ({ alike, ...problem }: ReturnType<typeof byCause>[number]) => [
    placeText(problem),
    problem.file ? ' ' : '',
    problem.file && problem.source ? `(source ${problem.source}) ` : '',
    problem.message,
    alike ? ` (${number(alike)} like this. The JSON output lists them all.)` : '',
  ];
  const shown = severity === 'warning' ? byCause(matching) : matching;
  return section(severity === 'error' ? 'Errors' : 'Warnings', list(severity, shown, problemText, most));
}

/** A cluster's most pressing state, or nothing when it has never been probed and nothing is amiss. */
export function clusterState(cluster: ClusterSummary): Text {
  if (cluster.ready === false) return state('bad', 'Not ready');
  if (cluster.removed) return state('warn', 'Leaving');
  return cluster.ready ? state('good', 'Ready') : '';
}

const optionalCode = (text: string | undefined): Text => (text ? code(text) : '');

const CLUSTER_COLUMNS: Columns<ClusterSummary> = {
  Cluster: ({ name }) => code(name),
  State: clusterState,
  Provider: ({ provider }) => optionalCode(provider),
  Region: ({ region }) => optionalCode(region),
  Version: ({ version }) => optionalCode(version),
  Objects: ({ objects }) => number(objects),
  Replicas: ({ replicas }) => number(replicas),
  Nodes: ({ nodes }) => (nodes === undefined ? '' : number(nodes)),
  Load: ({ load }) => percent(load),
  Notes: ({ notReadyReason, scales, remedyActions, taints }) =>
    joined([
      ...(notReadyReason ? [notReadyReason] : []),
      ...(scales ? ['Scales on demand'] : []),
      ...remedyActions.map((action) => (action === TRAFFIC_CONTROL ? state('warn', 'Traffic blocked') : code(action))),
      ...taints.map(code),
    ]),
};

export function clustersSection(clusters: readonly ClusterSummary[], most?: number): Block[] {
  return section('Clusters', table('cluster', clusters, CLUSTER_COLUMNS, most));
}

function blockedText(blocked: readonly string[], locations: readonly string[]): Text {
  if (!blocked.length) return '';
  const everywhere = locations.every((name) => blocked.includes(name));
  return [namesText(blocked), everywhere ? ' (every location, so all keep serving)' : ''];
}

const SERVICE_COLUMNS: Columns<ServiceSummary> = {
  Service: ({ namespace, name }) => code(`${namespace}/${name}`),
  Source: ({ source = '' }) => source,
  Providers: ({ providers }) => namesText(providers),
  Consumers: ({ consumers }) => namesText(consumers),
  'Traffic blocked': ({ blocked, providers }) => blockedText(blocked, providers),
};

const INGRESS_COLUMNS: Columns<IngressSummary> = {
  Ingress: ({ namespace, name }) => code(`${namespace}/${name}`),
  Source: ({ source = '' }) => source,
  Hosts: ({ hosts }) => namesText(hosts),
  Backends: ({ serviceLocations: backends }) =>
    some(backends, ({ name, clusters }) => [code(name), ' on ', clusters.length ? namesText(clusters) : 'no cluster']),
  'Traffic blocked': ({ trafficBlockClusters, serviceLocations }) =>
    blockedText(
      trafficBlockClusters,
      serviceLocations.flatMap(({ clusters }) => clusters),
    ),
};

export function trafficSections({ services, ingresses }: FleetSummary, most?: number): Block[] {
  return [
    ...section('Services', table('service', services, SERVICE_COLUMNS, most)),
    ...section('Ingress', table('ingress', ingresses, INGRESS_COLUMNS, most)),
  ];
}
