import type { Site } from '../fleet/site.ts';
import type { OfferedCluster } from '../plugin.ts';

/** A cluster that passed the filters, for one object. */
export interface Candidate extends OfferedCluster {
  readonly site: Site;
  /** 0 in the affinity term itself, then 1 and up in its overflow tiers. */
  readonly tier: number;
  /** It has the object now, if only at zero replicas. */
  readonly holds: boolean;
}
