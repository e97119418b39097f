import type { QuotaRecord } from '../../api/quota.ts';

/** One entry of a quota's `overall`, in quantities. */
export interface QuotaResource {
  readonly name: string;
  readonly hard: string;
  /** Absent where it is not counted. */
  readonly used?: string;
  /** What would be used if no workload were held. Absent where that is no more. */
  readonly wanted?: string;
  /** More is used than it allows, as after it was lowered. */
  readonly over?: boolean;
}

export interface PlannedQuota {
  readonly namespace: string;
  readonly name: string;
  /** Absent for the root. */
  readonly source?: string;
  readonly resources: QuotaResource[];
}

/** What its quotas make of one workload. */
export interface QuotaVerdict {
  readonly record: QuotaRecord;
  /** Why the commit that brings this is refused. It finishes a sentence that begins with the workload's name. */
  readonly error?: string;
}
