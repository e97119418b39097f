import { type Condition, findCondition } from '../../api/common.ts';
import { textAt } from '../../api/fault.ts';
import {
  CORDON,
  type HostTerm,
  type LimitRangeFacts,
  limitRangeFactsSchema,
  NODE_NAME,
  NOT_READY_TAINT,
  type NodeTaint,
  type QuotaFacts,
  quotaFactsSchema,
  type RuntimeFacts,
  runtimeFactsSchema,
} from '../../api/node-shapes.ts';
import { compareText, digest, type KubeObject, valueAt } from '../../api/object.ts';
import type { Labels } from '../../api/selectors.ts';
import { without } from '../../api/values.ts';
import { defined, obtain, unlessEmpty } from '../../lib/collections.ts';
import { workloadId } from '../../plan/nodes/pending.ts';
import { hostPortsOf, hostTermsOf, type ResourceUnits, unitsIn } from '../../plan/nodes/pod.ts';
import { meterOf } from '../../plan/nodes/quota.ts';
import { listAt, podUnits } from '../../plan/requests.ts';
import { taintText } from '../../plan/schedule/tolerations.ts';

/** All that is kept of a node. */
export interface NodeRecord {
  readonly name: string;
  readonly labels: Labels;
  /** Those that keep pods off, a cordon among them. */
  readonly taints: readonly NodeTaint[];
  readonly allocatable: ResourceUnits;
  readonly ready: boolean;
  readonly cordoned: boolean;
}

const conditionsOf = (object: KubeObject) => listAt(object.status, 'conditions') as Condition[];

export function nodeRecordOf(node: KubeObject): NodeRecord {
  const { name, labels } = node.metadata;
  const ready = findCondition(conditionsOf(node), 'Ready')?.status === 'True';
  const cordoned = valueAt(node.spec, ['unschedulable']) === true;
  // A controller adds these two as taints, a moment later.
  const implied = [...(cordoned ? [CORDON] : []), ...(ready ? [] : [NOT_READY_TAINT])];
  const all = [
    ...implied.map((key): NodeTaint => ({ key, effect: 'NoSchedule' })),
    ...(listAt(node.spec, 'taints') as NodeTaint[]).map(({ key, value, effect }) => defined({ key, value, effect })),
  ].filter(({ effect }) => effect !== 'PreferNoSchedule');
  const taints = [...new Map(all.map((taint) => [taintText(taint), taint]))].sort(([a], [b]) => compareText(a, b));
  return {
    name,
    labels: Object.assign({ [NODE_NAME]: name }, labels),
    taints: taints.map(([, taint]) => taint),
    allocatable: unitsIn(valueAt(node.status, ['allocatable'])),
    ready,
    cordoned,
  };
}

/** What the pods of one template have in common. */
export interface PodProfile {
  readonly namespace: string;
  /** As JSON, which is smaller. Only anti-affinity reads them. */
  readonly labels: string;
  readonly requests: ResourceUnits;
  readonly ports: readonly string[];
  readonly terms: readonly HostTerm[];
  readonly workload?: string;
  /** The hash of its template, as its controller gives it. */
  readonly revision: string;
}

/** All that is kept of a pod. */
export interface PodRecord {
  readonly profile: PodProfile;
  /** Absent while it is unbound. */
  readonly node?: string;
  /** Set once the scheduler has found no node for it. */
  readonly unschedulableSince?: number;
  /** It is being deleted, or is held back from the scheduler. */
  readonly isIdle?: boolean;
  /** In a StatefulSet. */
  readonly ordinal?: number;
}

const PER_POD_LABELS = [
  'statefulset.kubernetes.io/pod-name',
  'apps.kubernetes.io/pod-index',
  'batch.kubernetes.io/job-completion-index',
];

/** By the label that ends a ReplicaSet's name, the kind that made it. */
const REPLICA_SET_MAKERS = { 'pod-template-hash': 'Deployment', 'rollouts-pod-template-hash': 'Rollout' };

