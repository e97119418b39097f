import type { Ceiling } from '../../api/ceiling.ts';
import { NONE } from '../../lib/collections.ts';
import type { ClusterResources } from '../fleet/capacity.ts';
import { unitsOf } from '../requests.ts';
import { type Lack, lackOf } from './book.ts';
import { lastingObstacle, type NodeKind } from './matching.ts';
import type { NodeSet } from './node-set.ts';
import type { PodNeeds } from './pod.ts';

/** Every node has some of these, so a declaration that leaves one out sets no bound on it. */
export const EVERY_NODE_HAS = ['cpu', 'memory', 'pods', 'ephemeral-storage'];

/** The nodes that a cluster can add. Of their labels, only the keys that some declaration names are known. */
export function addableKinds({ nodes }: Ceiling, existing: NodeSet | undefined): readonly NodeKind[] {
  if (!nodes) return existing?.kinds ?? NONE;
  const keys = new Set(nodes.flatMap(({ labels = {} }) => Object.keys(labels)));
  return nodes.map(({ allocatable, labels = {}, taints = NONE }) => {
    const sizes = unitsOf(allocatable);
    const size = (resource: string) => sizes.get(resource) ?? (EVERY_NODE_HAS.includes(resource) ? Infinity : 0);
    return { labels, taints, size, isKnown: (key) => keys.has(key) };
  });
}

export function canAddNodeFor({ nodes, addable }: ClusterResources, needs: PodNeeds): boolean {
  return !!nodes && !!addable?.some((kind) => !lastingObstacle(kind, nodes.admit(needs)));
}

/** Why the cluster could not run the pod even if it were empty. */
export function neverRuns(capacity: ClusterResources, needs: PodNeeds): Lack | undefined {
  const { nodes } = capacity;
  if (!nodes) return undefined;
  const pod = nodes.admit(needs);
  if (pod.refusal) return pod.refusal;
  if (nodes.kinds.some((kind) => !lastingObstacle(kind, pod)) || canAddNodeFor(capacity, needs)) return undefined;
  const obstacles = nodes.kinds.map((kind) => lastingObstacle(kind, pod));
  return lackOf(
    'has no node that could run it',
    nodes.nodes.flatMap(({ kind }) => obstacles[kind] ?? []),
  );
}
