import type { Cluster, ClusterSpec } from '../api/cluster.ts';
import type { ClusterAffinity } from '../api/common.ts';
import { KINDS } from '../api/kinds.ts';
import { factsOf, type Labels, matchesCluster } from '../api/selectors.ts';
import { defined, sortedSet } from '../lib/collections.ts';
import { nameFrom } from './proposal.ts';

/** The label by which a source is aimed at an environment, so that more clusters can join it. */
export const ENVIRONMENT_LABEL = 'env';
/** Karmada's limit. */
const LONGEST_NAME = 48;

export interface KnownCluster {
  readonly name: string;
  /** What a kubeconfig or Argo CD calls it, which need not be a valid name. */
  readonly alias: string;
  readonly from: 'repository' | 'kubeconfig' | 'manifests';
  labels: Labels;
  /** From Argo CD's Secret for it, for templates. This is never written: an annotation may copy the whole Secret. */
  argo?: { readonly name: string; readonly server: string; readonly annotations: Labels };
  readonly spec: ClusterSpec;
}

/** An address without a user, a password or a query. Undefined if it is no HTTP address. */
export function endpointOf(server: string): string | undefined {
  const url = /^https?:\/\//.test(server) && URL.canParse(server) ? new URL(server) : undefined;
  return url && url.origin + url.pathname.replace(/\/+$/, '');
}

export function toCluster({ name, labels, spec }: KnownCluster): Cluster {
  const metadata = Object.keys(labels).length > 0 ? { name, labels: { ...labels } } : { name };
  return {
    apiVersion: KINDS.Cluster.apiVersion,
    kind: 'Cluster',
    metadata,
    spec: defined({ syncMode: 'Push', ...spec }),
  };
}

/** The Clusters that the repository has, and those that it will get. */
export class ClusterList {
  readonly all: KnownCluster[] = [];

  named(alias: string): KnownCluster | undefined {
    return this.all.find((one) => one.alias === alias) ?? this.all.find(({ name }) => name === alias);
  }

  at(server: string): KnownCluster | undefined {
    const endpoint = endpointOf(server);
    return this.all.find(({ spec }) => endpoint && endpointOf(spec.apiEndpoint ?? '') === endpoint);
  }

  /** Under a valid name that no other has. */
  add(alias: string, from: KnownCluster['from'], spec: ClusterSpec = {}, wishes = [alias]): KnownCluster {
    const names = from === 'repository' ? [alias] : wishes.map((wish) => nameFrom(wish, LONGEST_NAME));
    const isFree = (name: string) => !this.all.some((one) => one.name === name);
    let name = names.find(isFree);
    for (let number = 2; !name; number++) name = [nameFrom(`${names[0]}-${number}`, LONGEST_NAME)].find(isFree);
    const cluster = { name, alias, from, labels: {}, spec };
    this.all.push(cluster);
    return cluster;
  }

  matching(affinity: ClusterAffinity): KnownCluster[] {
    return this.all.filter((cluster) => matchesCluster(affinity, factsOf(toCluster(cluster))));
  }

  /** The names of the clusters of an environment. One is made for it if none has its name or its label. */
  ofEnvironment(wanted: string): string[] {
    const environment = nameFrom(wanted, LONGEST_NAME);
    const isLabelled = ({ labels }: KnownCluster) => labels[ENVIRONMENT_LABEL] === environment;
    const namesake =
      this.named(environment) ?? (this.all.some(isLabelled) ? undefined : this.add(environment, 'manifests'));
    if (namesake && namesake.from !== 'repository')
      namesake.labels = { [ENVIRONMENT_LABEL]: environment, ...namesake.labels };
    return this.all.filter((one) => one === namesake || isLabelled(one)).map(({ name }) => name);
  }

  /** By their environments, if that selects just these. */
  affinityFor(names: readonly string[]): ClusterAffinity {
    const values = sortedSet(names.map((name) => this.named(name)?.labels[ENVIRONMENT_LABEL] ?? ''));
    const labelSelector =
      values.length === 1
        ? { matchLabels: { [ENVIRONMENT_LABEL]: values.join() } }
        : { matchExpressions: [{ key: ENVIRONMENT_LABEL, operator: 'In' as const, values }] };
    const isExact = !values.includes('') && this.matching({ labelSelector }).length === names.length;
    return isExact ? { labelSelector } : { clusterNames: [...names] };
  }
}