function ownerOf({ metadata }: KubeObject): { kind?: string; name: string; revision: string } {
  const owner = listAt(metadata, 'ownerReferences').find((one) => valueAt(one, ['controller']));
  const [kind, name] = [textAt(owner, 'kind'), textAt(owner, 'name')];
  for (const [label, maker] of kind === 'ReplicaSet' ? Object.entries(REPLICA_SET_MAKERS) : []) {
    const hash = metadata.labels?.[label];
    if (hash && name.endsWith(`-${hash}`))
      return { kind: maker, name: name.slice(0, -hash.length - 1), revision: hash };
  }
  return { kind, name, revision: metadata.labels?.['controller-revision-hash'] ?? '' };
}

/** Makes records that share what is equal, since a large cluster has many pods and few templates. */
export class PodRecords {
  readonly #profiles = new Map<string, PodProfile>();
  readonly #nodeNames = new Map<string, string>();

  of(pod: KubeObject): PodRecord {
    const { metadata, spec } = pod;
    const { namespace = '' } = metadata;
    const { kind, name, revision } = ownerOf(pod);
    const profile: PodProfile = {
      namespace,
      labels: JSON.stringify(without(metadata.labels, PER_POD_LABELS)),
      requests: Object.fromEntries(podUnits(spec, 'requests').set('pods', 1)),
      ports: hostPortsOf(spec),
      terms: hostTermsOf(spec, namespace, metadata.labels),
      workload: kind ? workloadId({ kind, namespace, name }) : undefined,
      revision,
    };
    const node = textAt(spec, 'nodeName');
    const scheduled = node ? undefined : findCondition(conditionsOf(pod), 'PodScheduled');
    const since = scheduled?.lastTransitionTime ?? metadata.creationTimestamp ?? '';
    const record = {
      profile: obtain(this.#profiles, digest(JSON.stringify(profile), 12), () => profile),
      node: node ? obtain(this.#nodeNames, node, () => node) : undefined,
    };
    const rare = defined({
      unschedulableSince: (scheduled?.reason === 'Unschedulable' && Date.parse(since)) || undefined,
      isIdle: metadata.deletionTimestamp !== undefined || scheduled?.reason === 'SchedulingGated' || undefined,
      ordinal: kind === 'StatefulSet' ? Number(/\d+$/.exec(metadata.name)?.[0] ?? 0) : undefined,
    });
    return Object.assign(record, rare);
  }

  /** Forgets what none of these pods shares. */
  keepOnly(pods: readonly PodRecord[]): void {
    const used = new Set<PodProfile | string | undefined>();
    for (const { profile, node } of pods) used.add(profile).add(node);
    for (const known of [this.#profiles, this.#nodeNames]) {
      for (const [key, value] of known) if (!used.has(value)) known.delete(key);
    }
  }
}

/** Undefined for a quota that pods do not draw on. Admission goes by its status, once a controller has written one. */
export function quotaFactsOf({ metadata: { namespace, name }, spec, status }: KubeObject): QuotaFacts | undefined {
  const forPods = (amounts: unknown) => Object.entries(amounts ?? {}).filter(([entry]) => meterOf(entry));
  const hard = forPods(valueAt(status, ['hard']) ?? valueAt(spec, ['hard']));
  const scopes = [
    ...listAt(spec, 'scopes').map((scopeName) => ({ scopeName, operator: 'Exists' })),
    ...listAt(spec, 'scopeSelector', 'matchExpressions'),
  ];
  const used = Object.fromEntries(forPods(valueAt(status, ['used'])));
  const facts = defined({ namespace, name, scopes: unlessEmpty(scopes), hard: Object.fromEntries(hard), used });
  return hard.length > 0 ? quotaFactsSchema.safeParse(facts).data : undefined;
}

export function limitRangeFactsOf({ metadata: { namespace, name }, spec }: KubeObject): LimitRangeFacts | undefined {
  const limits = listAt(spec, 'limits').filter((limit) => ['Container', 'Pod'].includes(textAt(limit, 'type')));
  return limitRangeFactsSchema.safeParse({ namespace, name, limits: unlessEmpty(limits) }).data;
}

/** Undefined for a class that changes nothing about a pod's place. */
export function runtimeFactsOf(runtime: KubeObject): RuntimeFacts | undefined {
  const facts = defined({ overhead: valueAt(runtime, ['overhead', 'podFixed']), ...(runtime.scheduling as object) });
  if (Object.keys(facts).length === 0) return undefined;
  return runtimeFactsSchema.safeParse({ ...facts, name: runtime.metadata.name }).data;
}
