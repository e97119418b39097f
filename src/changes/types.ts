import type { Binding, CopyStatus } from '../api/binding.ts';
import type { Config } from '../api/config.ts';
import type { ResourceRef } from '../api/object.ts';
import type { Live, Sourced } from '../api/repository.ts';
import type { Plan, PlannedBinding } from '../plan/types.ts';

/** What a member holds of one object, as far as Berth has seen. */
export interface Copy extends Omit<CopyStatus, 'clusterName'> {
  /** The replica count that Berth asked of the copy that this describes. */
  askedReplicas?: number;
}

export interface ChangeInput {
  readonly plan: Plan;
  readonly live: Live;
  readonly config: Config;
  readonly now: number;
  /** The repository's objects, for the policies of what has left the plan. */
  readonly objects?: readonly Sourced[];
  /** Ids from `Berth-Approve` trailers. */
  readonly approvals?: ReadonlySet<string>;
  /** Clusters that get no write. */
  readonly paused?: (cluster: string) => boolean;
  /** Without it health cannot be known, and a move shrinks as it grows. */
  readonly observe?: (cluster: string, key: string) => Copy | undefined;
  /** Whether a copy has been removed or released, so that its record may go. */
  readonly gone?: (cluster: string, key: string, resource: ResourceRef) => boolean;
}

export type Action =
  /** Hold the planned manifest. `replicas` is above the plan's share while other clusters grow. */
  | { readonly verb: 'apply'; readonly cluster: string; readonly replicas?: number }
  /** Leave the copy as it is. */
  | { readonly verb: 'keep'; readonly cluster: string; readonly why: string }
  /** `release` leaves the object running and gives up ownership. */
  | { readonly verb: 'remove' | 'release'; readonly cluster: string };

export interface BindingChange {
  readonly key: string;
  readonly resource: ResourceRef;
  /** Absent when the object has left the plan. */
  readonly planned?: PlannedBinding;
  readonly earlier?: Binding;
  /** The binding to store before acting. Absent when nothing is left of the object. It has no status. */
  readonly record?: Binding;
  /** One for each cluster that has or should have a copy, sorted by cluster. */
  readonly actions: readonly Action[];
  /** What a move in progress is waiting for. */
  readonly waitingFor?: string;
}

export interface Removal {
  readonly cluster: string;
  readonly resource: ResourceRef;
  /** Released rather than deleted. */
  readonly release: boolean;
  /** Waiting for approval. */
  readonly held: boolean;
}

/** Something that waits for a `Berth-Approve: id` trailer. */
export interface Hold {
  readonly id: string;
  readonly reason: string;
  /** One line for each thing held. */
  readonly items: readonly string[];
}

export interface ChangeSet {
  /** Sorted by key. */
  readonly bindings: readonly BindingChange[];
  /** Every copy that is to leave a cluster, now or once it may. */
  readonly removals: readonly Removal[];
  readonly hold?: Hold;
}
