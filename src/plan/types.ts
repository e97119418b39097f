import type { Binding, CopyStatus, Target } from '../api/binding.ts';
import type { Cluster } from '../api/cluster.ts';
import type { MultiClusterIngress, MultiClusterService } from '../api/networking.ts';
import type { KubeObject, ResourceRef } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { Live, Repository, Sourced } from '../api/repository.ts';
import type { ClusterShares, Holder } from './autoscaling/shares.ts';
import type { PlanningCycle } from './cycle.ts';
import type { UnschedulablePods } from './nodes/pending.ts';
import type { Order } from './order/types.ts';
import type { Plugin } from './plugin.ts';
import type { PlannedQuota } from './quotas/types.ts';
import type { Retained } from './rollouts/retained.ts';

/** Everything that a plan depends on. */
export interface Snapshot {
  readonly repository: Pick<Repository, 'config' | 'objects' | 'tenantsAt'>;
  readonly live: Live;
  /** Milliseconds since the epoch. */
  readonly now: number;
  readonly plugins?: readonly Plugin[];
  /** The installation's own, for the hash by which pods restart when a Secret changes. */
  readonly salt?: string;
  readonly retained?: Retained;
  /** By cluster, then by key: how the copies are doing, where the members are watched. Headroom moves by these. */
  readonly copies?: ReadonlyMap<string, ReadonlyMap<string, Pick<CopyStatus, 'status'>>>;
  /** The sources whose objects are not known. */
  readonly unread?: readonly string[];
  /** Another tool applies the manifests, so they cannot be written as a tenant's account. */
  readonly isPulled?: boolean;
  /** The keys of objects to place afresh, as a WorkloadRebalancer would. */
  readonly rebalance?: ReadonlySet<string>;
  readonly unschedulable?: readonly UnschedulablePods[];
  /** How long those wait before their replicas go elsewhere. With none, or 0, they stay. */
  readonly movePendingAfterMs?: number;
  /**
   * Schedules the live bindings that name this scheduler, each from its own spec, in place of the repository's
   * workloads. Karmada's controllers then own taints and remedy actions, so live ones are taken as they are.
   */
  readonly schedulerName?: string;
}

export type Reason = 'Success' | 'NoClusterFit' | 'Unschedulable' | 'SchedulerError' | 'QuotaExceeded';

export interface PolicyRef {
  kind: string;
  namespace?: string;
  name: string;
}

/** Why a cluster of the earlier binding is not in the new one. */
export interface Departure {
  cluster: string;
  reason: 'PlacementChanged' | 'TaintUntolerated' | 'ApplicationFailure' | 'ClusterRemoved';
  message: string;
  purgeMode: 'Directly' | 'Gracefully' | 'Never';
}

export interface PlannedBinding {
  /** `keyOf(resource)`. */
  readonly key: string;
  readonly resource: ResourceRef;
  /** The source in berth.yaml that it comes from. Absent for the root, and where it has `parts`. */
  readonly sourceName?: string;
  /** The same, if that source is a tenant. */
  readonly tenant?: string;
  /** The only clusters that it may go to, sorted. Absent where it may go to any. */
  readonly within?: readonly string[];
  /** Where several sources place the object, each one's own binding. This one is then their sum. */
  readonly parts?: readonly PlannedBinding[];
  /**
   * What placed it: a policy, a MultiClusterService, a MultiClusterIngress, a FederatedHPA, a workload that depends
   * on it, or its source.
   */
  readonly policy: PolicyRef;
  /** The manifest before replicas and overrides. Absent when scheduling from a binding's own spec. */
  readonly source?: Sourced;
  readonly scheduled: boolean;
  readonly reason: Reason;
  readonly message: string;
  /** Sorted by name. When not scheduled, the last placement, or as much of the new one as a quota allows. */
  readonly clusters: readonly Target[];
  /** The same clusters with the counts that they get. Only where an override sets a count other than the share. */
  readonly delivered?: readonly Target[];
  /** By cluster, its share of a divided autoscaler's or budget's numbers, and what they were divided by. */
  readonly shares?: ClusterShares;
  readonly holders?: readonly Holder[];
  /** The clusters of its placement that are left out of `clusters`, since a rollout gives them a version without it. */
  readonly withheld?: readonly string[];
  readonly departures: readonly Departure[];
  /** Why its clusters or their counts differ from the earlier binding's, in a few words. Empty when they do not. */
  readonly cause: string;
  /** Where the manifest keeps its replica count, for kinds that have one. */
  readonly replicasPath?: readonly string[];
  /** The term of `clusterAffinities` in use. */
  readonly affinityName?: string;
  /**
   * The binding to store: its name, the annotations that the next plan reads back, and its whole spec apart from
   * `gracefulEvictionTasks`. It has no status.
   */
  readonly record: Binding;
}

