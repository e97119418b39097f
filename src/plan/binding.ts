import { isDeepStrictEqual } from 'node:util';
import type { Binding, BindingSpec, Target } from '../api/binding.ts';
import { KINDS } from '../api/kinds.ts';
import { MANAGED_LABEL, SCHEDULER_NAME } from '../api/marks.ts';
import { describe, sameJson } from '../api/object.ts';
import { MEMORY_ANNOTATION, memoryText, POLICY_ANNOTATION, SOURCE_ANNOTATION, withCounts } from '../api/stored.ts';
import { defined, NONE } from '../lib/collections.ts';
import type { Apportionment } from './autoscaling/autoscaling.ts';
import type { ClusterShares } from './autoscaling/shares.ts';
import { shareOn } from './autoscaling/shares.ts';
import type { ClusterSet } from './fleet/cluster-info.ts';
import { followingDeparture, inheritedSettings, unionOf } from './follow.ts';
import { type Item, NAMESPACE } from './item.ts';
import type { QuotaVerdict } from './quotas/types.ts';
import { requestTexts } from './requests.ts';
import { policyPath, policyRef } from './rules.ts';
import type { Placed } from './schedule/allocate.ts';
import type { SchedulingUnit } from './schedule/unit.ts';
import { type Bound, sourcesOf, within } from './sources/bounds.ts';
import { namesOf, sameTargets, sortedTargets } from './targets.ts';
import type { Departure, PlannedBinding, PolicyRef } from './types.ts';
import { someOf } from './words.ts';

const LABELS = { [MANAGED_LABEL]: 'true' };

/** All that a binding is made from. */
export interface BindingInputs {
  readonly item: Item;
  /** Under Karmada, Git's manifest of the object, if it has one. */
  readonly template?: Item;
  readonly name: string;
  readonly fleet: ClusterSet;
  readonly bound?: Bound;
  readonly earlier?: BindingSpec;
  /** What its own rules decided. Absent for an object that only follows others. */
  readonly placed?: Placed;
  /** The bindings that it goes along with, sorted by key. */
  readonly leaders: readonly PlannedBinding[];
  /** The MultiClusterIngress that it stands for. */
  readonly ingress?: PolicyRef;
  readonly apportionment?: Apportionment;
  readonly earlierShares?: ClusterShares;
  /** Set for a workload in a namespace that has a quota. */
  readonly verdict?: QuotaVerdict;
}

/** `counts` are the replica counts that overrides set, by cluster. */
export function makeBinding(inputs: BindingInputs, counts?: Record<string, number>): PlannedBinding {
  const { item, placed, leaders, ingress, fleet, bound, apportionment } = inputs;
  const before = sortedTargets(inputs.earlier?.clusters ?? NONE);
  const open = unionOf(placed?.result.clusters ?? NONE, leaders, fleet);
  const wanted = apportionment ? open.filter(({ name }) => shareOn(apportionment.shares, name)) : open;
  // A mistyped backend must not take the Ingress off every cluster.
  const stranded = ingress !== undefined && wanted.length === 0 && before.length > 0;
  // Whatever its leaders do.
  const clusters = within(bound, stranded ? before : wanted);
  const { reason, message } = stranded
    ? ({ reason: 'NoClusterFit', message: 'No cluster holds any of its backends.' } as const)
    : (placed?.result ?? ({ reason: 'Success', message: '' } as const));
  const policy = placed?.unit.rules.ref ?? ingress ?? apportionment?.owner ?? leaderRef(leaders);
  const moved = !sameTargets(before, clusters);
  const departures = moved ? departuresOf(inputs, before, clusters) : NONE;
  return defined({
    key: item.key,
    resource: item.resource,
    sourceName: sourceNameOf(inputs),
    tenant: bound?.tenant,
    within: bound?.names,
    policy,
    source: item.source,
    scheduled: reason === 'Success',
    reason,
    message,
    clusters,
    delivered: counts && withCounts(clusters, counts),
    shares: apportionment?.shares,
    holders: apportionment?.holders,
    departures,
    cause: moved ? causeOf(inputs, before, clusters, departures) : recountCause(inputs, counts),
    replicasPath: item.replicasPath,
    affinityName: placed?.result.memory.affinity,
    record: recordOf(inputs, policy, clusters, counts),
  });
}

function sourceNameOf({ item, template, bound }: BindingInputs): string | undefined {
  const from = (template ?? item).source;
  const [only, other] = from ? sourcesOf(from) : [bound?.source];
  return other === undefined ? only : undefined;
}

function leaderRef(leaders: readonly PlannedBinding[]): PolicyRef {
  const { resource, policy } = leaders[0] as PlannedBinding;
  return policy.kind === 'MultiClusterIngress' ? policy : policyRef(resource.kind, resource);
}

function departuresOf(
  { placed, leaders, bound }: BindingInputs,
  before: readonly Target[],
  after: readonly Target[],
): Departure[] {
  const staying = new Set(before.length > 0 ? namesOf(after) : NONE);
  const own = new Map(placed?.result.departures.map((departure) => [departure.cluster, departure]));
  return before
    .filter(({ name }) => !staying.has(name))
    .map(({ name }) => own.get(name) ?? outsideDeparture(name, bound) ?? followingDeparture(name, leaders));
}

