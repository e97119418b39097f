import type { ClusterStatus } from '../../api/cluster.ts';
import type { HostTerm, LimitRangeFacts, QuotaFacts, RuntimeFacts } from '../../api/node-shapes.ts';
import { byName, compareText } from '../../api/object.ts';
import { defined, groupBy, NONE, remembered, sumOf, unlessEmpty } from '../../lib/collections.ts';
import { coversNamespace, repels } from '../../plan/nodes/matching.ts';
import { type ResourceUnits, termId } from '../../plan/nodes/pod.ts';
import type { Interest } from './interest.ts';
import { type LoadedNode, MARKS, poolsOf, quantitiesOf } from './pools.ts';
import type { NodeRecord, PodProfile, PodRecord } from './records.ts';

export type MeasuredCapacity = Pick<ClusterStatus, 'nodeSummary' | 'resourceSummary' | 'nodeShapes'>;

/** What is known of a cluster at one moment. */
export interface Headcount {
  readonly nodes: readonly NodeRecord[];
  readonly pods: readonly PodRecord[];
  readonly quotas: readonly QuotaFacts[];
  readonly limitRanges: readonly LimitRangeFacts[];
  readonly runtimeClasses: readonly RuntimeFacts[];
}

/** Of more quotas, LimitRanges or terms than this, only those about the repository's namespaces are kept. */
const MOST_KEPT_UNASKED = 50;
/** Seating a pod looks at every node. */
const MOST_ARRIVALS = 500;

/** What a Cluster's status says of its room. Nothing, for a cluster with no nodes. */
export function summarise(headcount: Headcount, interest: Interest): MeasuredCapacity {
  const { nodes, pods, runtimeClasses } = headcount;
  if (nodes.length === 0) return {};
  const loaded = load(nodes, pods);
  const terms = markTerms(loaded, pods, interest);
  const ofNamespaces = <T extends { namespace: string; name: string }>(all: readonly T[]) =>
    unlessEmpty(
      relevant(all, ({ namespace }) => interest.namespaces.has(namespace)).sort(
        (a, b) => compareText(a.namespace, b.namespace) || byName(a, b),
      ),
    );
  return {
    nodeSummary: { totalNum: nodes.length, readyNum: sumOf(nodes, ({ ready }) => Number(ready)) },
    resourceSummary: totalsOf(nodes, pods),
    nodeShapes: defined({
      ...poolsOf([...loaded.values()], interest.labelKeys),
      terms: unlessEmpty(terms.map((term) => ({ id: termId(term), ...term })).sort((a, b) => compareText(a.id, b.id))),
      quotas: ofNamespaces(headcount.quotas),
      limitRanges: ofNamespaces(headcount.limitRanges),
      runtimeClasses: unlessEmpty(runtimeClasses.toSorted(byName)),
    }),
  };
}

function relevant<T>(all: readonly T[], isAsked: (one: T) => boolean): T[] {
  return all.filter((one) => all.length <= MOST_KEPT_UNASKED || isAsked(one));
}

export function concerns({ namespaces }: Interest, term: HostTerm): boolean {
  if (!term.namespaceSelector) return !!term.namespaces?.some((namespace) => namespaces.has(namespace));
  return [...namespaces].some((namespace) => coversNamespace(term, namespace));
}

function addTo(total: Record<string, number>, more: ResourceUnits, sign = 1): void {
  for (const resource in more)
    total[resource] = Math.max(0, (total[resource] ?? 0) + sign * (more[resource] as number));
}

/** What the nodes that take new pods have, and what pods ask of them. */
function totalsOf(nodes: readonly NodeRecord[], pods: readonly PodRecord[]): ClusterStatus['resourceSummary'] {
  const usable = new Map(nodes.filter(({ ready, cordoned }) => ready && !cordoned).map((node) => [node.name, node]));
  const [allocatable, allocated, allocating] = [{ pods: 0 }, {}, {}];
  for (const node of usable.values()) addTo(allocatable, node.allocatable);
  for (const { node, profile } of pods) {
    if (!node || usable.has(node)) addTo(node ? allocated : allocating, profile.requests);
  }
  return {
    allocatable: quantitiesOf(allocatable),
    allocated: quantitiesOf(allocated),
    allocating: quantitiesOf(allocating),
  };
}

function mark(node: LoadedNode, kind: (typeof MARKS)[number], id: string): void {
  if (!node[kind].includes(id)) node[kind] = [...node[kind], id];
}

function load(nodes: readonly NodeRecord[], pods: readonly PodRecord[]): Map<string, LoadedNode> {
  const empty = (record: NodeRecord): LoadedNode => {
    return {
      record,
      free: Object.fromEntries(Object.entries(record.allocatable)),
      ports: NONE,
      repels: NONE,
      holds: NONE,
    };
  };
  const loaded = new Map(nodes.toSorted(byName).map((record) => [record.name, empty(record)]));
  const seat = (node: LoadedNode | undefined, { requests, ports }: PodProfile) => {
    if (!node) return;
    addTo(node.free, requests, -1);
    for (const port of ports) mark(node, 'ports', port);
  };
  for (const { node, profile } of pods) if (node) seat(loaded.get(node), profile);
  // The scheduler has yet to look at these. It is likeliest to pick the emptiest node.
  const arriving = pods.filter(({ node, unschedulableSince, isIdle }) => !node && !unschedulableSince && !isIdle);
  const open = [...loaded.values()].filter(({ record }) => record.taints.length === 0);
  for (const { profile } of arriving.slice(0, MOST_ARRIVALS)) {
    const asked = Object.entries(profile.requests);
    const fitting = open.filter(({ free }) => asked.every(([resource, units]) => (free[resource] ?? 0) >= units));
    seat(
      fitting.reduce<LoadedNode | undefined>(
        (a, b) => (a && (a.free.cpu ?? 0) >= (b.free.cpu ?? 0) ? a : b),
        undefined,
      ),
      profile,
    );
  }
  return loaded;
}

/** Notes on each node the terms that its pods have or match. Gives those that mark some node. */
function markTerms(nodes: ReadonlyMap<string, LoadedNode>, pods: readonly PodRecord[], interest: Interest): HostTerm[] {
  const running = new Map<string, HostTerm>();
  for (const { profile } of pods) for (const term of profile.terms) running.set(termId(term), term);
  const kept = relevant([...running], ([, term]) => concerns(interest, term));
  const terms = new Map([...kept, ...interest.terms]);
  if (terms.size === 0) return [];
  const byNamespace = groupBy(terms, ([, term]) =>
    term.namespaceSelector || term.namespaces?.length !== 1 ? '' : term.namespaces[0],
  );
  const matchedBy = remembered(({ namespace, labels }: PodProfile) => {
    const candidates = [...(byNamespace.get(namespace) ?? []), ...(byNamespace.get('') ?? [])];
    const pod = candidates.length > 0 ? { namespace, labels: JSON.parse(labels) } : undefined;
    return candidates.flatMap(([id, term]) => (pod && repels(term, pod) ? id : []));
  });
  const marking = new Set<string>();
  for (const { node: name = '', profile } of pods) {
    const node = nodes.get(name);
    if (!node) continue;
    for (const id of matchedBy(profile)) mark(node, 'holds', id);
    for (const term of profile.terms) if (terms.has(termId(term))) mark(node, 'repels', termId(term));
  }
  for (const node of nodes.values()) for (const kind of MARKS) for (const id of node[kind]) marking.add(id);
  return [...terms].flatMap(([id, term]) => (marking.has(id) ? term : []));
}
