import { textAt } from '../../api/fault.ts';
import type { KubeObject } from '../../api/object.ts';
import { isSecret } from '../../api/roles.ts';
import type { Labels } from '../../api/selectors.ts';
import { without } from '../../api/values.ts';
import { type ClusterList, endpointOf, type KnownCluster } from '../clusters.ts';
import { mapAt } from '../fields.ts';
import { NotCarried } from '../proposal.ts';

export const SECRET_TYPE = 'argocd.argoproj.io/secret-type';
export const IN_CLUSTER = { name: 'in-cluster', server: 'https://kubernetes.default.svc' };

export const isInCluster = (server: string) =>
  /^https:\/\/kubernetes\.default\.svc(\.cluster\.local)?(:443)?\/?$/.test(server);

export const isClusterSecret = (value: unknown) =>
  isSecret(value as KubeObject) && textAt(value, 'metadata', 'labels', SECRET_TYPE) === 'cluster';

/** Takes the name, address and labels of a cluster from Argo CD's Secret for it, and nothing else. */
export function addClusterSecret(clusters: ClusterList, secret: unknown): void {
  const field = (key: string) =>
    textAt(secret, 'stringData', key) || Buffer.from(textAt(secret, 'data', key), 'base64').toString();
  const server = field('server');
  // Such as one that is encrypted.
  if (!endpointOf(server)) return;
  const name = field('name') || new URL(server).hostname;
  const cluster = isInCluster(server)
    ? (clusters.named(IN_CLUSTER.name) ?? clusters.add(IN_CLUSTER.name, 'manifests'))
    : (clusters.at(server) ??
      clusters.named(name) ??
      clusters.add(name, 'manifests', { apiEndpoint: endpointOf(server) }));
  cluster.argo = { name, server, annotations: mapAt(secret, 'metadata', 'annotations') as Labels };
  if (cluster.from === 'repository') return;
  cluster.labels = { ...(without(mapAt(secret, 'metadata', 'labels'), [SECRET_TYPE]) as Labels), ...cluster.labels };
}

/** What Argo CD calls a cluster and how it reaches it. One whose address is not known gets one that is reserved. */
export function addressOf({ name, alias, spec, argo }: KnownCluster, home: string) {
  if (argo) return argo;
  return name === home ? IN_CLUSTER : { name: alias, server: spec.apiEndpoint ?? `https://${name}.invalid` };
}

/** `home` is the cluster that the Application itself is on. */
export function destinationOf(clusters: ClusterList, application: unknown, home: string): KnownCluster {
  const [name, server] = [
    textAt(application, 'spec', 'destination', 'name'),
    textAt(application, 'spec', 'destination', 'server'),
  ];
  if (name === IN_CLUSTER.name || isInCluster(server)) return clusters.named(home) ?? clusters.add(home, 'manifests');
  const known = clusters.all.find((one) =>
    name ? addressOf(one, home).name === name : addressOf(one, home).server === server,
  );
  if (known) return known;
  if (name) return clusters.named(name) ?? clusters.add(name, 'manifests');
  const apiEndpoint = endpointOf(server);
  if (!apiEndpoint) throw new NotCarried('Its destination has no name, and no server that is a URL.');
  return clusters.at(server) ?? clusters.add(new URL(server).host, 'manifests', { apiEndpoint });
}
