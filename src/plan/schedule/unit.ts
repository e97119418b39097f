import type { Binding, BindingSpec, Target } from '../../api/binding.ts';
import { labelOf } from '../../api/selectors.ts';
import { type Memory, memoryOf } from '../../api/stored.ts';
import { defined, NONE } from '../../lib/collections.ts';
import type { Item } from '../item.ts';
import type { JobFacts } from '../job.ts';
import type { Stuck } from '../nodes/pending.ts';
import type { WorkloadPods } from '../nodes/pods.ts';
import type { Rules } from '../rules.ts';
import { sortedTargets } from '../targets.ts';

const DEFAULT_UNHEALTHY_SECONDS = 300;

/** What a unit depends on beyond its object, its rules and its stored spec. Most have none of it. */
export interface Circumstances {
  readonly priority?: number;
  /** Each asks once for a fresh start: a WorkloadRebalancer's name, or a `rescheduleTriggeredAt`. */
  readonly requests?: readonly string[];
  /** The snapshot asks for a fresh start. */
  readonly rebalance?: boolean;
  /** When each unhealthy copy's toleration ends. */
  readonly unhealthy?: readonly (readonly [cluster: string, deadline: number])[];
  /** The term that Karmada's scheduler recorded. */
  readonly observedAffinity?: string;
  /** Why it may not be scheduled yet. */
  readonly waiting?: string;
  /** For a Job whose manifest is in Git. */
  readonly job?: JobFacts;
  /** Its pods that wait for a node. */
  readonly stuck?: readonly Stuck[];
}

/** One object to schedule. A Planner keeps the same one for as long as its inputs are unchanged. */
export interface SchedulingUnit extends Circumstances {
  readonly item: Item;
  readonly rules: Rules;
  /** Only where some cluster's nodes are known. */
  readonly pods?: WorkloadPods;
  readonly earlier?: BindingSpec;
  readonly memory: Memory;
  /** Where these rules last put it, sorted by name. */
  readonly previous: readonly Target[];
  readonly fresh: boolean;
  /** Clusters that Karmada is evicting it from. */
  readonly evicting: readonly string[];
  readonly groups?: { readonly affinityGroup?: string; readonly antiAffinityGroup?: string };
}

export function makeUnit(
  item: Item,
  rules: Rules,
  stored: Binding | undefined,
  circumstances: Circumstances,
  pods?: WorkloadPods,
): SchedulingUnit {
  const earlier = stored?.spec;
  const memory = memoryOf(stored);
  const recorded = sortedTargets(earlier?.clusters ?? NONE);
  const requested = circumstances.requests?.some((request) => !memory.rebalanced?.includes(request)) ?? false;
  const scheduled = circumstances.rebalance === true && mayMoveUnasked(item, rules);
  return {
    ...circumstances,
    item,
    rules,
    pods,
    earlier,
    memory,
    previous: memory.own ? recorded.filter(({ name }) => memory.own?.includes(name)) : recorded,
    fresh: requested || scheduled,
    evicting: (!item.source && earlier?.gracefulEvictionTasks?.map(({ fromCluster }) => fromCluster)) || NONE,
    groups: item.source ? groupsOf(item, rules) : earlier?.workloadAffinityGroups,
  };
}

/** Data does not follow its pods to another cluster, so that takes a policy which says so. */
export function mayMoveUnasked({ hasVolumes }: Item, { settings }: Rules): boolean {
  return !hasVolumes || settings.failover !== undefined;
}

function groupsOf({ source }: Item, { placement: { workloadAffinity } }: Rules): SchedulingUnit['groups'] {
  const group = (term: { groupByLabelKey: string } | undefined) => {
    const value = term && labelOf(source?.object.metadata.labels, term.groupByLabelKey);
    return value === undefined ? undefined : `${term?.groupByLabelKey}=${value}`;
  };
  const [affinityGroup, antiAffinityGroup] = [group(workloadAffinity?.affinity), group(workloadAffinity?.antiAffinity)];
  return affinityGroup || antiAffinityGroup ? defined({ affinityGroup, antiAffinityGroup }) : undefined;
}

export function unhealthyCopies({ settings }: Rules, stored: Binding | undefined): Circumstances['unhealthy'] {
  const application = settings.failover?.application;
  if (!application) return undefined;
  const tolerationMs = (application.decisionConditions.tolerationSeconds ?? DEFAULT_UNHEALTHY_SECONDS) * 1000;
  const copies = (stored?.status?.aggregatedStatus ?? [])
    .filter(({ health }) => health !== 'Healthy')
    .map(({ clusterName, status }) => [clusterName, Date.parse(status?.unhealthySince ?? '') + tolerationMs] as const)
    .filter(([, deadline]) => !Number.isNaN(deadline));
  return copies.length > 0 ? copies : undefined;
}

/** A binding's own request for a fresh start, unless it was scheduled since. */
export function rescheduleRequest(stored: Binding | undefined): string | undefined {
  const at = stored?.spec.rescheduleTriggeredAt;
  return at && !(Date.parse(stored.status?.lastScheduledTime ?? '') >= Date.parse(at)) ? at : undefined;
}
