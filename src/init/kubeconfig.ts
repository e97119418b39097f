import pLimit from 'p-limit';
import type { ClusterSpec } from '../api/cluster.ts';
import { textAt } from '../api/fault.ts';
import { Client } from '../kube/client.ts';
import { KubeconfigFile } from '../kube/credentials.ts';
import { failureText } from '../kube/failure.ts';
import { NODES } from '../kube/paths.ts';
import { groupBy, sortedSet } from '../lib/collections.ts';
import { Redactor } from '../lib/redact.ts';
import { endpointOf } from './clusters.ts';
import type { Inventory } from './inventory.ts';

const CONTEXTS_AT_ONCE = 8;
/** What a node's providerID starts with, where people say otherwise. */
const PROVIDERS = new Map([['gce', 'gcp']]);
/** An EKS ARN, a GKE context and kubeadm's `user@cluster` all end in the cluster's own name. */
const OWN_NAME = /^(?:arn:.*\/|gke_[^_]+_[^_]+_|[^@]+@)([^.]+)/;

/** Adds a Cluster for each context. One that cannot be reached is added without what its nodes would say. */
export async function addContexts({ clusters, toCheck }: Inventory, file: string): Promise<void> {
  const kubeconfig = new KubeconfigFile(file);
  const contexts = await kubeconfig.contexts();
  if (contexts.length === 0) throw new Error(`The kubeconfig ${file} has no contexts.`);
  // Names that are valid as they are go first, so that no other context takes them.
  const fresh = contexts
    .filter(({ name, server }) => !clusters.named(name) && !clusters.at(server))
    .sort((a, b) => Number(/[^a-z0-9-]/.test(a.name)) - Number(/[^a-z0-9-]/.test(b.name)));
  const limit = pLimit(CONTEXTS_AT_ONCE);
  await limit.map(fresh, async ({ name, server }) => {
    const wishes = [OWN_NAME.exec(name)?.[1] ?? name, name];
    const cluster = clusters.add(name, 'kubeconfig', { apiEndpoint: endpointOf(server) }, wishes);
    if (cluster.name !== name) {
      const advice =
        "Berth reaches a cluster by the context of the Cluster's name. Rename these in the file for --members.";
      toCheck.add(advice, `${name} to ${cluster.name}`);
    }
    const redactor = new Redactor();
    const client = new Client(kubeconfig.credentials(name), { onToken: (token) => redactor.learn(token) });
    try {
      const nodes: unknown[] = [];
      for await (const { items } of client.pages(NODES)) nodes.push(...items.map(placeOf));
      Object.assign(cluster.spec, whereabouts(nodes));
    } catch (error) {
      const sentence = 'The nodes of these contexts could not be listed, so they have no provider, region or zones.';
      toCheck.add(sentence, `${name} (${failureText(error, redactor)})`);
    } finally {
      client.close();
    }
  });
  for (const [endpoint, same] of groupBy(clusters.all, ({ spec }) => spec.apiEndpoint)) {
    if (endpoint && same.length > 1) {
      toCheck.add('These Clusters have one address. Keep one of them.', same.map(({ name }) => name).join(' and '));
    }
  }
  const had = contexts.filter((context) => !fresh.includes(context)).map(({ name }) => name);
  if (had.length > 0) toCheck.add('These contexts have a Cluster already, which stays as it is.', ...had);
}

function placeOf(node: unknown) {
  const label = (name: string) =>
    textAt(node, 'metadata', 'labels', `topology.kubernetes.io/${name}`) ||
    textAt(node, 'metadata', 'labels', `failure-domain.beta.kubernetes.io/${name}`);
  const [, scheme = ''] = /^([\w.-]+):\/\//.exec(textAt(node, 'spec', 'providerID')) ?? [];
  return { provider: PROVIDERS.get(scheme) ?? scheme, region: label('region'), zone: label('zone') };
}

/** A Cluster has one provider and one region, so those of most nodes. */
function whereabouts(places: readonly unknown[]): ClusterSpec {
  const valuesOf = (field: string) => places.map((place) => textAt(place, field)).filter(Boolean);
  const commonest = (field: string) =>
    [...groupBy(valuesOf(field).sort(), (value) => value).values()].sort((a, b) => b.length - a.length)[0]?.[0];
  const zones = sortedSet(valuesOf('zone'));
  return { provider: commonest('provider'), region: commonest('region'), zones: zones.length > 0 ? zones : undefined };
}