function outsideDeparture(cluster: string, bound: Bound | undefined): Departure | undefined {
  if (!bound || bound.has(cluster)) return undefined;
  const message = `${cluster} ${bound.reasonAgainst(cluster).why}.`;
  return { cluster, reason: 'PlacementChanged', message, purgeMode: 'Gracefully' };
}

function causeOf(
  { item, earlier, placed, leaders }: BindingInputs,
  before: readonly Target[],
  after: readonly Target[],
  departures: readonly Departure[],
): string {
  if (before.length === 0) return 'first placement';
  if (placed?.result.cause) return placed.result.cause;
  const words = ({ message }: Departure) => message.replace(/\.$/, '');
  const forced = departures.find(({ reason }) => reason !== 'PlacementChanged');
  if (forced) return words(forced);
  if (!placed || (leaders.length > 0 && sameTargets(placed.unit.previous, placed.result.clusters))) {
    const leader = leaders.find(({ cause }) => cause) ?? leaders[0];
    return leader ? `it follows ${describe(leader.resource)}` : 'nothing needs it';
  }
  const [followed] = placed.result.follows ?? NONE;
  if (followed) return `it follows ${describe(followed)}`;
  if (placed.unit.fresh && !placed.result.fixed) return 'rebalanced';
  const had = earlier?.replicas ?? 0;
  if (placed.unit.memory.quota?.wanted && placed.result.reason === 'Success') return 'its quota has room for it';
  if (item.replicas !== undefined && item.replicas !== had) return `scaled from ${had} to ${item.replicas}`;
  if (earlier?.placement && !sameJson(earlier.placement, placed.unit.rules.placement)) {
    return 'its policy changed';
  }
  const known = new Set(namesOf(before));
  const added = namesOf(after).filter((name) => !known.has(name));
  const filtered = departures.find(({ message }) => !message.endsWith('has no share any more.'));
  if (filtered) return words(filtered);
  return added.length > 0 ? `${someOf(added)} became available` : 'its shares changed';
}

function recountCause(
  { placed, apportionment, earlierShares }: BindingInputs,
  counts: Record<string, number> | undefined,
): string {
  if (apportionment && !isDeepStrictEqual(apportionment.shares, earlierShares))
    return apportionment.cause ?? 'its shares changed';
  if (isDeepStrictEqual(counts, placed?.unit.memory.delivered)) return '';
  return counts ? 'an override sets its replicas' : 'no override sets its replicas any more';
}

function recordOf(
  inputs: BindingInputs,
  policy: PolicyRef,
  clusters: readonly Target[],
  delivered?: Record<string, number>,
): Binding {
  const { item, name, placed, leaders, earlier, apportionment } = inputs;
  const { shares, headroom } = apportionment ?? {};
  const { namespace } = item.resource;
  const kind = namespace ? 'ResourceBinding' : 'ClusterResourceBinding';
  const own = placed && leaders.length > 0 ? namesOf(placed.result.clusters) : undefined;
  const memory =
    (placed ?? shares) &&
    memoryText({ ...placed?.result.memory, shares, headroom, own, delivered, quota: inputs.verdict?.record });
  const source = sourceNameOf(inputs);
  const annotations = {
    [POLICY_ANNOTATION]: policyPath(policy),
    ...(source && { [SOURCE_ANNOTATION]: source }),
    ...(memory && { [MEMORY_ANNOTATION]: memory }),
  };
  const spec = item.source || !earlier ? specOf(inputs) : { ...earlier, gracefulEvictionTasks: undefined };
  return {
    apiVersion: KINDS[kind].apiVersion,
    kind,
    metadata: defined({ name, namespace, labels: item.source && LABELS, annotations }),
    spec: defined({ ...spec, clusters: clusters as Target[] }),
  };
}

function specOf({ item, placed, leaders }: BindingInputs): BindingSpec {
  // A Namespace may contain thousands of objects, and is suspended only where all of them are.
  const isDependency = item.type !== NAMESPACE && leaders.length > 0;
  // The root's Namespace goes where a tenant needs it, but no tenant says how it is adopted or removed.
  const deciding = item.type === NAMESPACE ? leaders.filter(({ tenant }) => !tenant) : leaders;
  return {
    resource: item.resource,
    schedulerName: SCHEDULER_NAME,
    requiredBy: isDependency
      ? leaders.map(({ record: { metadata } }) => defined({ namespace: metadata.namespace, name: metadata.name }))
      : undefined,
    ...(placed ? ownSpec(placed.unit) : inheritedSettings(deciding, isDependency)),
  };
}

function ownSpec({ item, rules, priority, groups }: SchedulingUnit): Partial<BindingSpec> {
  const resourceRequest = requestTexts(item.demand);
  return {
    replicas: item.replicas,
    replicaRequirements: resourceRequest && { resourceRequest },
    placement: rules.placement,
    schedulePriority: priority === undefined ? undefined : { priority },
    workloadAffinityGroups: groups,
    ...rules.settings,
  };
}