export interface PlannedCluster {
  readonly name: string;
  /** Git's declaration over the live object, with the taints and remedy actions that are now in force. */
  readonly cluster: Cluster;
  /** The metadata and spec that Berth applies to the hub. Absent when it has nothing to declare. */
  readonly declaration?: Cluster;
  readonly inGit: boolean;
  /** Git declared it and has stopped. It is offered to no workload, and goes once nothing is left on it. */
  readonly removed: boolean;
  /** False when its Ready condition is anything but True. With no such condition it counts as ready. */
  readonly ready: boolean;
  readonly remedyActions: readonly string[];
  /** The fullest resource's share in use after this plan, from 0 up, where capacity is known. */
  readonly load?: number;
  /** By their object's id, the replicas that it was just given and has no node or quota for. */
  readonly unseated?: Readonly<Record<string, number>>;
}

export interface PlannedService {
  readonly namespace: string;
  readonly name: string;
  readonly sourceName?: string;
  readonly object: MultiClusterService;
  readonly providers: readonly string[];
  readonly consumers: readonly string[];
  /** The providers under TrafficControl. */
  readonly blocked: readonly string[];
}

export interface PlannedIngress {
  readonly namespace: string;
  readonly name: string;
  readonly sourceName?: string;
  readonly object: MultiClusterIngress;
  readonly serviceLocations: readonly { name: string; clusters: string[] }[];
  readonly trafficBlockClusters: readonly string[];
}

/** A cluster's copy of an object, or the reason that it cannot be rendered, in which case what runs there stays. */
export type Rendered = (
  | { readonly manifest: KubeObject; readonly warning?: string }
  | { readonly held: string; readonly isError?: boolean; readonly inAnyVersion?: boolean }
) & { readonly staging?: CopyStaging };

/** How a copy stands in a rollout that has yet to settle. */
export interface CopyStaging {
  /** It is an older version than Git's, which is then `source`. */
  readonly isBehind?: boolean;
  readonly source?: Sourced;
  /** Its cluster has an older version, in which this object is the same. */
  readonly isAtRest?: boolean;
  /** It is new in a version that never completed, and that a later one has replaced. */
  readonly isSuperseded?: boolean;
  /** It has been taken back to this version. */
  readonly isReturn?: boolean;
  /** How often its version has been retried. */
  readonly attempt?: number;
}

/** Where everything belongs. Plain data. */
export interface Placements {
  /** Sorted by key. */
  readonly bindings: readonly PlannedBinding[];
  readonly clusters: readonly PlannedCluster[];
  readonly services: readonly PlannedService[];
  readonly ingresses: readonly PlannedIngress[];
  /** Sorted by namespace and name. Absent where there is none. */
  readonly quotas?: readonly PlannedQuota[];
  /** What waits for what. Absent where nothing does. */
  readonly order?: Order;
  /** The planner's own; the reader's are in the repository. */
  readonly problems: readonly Problem[];
  /** When the first running timer ends, after which the same inputs give another plan. */
  readonly replanAt?: number;
}

export interface Plan extends Placements {
  /** What `explain` replays. */
  readonly trace?: () => PlanningCycle;
  /**
   * A binding's manifest for one cluster, with its share of replicas and the overrides. `replicas` replaces the
   * share, for a cluster that keeps its replicas until others are healthy.
   */
  render(binding: PlannedBinding, cluster: string, replicas?: number): Rendered;
}
