import type { Binding, CopyStatus, EvictionTask } from '../api/binding.ts';
import type { Cluster } from '../api/cluster.ts';
import type { KubeObject, ResourceRef } from '../api/object.ts';
import type { Run } from '../api/progress.ts';
import type { Repository, Sourced } from '../api/repository.ts';
import type { Directive } from '../api/rollout.ts';
import type { FleetState, Followed, Pause, Stored } from '../api/state.ts';
import type { Order } from '../plan/order/types.ts';
import type { CopyStaging, PlannedBinding } from '../plan/types.ts';
import type { ControlPlaneStaging } from './karmada-suspension.ts';
import type { Rollout } from './rollout/types.ts';

/** A commit, built and checked. */
export interface Desired {
  readonly repository: Pick<Repository, 'config' | 'objects' | 'capabilities' | 'standings' | 'tenantsAt'>;
  /** The commit that was in force before it. */
  readonly previous?: Pick<Repository, 'config' | 'objects'>;
  readonly revision?: string;
  /** Who delivers it. */
  readonly installation?: { readonly id: string; readonly follows: Followed; readonly salt?: string };
  /** Ids from `Berth-Approve` trailers. */
  readonly approvals?: readonly string[];
  /** An earlier decision for this very commit is all on record, so its approvals have had their chance. */
  readonly wasRecorded?: boolean;
  /** From trailers such as `Berth-Retry`, oldest first. They count once, when `revision` comes into force. */
  readonly directives?: readonly Directive[];
  /** Asks how things will stand once every rollout has run its course. */
  readonly skipsStages?: boolean;
  /** The keys of objects to place afresh. */
  readonly rebalance?: ReadonlySet<string>;
  /** How long replicas may stay unschedulable before they go elsewhere. With none, or 0, they stay. */
  readonly movePendingAfterMs?: number;
}

export type CopyHealth = 'Progressing' | 'Healthy' | 'Failed' | 'Unknown';

/** One cluster's copy of an object, as far as Berth has seen. */
export interface ObservedCopy extends Omit<CopyStatus, 'clusterName' | 'health'> {
  /** The version that is live. Its health says nothing of any other. */
  readonly hash?: string;
  readonly health: CopyHealth;
  /** Why it is not healthy. */
  readonly reason?: string;
  /** The parts of `reason` that its binding stores. */
  readonly trouble?: { readonly failure?: string; readonly cause?: string };
  /** It was unhealthy when first seen, and its pods have yet to be asked why. */
  readonly awaitsCause?: boolean;
  /** Set where its health holds a move for only so long, and starts no failover. */
  readonly patienceMs?: number;
  /** The count that it was asked to run. */
  readonly replicas?: number;
  /** The autoscaler that has been seen to choose another count. */
  readonly autoscaler?: { readonly maxReplicas: number };
  /** False when it shows nothing to judge it by, and counts as healthy because it exists. */
  readonly judged?: boolean;
  /** How the live Job or Pod ended, once it has. */
  readonly finished?: 'Complete' | 'Failed';
  /** Absent while that is not known. */
  readonly exists?: boolean;
  /** Berth never reads it, so there is nothing to wait for. */
  readonly unwatched?: boolean;
}

/** By cluster, then by object key. A copy that has not been looked at is absent. */
export type Copies = ReadonlyMap<string, ReadonlyMap<string, ObservedCopy>>;

/** Names one cluster's copy of an object. Hold ids are made from these, so it cannot change. */
export const copyId = (cluster: string, key: string): string => `${cluster} ${key}`;

/** Something that waits for a `Berth-Approve: id` trailer. */
export interface Hold {
  readonly id: string;
  readonly reason: string;
  /** One line for each thing held. */
  readonly items: readonly string[];
  /** The tenant, or the source in another repository, whose own it is. */
  readonly source?: string;
  /** It is a stage of a rollout that waits. */
  readonly isStage?: boolean;
}

/** A gate's "not now". */
export interface Wait {
  /** Finishes the sentence "It is not updated, because…". */
  readonly because: string;
  /** What it waits for, if that will come by itself. The status lists these under `moves`. */
  readonly for?: string;
  /** Another object, whose copies may end it. */
  readonly watches?: ResourceRef;
  /** The key of an object whose copies may end it. */
  readonly awaits?: string;
  /** What someone has to mend before it can end. It is reported as an error. */
  readonly problem?: string;
  /** It is a new version that waits. */
  readonly isUpdate?: boolean;
  /** It lasts until a rollout has brought another object's new version. */
  readonly isStaged?: boolean;
  /** The version that runs, which is kept up and scaled while the step waits. */
  readonly meanwhile?: KubeObject;
  readonly hold?: Hold;
  /** Someone has asked Berth to keep its hands off. */
  readonly suspended?: boolean;
  /** Even the binding must stay as it is. */
  readonly freezes?: boolean;
  /** Stored on the binding while the wait lasts, for the gate to read back. */
  readonly annotations?: Readonly<Record<string, string>>;
  /** When time alone may end it. */
  readonly until?: number;
}

export const waitFor = (what: string): Wait => ({ because: `it waits for ${what}`, for: what });

