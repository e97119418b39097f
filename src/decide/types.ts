import type { Binding } from '../api/binding.ts';
import type { Cluster, ClusterStatus } from '../api/cluster.ts';
import type { MultiClusterIngress } from '../api/networking.ts';
import type { ResourceRef } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { CheckAnswer, CheckRequest } from '../api/rollout.ts';
import type { RolloutStatus, VersionsByDigest } from '../api/rollout-record.ts';
import type { FleetState, Stored } from '../api/state.ts';
import type { Copies, Draft, Hold, ObservedCopy, Step, Wait } from '../gates/types.ts';
import type { UnschedulablePods } from '../plan/nodes/pending.ts';
import type { Placements } from '../plan/types.ts';

export interface FoundCopy {
  readonly cluster: string;
  readonly replicas?: number;
  /**
   * `file` is on the deploy branch. `marked` has this installation's id. `unmarked` has none, as in format 1, and may
   * be another installation's. `foreign` is one that Berth has not made, and may adopt.
   */
  readonly origin: 'file' | 'marked' | 'unmarked' | 'foreign';
}

/** An object with a copy that no binding records. */
export interface FoundObject {
  readonly resource: ResourceRef;
  /** Its `berth.dev/on-removal`. */
  readonly onRemoval?: string;
  /** All that were seen, the recorded ones too. */
  readonly copies: readonly FoundCopy[];
  /** The clusters that are known to have none. */
  readonly lacking?: readonly string[];
  /** When the copies were written, where they may be older than the binding. */
  readonly writtenAt?: number;
}

/** A control plane that takes Git's objects, makes the bindings and delivers. Berth is its scheduler. */
export interface KarmadaView {
  readonly schedulerName: string;
  /** The scheduler of each policy there, by key. */
  readonly policySchedulers?: ReadonlyMap<string, string>;
  readonly ingresses?: readonly MultiClusterIngress[];
  /** How Git's objects are doing there. Karmada sums their copies' statuses into them. */
  readonly templates?: ReadonlyMap<string, ObservedCopy>;
  /** By key, the generation of each template that a rollout waits for. */
  readonly generations?: ReadonlyMap<string, number>;
  /** Its bindings have yet to follow a changed policy. */
  readonly catchingUp?: boolean;
}

/** What is known of the fleet. What a delivery cannot see is absent. */
export interface Observed {
  readonly stored: Stored;
  /** The Clusters, with what their probes found. */
  readonly probed?: readonly Cluster[];
  readonly copies?: Copies;
  /** The pods of Git's workloads that wait for a node. */
  readonly unschedulable?: readonly UnschedulablePods[];
  /** The `copyId` of each leaving copy that has gone, so that its record may go too. */
  readonly gone?: ReadonlySet<string>;
  readonly found?: readonly FoundObject[];
  /** The clusters that have yet to be searched for copies, so that `found` says nothing of them. */
  readonly unsurveyed?: readonly string[];
  /** Records from elsewhere, which may be newer than the stored ones. */
  readonly remembered?: readonly Binding[];
  /** The UID of each cluster's kube-system namespace, where a probe has read it. */
  readonly clusterIds?: ReadonlyMap<string, string>;
  readonly karmada?: KarmadaView;
  /** The latest answer to each of the last decision's checks, by its id. */
  readonly answers?: ReadonlyMap<string, CheckAnswer>;
  /** Files go to a branch, and nothing sees what comes of them. */
  readonly isBlind?: boolean;
  /** Whoever applies the manifests also decrypts them. */
  readonly staysEncrypted?: boolean;
}

/** What one cluster is to do about one object now. */
export interface Work extends Omit<Step, 'verb'> {
  /** `keep` leaves the copy as it is. `release` leaves it running and gives up ownership. */
  readonly verb: 'apply' | 'keep' | 'remove' | 'release';
  /** In the order of the gates. */
  readonly waits?: readonly Wait[];
}

export interface BindingChange extends Pick<Draft, 'key' | 'resource' | 'planned' | 'earlier'> {
  /** The binding to store before acting. Absent when nothing is left of the object. It has no status. */
  readonly record?: Binding;
  /** The stored binding stays as it is, status and all. */
  readonly frozen?: boolean;
  /** One for each cluster that has or should have a copy, sorted by cluster. */
  readonly works: readonly Work[];
  /** What it is waiting for, other than a person. */
  readonly waitingFor?: string;
  /** Another object, whose copies may end that wait. */
  readonly watches?: ResourceRef;
  /** The keys of other objects whose copies it depends on now. */
  readonly awaits?: readonly string[];
}

export interface Removal {
  readonly cluster: string;
  readonly resource: ResourceRef;
  /** Released rather than deleted. */
  readonly release: boolean;
  /** Waiting for approval. */
  readonly held: boolean;
  /** The workload whose old pods use it, and that has to turn healthy first. */
  readonly usedBy?: ResourceRef;
}

export interface ChangeSet {
  /** Sorted by key. */
  readonly bindings: readonly BindingChange[];
  /** Every copy that is to leave a cluster, now or once it may. */
  readonly removals: readonly Removal[];
  readonly holds: readonly Hold[];
  /** Why some waits will not end by themselves. */
  readonly problems?: readonly Problem[];
  /** When time alone may end a wait. */
  readonly wakeAt: number;
  /** What the gates want remembered. */
  readonly state?: Partial<FleetState>;
}

/** What to store of one Cluster. What is absent stays as it is. */
export interface ClusterChange {
  readonly name: string;
  readonly earlier?: Cluster;
  readonly declaration?: Cluster;
  readonly status?: ClusterStatus;
  readonly remove?: boolean;
}

export interface Decision {
  /** Where everything belongs. */
  readonly plan: Placements;
  /** What to record of each object, and what each cluster may do now. */
  readonly changes: ChangeSet;
  /** Under Karmada, the same for Git's objects on its control plane. */
  readonly templates?: ChangeSet;
  readonly clusters: readonly ClusterChange[];
  readonly state: FleetState;
  /** Sorted by name. Absent, like the next two, where there is no RolloutPolicy. */
  readonly rollouts?: readonly RolloutStatus[];
  /** The versions that `state` names. They are stored before it, and others may go after it. */
  readonly versions?: VersionsByDigest;
  readonly checks?: readonly CheckRequest[];
  readonly holds: readonly Hold[];
  readonly problems: readonly Problem[];
  /** The whole fleet is paused, so no binding is recorded. */
  readonly paused: boolean;
  /** The clusters that are paused by name. */
  readonly pausedClusters: readonly string[];
  /** Former and second names. Nothing is written to a server under one of these. */
  readonly unusedNames: readonly string[];
  /** As patterns, where an unread source may have objects that the plan lacks. */
  readonly unknownNamespaces?: readonly string[];
  /** Not all removals are known yet, so neither is their hold. Another decision follows at `wakeAt`. */
  readonly provisional: boolean;
  /** When the same input first gives another decision. */
  readonly wakeAt?: number;
}

/** Whether a Work waits for a pause or a suspension to be lifted. */
export function isSuspended({ waits }: Work): boolean {
  return waits?.some(({ suspended }) => suspended) ?? false;
}
