import type { ResourceRef } from '../../api/object.ts';
import type { CheckAnswer } from '../../api/rollout.ts';
import type { RolloutRecord, UnitVersion } from '../../api/rollout-record.ts';
import type { ClusterValues } from '../../api/substitution.ts';
import type { Stages } from '../../plan/rollouts/stages.ts';
import type { RolloutUnit } from '../../plan/rollouts/units.ts';
import type { Bound } from '../../plan/sources/bounds.ts';

/** One rollout, with all that a decision knows of it. */
export interface Rollout {
  readonly unit: RolloutUnit;
  readonly record: RolloutRecord;
  /** By id. One that the store has lost is absent. */
  readonly versions: ReadonlyMap<string, UnitVersion>;
  readonly stages: Stages;
  /** The clusters of its source. Absent for the root. */
  readonly bound?: Bound;
  /** The keys of the Jobs that others wait for from afar, which run when the first cluster needs them. */
  readonly early: ReadonlySet<string>;
}

/** How one cluster is doing at the version in Git. */
export interface ClusterVerdict {
  /** `away` is kept from it by something that is no fault of the version's. `unseen` has yet to be looked at. */
  readonly is: 'healthy' | 'unhealthy' | 'failed' | 'away' | 'unseen';
  /** Finishes the sentence that the cluster's name begins. */
  readonly why?: string;
}

/** What a rollout can see of its clusters. */
export interface Sight {
  /** Those that the plan gives a copy. */
  readonly placed: ReadonlySet<string>;
  /** Those that have lost their copies, or have got none, by being out of reach. */
  readonly evacuated: ReadonlySet<string>;
  /** An object that the version brings or changes, and that no cluster fits. */
  readonly unschedulable?: ResourceRef;
  /** Why nothing can be sent to a cluster now, if so. */
  readonly awayOf: (cluster: string) => string | undefined;
  /** Absent where health cannot be seen. */
  readonly verdictOn?: (cluster: string) => ClusterVerdict;
  /** A number that changes when Git, the plan or an autoscaler scales a cluster's copies. Absent with no replicas. */
  readonly sizeOf: (cluster: string) => number | undefined;
  readonly siteOf: (cluster: string) => ClusterValues;
  readonly answers?: ReadonlyMap<string, CheckAnswer>;
}
