import type { ClusterInfo } from '../fleet/cluster-info.ts';
import type { OfferedCluster } from '../plugin.ts';

/** A cluster that passed the filters, for one object. */
export interface FeasibleCluster extends OfferedCluster {
  readonly info: ClusterInfo;
  /** 0 in the affinity term itself, then 1 and up in its overflow tiers. */
  readonly tier: number;
  /** It has the object now, if only at zero replicas. */
  readonly present: boolean;
  /** It has something that the object is there for. */
  readonly near: boolean;
}
