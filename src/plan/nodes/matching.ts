import { CORDON, type HostTerm, NOT_READY_TAINT, type NodeTaint, type PodToleration } from '../../api/node-shapes.ts';
import { type Labels, labelOf, matchesLabels } from '../../api/selectors.ts';
import { matchesTaint, taintText } from '../schedule/tolerations.ts';
import type { AdmittedPod } from './admission.ts';
import type { NodeRequirement, PodNeeds } from './pod.ts';

/** What keeps a pod off a node. */
export interface Obstacle {
  readonly rule: string;
  /** Such as `with too little cpu`. It follows a count of nodes. */
  readonly why: string;
}

/** What stays the same about some nodes while pods come and go. */
export interface NodeKind {
  readonly labels: Labels;
  readonly isKnown: (key: string) => boolean;
  readonly taints: readonly NodeTaint[];
  /** The most that one has of a resource, with no pod on it. */
  readonly size: (resource: string) => number;
}

/** Why no node of a kind could ever run the pod. */
export function lastingObstacle(kind: NodeKind, pod: AdmittedPod): Obstacle | undefined {
  const taint = kind.taints.find((one) => one.effect !== 'PreferNoSchedule' && !tolerates(pod.tolerations, one));
  if (taint?.key === CORDON) return { rule: 'cordon', why: 'cordoned' };
  if (taint?.key === NOT_READY_TAINT) return { rule: 'taint', why: 'not ready' };
  if (taint) return { rule: 'taint', why: `with the taint ${taintText(taint)}` };
  for (const [key, value] of Object.entries(pod.nodeSelector)) {
    if (!meets(kind, { key, operator: 'In', values: [value] })) {
      return { rule: 'nodeSelector', why: `without the nodeSelector's ${key}=${value}` };
    }
  }
  if (pod.affinity?.every((term) => term.length === 0 || !term.every((one) => meets(kind, one)))) {
    return { rule: 'nodeAffinity', why: 'outside its node affinity' };
  }
  const [lacking] = pod.demand.find(([resource, units]) => kind.size(resource) < units) ?? [];
  if (!lacking) return undefined;
  return { rule: 'resources', why: kind.size(lacking) > 0 ? `too small in ${lacking}` : `with no ${lacking}` };
}

const tolerates = (tolerations: readonly PodToleration[], taint: NodeTaint) =>
  tolerations.some((toleration) => matchesTaint(toleration, taint));

function meets({ labels, isKnown }: NodeKind, { key, operator, values }: NodeRequirement): boolean {
  if (!isKnown(key)) return true;
  const value = labelOf(labels, key);
  if (operator === 'Gt' || operator === 'Lt') {
    const difference = /^[+-]?\d+$/.test(value ?? '') ? Number(value) - Number(values?.[0]) : Number.NaN;
    return operator === 'Gt' ? difference > 0 : difference < 0;
  }
  const found = value !== undefined && (!operator.endsWith('In') || !!values?.includes(value));
  return found === (operator === 'In' || operator === 'Exists');
}

/** A port with no address is taken on all of them. */
export function portsClash(one: string, other: string): boolean {
  return one === other || one.startsWith(`${other}/`) || other.startsWith(`${one}/`);
}

/** Of a namespace's labels, only the one with its name is known. */
export function coversNamespace({ namespaces, namespaceSelector }: HostTerm, namespace: string): boolean {
  if (namespaces?.includes(namespace)) return true;
  return !!namespaceSelector && matchesLabels(namespaceSelector, { 'kubernetes.io/metadata.name': namespace });
}

export function repels(term: HostTerm, { namespace, labels }: Pick<PodNeeds, 'namespace' | 'labels'>): boolean {
  return coversNamespace(term, namespace) && matchesLabels(term.labelSelector, labels);
}
