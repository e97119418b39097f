import type { ResourceRef } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { Live, Repository } from '../api/repository.ts';
import type { RolloutStatus } from '../api/rollout-record.ts';
import type { FleetState, Pause } from '../api/state.ts';
import type { SourceStanding } from '../api/tenancy.ts';
import type { BindingChange, ChangeSet } from '../decide/types.ts';
import type { Hold, ObservedCopy } from '../gates/types.ts';
import type { Placements, Plan } from '../plan/types.ts';

export const DELIVERY_MODES = ['direct', 'git', 'karmada'] as const;
export type DeliveryMode = (typeof DELIVERY_MODES)[number];

/** What came of a pass. Its text has been through the redactor. */
export interface Report {
  readonly mode: DeliveryMode;
  /** The source commit in force. */
  readonly revision: string;
  /** A later commit that was refused. Its errors are among the problems. */
  readonly refused?: string;
  /** The names of the sources of the commit in force. */
  readonly sources?: readonly string[];
  /** Of those that have commits of their own. */
  readonly standings?: readonly SourceStanding[];
  /** By tenant in the main repository, the commit that brought its errors or its unschedulable objects. */
  readonly failingSince?: ReadonlyMap<string, string>;
  /** What is in force. */
  readonly repository?: Pick<Repository, 'config' | 'objects'>;
  readonly plan: Placements & Pick<Plan, 'trace'>;
  readonly changes: Pick<ChangeSet, 'bindings' | 'removals'>;
  /** Clusters and bindings as they are stored, with their statuses. */
  readonly live: Live;
  readonly state: FleetState;
  readonly problems: readonly Problem[];
  readonly holds: readonly Hold[];
  /** Absent where there is no RolloutPolicy. */
  readonly rollouts?: readonly RolloutStatus[];
  /** Absent until a pass has decided something. */
  readonly sightings?: Sightings;
  readonly pauses: readonly Pause[];
  /** False when nothing observes the members, so that health is unknown. */
  readonly observed: boolean;
}

/** What the delivery sees at this moment. Bindings' statuses would not do: they may be of an older version. */
export interface Sightings {
  readonly bindings: readonly BindingChange[];
  /** Under Karmada. */
  readonly templates?: readonly BindingChange[];
  /** Absent where nothing watches. Under Karmada it knows only the control plane. */
  readonly copyOn?: (cluster: string, key: string) => ObservedCopy | undefined;
  readonly generationOf?: (template: ResourceRef) => number | undefined;
  /** How long after a commit Karmada may still be acting on it unseen. */
  readonly settleMs?: number;
  readonly redact: (text: string) => string;
  readonly now: number;
}