/** One thing that the plan asks of one cluster. */
export interface Step {
  /** `shrink` stands beside an `apply`: while it waits, the manifest is applied at the old count. */
  readonly verb: 'apply' | 'shrink' | 'remove' | 'release';
  readonly cluster: string;
  /** The share for `apply`, and otherwise what runs there now. */
  readonly replicas?: number;
  /** The least that has to run there, even if an autoscaler owns the count. */
  readonly floor?: number;
  /** Absent where it cannot be rendered, or where Karmada renders it. */
  readonly manifest?: KubeObject;
  /** Names the manifest, whatever its replica count. */
  readonly hash?: string;
  readonly staging?: CopyStaging;
  /** Why there is no manifest. */
  readonly renderFault?: string;
  /** For a Job that runs once: how far it has got, and the time to live that it is given when it has ended. */
  readonly run?: Run;
  readonly ttlSeconds?: number;
  /** For a copy that leaves. `suppressDeletion` is true while it is held, and false once it has passed. */
  readonly task?: EvictionTask;
}

/** One object's steps, before the gates. */
export interface Draft {
  readonly key: string;
  readonly resource: ResourceRef;
  /** Absent when the object has left the plan. */
  readonly planned?: PlannedBinding;
  readonly earlier?: Binding;
  readonly steps: readonly Step[];
  /** Those of the steps that take a copy off its cluster. */
  readonly leaving: readonly Step[];
  /** Clusters that were given more, and have not been seen healthy with it. */
  readonly growing: readonly string[];
  /** Its `berth.dev/on-removal`, or what another tool's mark amounts to. */
  readonly onRemoval?: string;
  /** The source for whose sake it stays as it is recorded. */
  readonly keptFor?: string;
  readonly isWorkload: boolean;
  /** Whether its pods keep data in volume claims. */
  readonly hasClaims: boolean;
  /** The keys of the config that its pods use. */
  readonly uses: readonly string[];
  /** Whether an earlier version used other config, so that `uses` depends on how the copies are doing. */
  readonly hasOldPods?: boolean;
  /** By cluster, the `floor` of its steps. */
  readonly surge?: Readonly<Record<string, number>>;
}

/** What a gate may look at. */
export interface GateContext {
  readonly desired: Desired;
  readonly stored: Stored;
  readonly now: number;
  /** Sorted by key. */
  readonly drafts: readonly Draft[];
  /** Those with a copy that leaves. Most decisions have none, and a walk over all drafts is dear. */
  readonly leaving: readonly Draft[];
  /** The pauses in force. */
  readonly pauses: readonly Pause[];
  readonly unreachable: ReadonlySet<string>;
  /** The clusters whose version and APIs the commit's charts have yet to be rendered for. */
  readonly unrendered?: ReadonlySet<string>;
  /** The names of servers that have several at once. */
  readonly twins?: ReadonlySet<string>;
  /** Absent where health cannot be seen. */
  readonly copies?: Copies;
  /** The copies with this installation's id, of objects whose bindings may not record them all. */
  readonly marked?: readonly { resource: ResourceRef; cluster: string; replicas?: number }[];
  /** The clusters that have yet to be searched for those. */
  readonly unsurveyed?: readonly string[];
  readonly order?: Order;
  /** A copy as the commit before had it. */
  readonly previous?: (key: string, cluster: string) => { source: Sourced; manifest: KubeObject } | undefined;
  /** The same as its rollout's last complete version has it. */
  readonly stable?: GateContext['previous'];
  /** By name. */
  readonly rollouts?: ReadonlyMap<string, Rollout>;
  /** Argo CD or Flux carries out the steps, from a branch. */
  readonly isPulled?: boolean;
  /** Set where Karmada carries out the steps. It takes a placement whole, and suspends and orders by itself. */
  readonly delegated?: { readonly catchingUp?: boolean };
  /** Set for the steps on Karmada's control plane, while there are rollouts. */
  readonly controlPlane?: ControlPlaneStaging;
  /** The clusters that a step reaches, where these are not simply its own. */
  readonly reach?: (draft: Draft) => readonly string[];
}

/** Nothing means "go". */
export type StepCheck = (step: Step, draft: Draft) => Wait | undefined;

/** What a gate adds to one object's change, whether or not any step waits. */
export interface Shape {
  /** Its binding is neither written nor deleted. */
  readonly freezes?: boolean;
  /** Stored on the binding, for the gate to read back. */
  readonly annotations: Readonly<Record<string, string | undefined>>;
  readonly steps?: ReadonlyMap<Step, Partial<Step>>;
  /** The keys of the objects whose copies may change it. */
  readonly awaits?: readonly string[];
}

/** A rule for what may happen now. Each function is called once a decision, and may give nothing if it has no say. */
export interface Gate {
  readonly steps?: (context: GateContext) => StepCheck | undefined;
  readonly shapes?: (context: GateContext) => ((draft: Draft) => Shape | undefined) | undefined;
  /** What it has to know in later decisions, and cannot note on a binding. */
  readonly remembers?: (context: GateContext) => Partial<FleetState>;
  /** While a Cluster in Git waits, it is reached as it was before. */
  readonly clusters?: (desired: Desired, stored: Stored) => ((declared: Cluster) => Wait | undefined) | undefined;
}
