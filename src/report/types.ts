import type { Problem } from '../api/problem.ts';
import type { Live } from '../api/repository.ts';
import type { ChangeSet, Hold } from '../changes/types.ts';
import type { Plan } from '../plan/types.ts';

export type DeliveryMode = 'direct' | 'git' | 'karmada';

export interface Pause {
  /** Absent for the whole fleet. */
  readonly cluster?: string;
  readonly by: string;
  readonly reason?: string;
  readonly since: string;
  readonly until?: string;
}

/** What came of a pass. Its text has been through the redactor. */
export interface Report {
  readonly mode: DeliveryMode;
  /** The source commit in force. */
  readonly revision: string;
  /** A later commit that was refused. Its errors are among the problems. */
  readonly refused?: string;
  readonly plan: Plan;
  readonly changes: ChangeSet;
  /** Clusters and bindings as they are stored, with their statuses. */
  readonly live: Live;
  readonly problems: readonly Problem[];
  readonly holds: readonly Hold[];
  readonly pauses: readonly Pause[];
  /** False when nothing observes the members, so that health is unknown. */
  readonly observed: boolean;
}
