import { type Cluster, TRAFFIC_CONTROL } from '../../api/cluster.ts';
import { findCondition } from '../../api/common.ts';
import { KINDS } from '../../api/kinds.ts';
import { causeId, type EventType, type FleetEvent, type Reported } from './types.ts';

interface ClusterNews {
  readonly news: string;
  readonly type?: EventType;
  readonly reason?: string;
  readonly since?: string;
}

export function clusterEvents(before: Reported, { clusters, revision = '' }: Reported): FleetEvent[] {
  const earlier = new Map(before.clusters.map((cluster) => [cluster.metadata.name, cluster]));
  const event = (name: string, { news, type = 'cluster', reason = '', since }: ClusterNews): FleetEvent => ({
    id: causeId(type, name, news, since ?? revision),
    type,
    headline: `Cluster ${name} ${news}`,
    reason,
    revision,
    resource: { apiVersion: KINDS.Cluster.apiVersion, kind: 'Cluster', name },
    namespaces: [],
    clusters: [name],
  });
  const events = clusters.flatMap((cluster) => {
    const { name } = cluster.metadata;
    const was = earlier.get(name);
    earlier.delete(name);
    const all = was ? [...readinessNews(was, cluster), ...otherNews(was, cluster)] : [{ news: 'joined' }];
    return all.map((news) => event(name, news));
  });
  return [...events, ...[...earlier.keys()].map((name) => event(name, { news: 'left' }))];
}

function readinessNews(before: Cluster, after: Cluster): ClusterNews[] {
  const [was, is] = [before, after].map(({ status }) => findCondition(status?.conditions, 'Ready'));
  const isReady = is?.status === 'True';
  if (isReady === (was?.status === 'True')) return [];
  // One that answers for the first time is not back, and one that nothing probes any more is not lost.
  const isObserved = was && is && was.reason !== 'NotProbed';
  return [
    {
      news: isReady ? 'is ready' : 'is not ready',
      type: isObserved ? (isReady ? 'cluster-back' : 'cluster-lost') : undefined,
      reason: isReady ? undefined : is?.message || is?.reason,
      since: is?.lastTransitionTime,
    },
  ];
}

function otherNews(before: Cluster, after: Cluster): ClusterNews[] {
  const facts = [
    ({ status }: Cluster) =>
      status?.remedyActions?.includes(TRAFFIC_CONTROL) ? 'has its traffic blocked' : 'takes traffic again',
    ({ spec }: Cluster) =>
      spec?.taints?.length
        ? `is tainted ${spec.taints.map(({ key, effect }) => `${key}:${effect}`).join(', ')}`
        : 'is no longer tainted',
  ];
  return facts.filter((fact) => fact(before) !== fact(after)).map((fact) => ({ news: fact(after) }));
}
