import type { Cluster, ClusterStatus } from '../../api/cluster.ts';
import { mergeConditions } from '../../api/common.ts';
import { isKind } from '../../api/kinds.ts';
import { canonicalJson, timestamp } from '../../api/object.ts';
import type { Repository } from '../../api/repository.ts';
import type { Hold } from '../../changes/types.ts';
import { remedyStatus } from '../../plan/remedies.ts';
import type { PlannedCluster } from '../../plan/types.ts';
import type { Pass } from '../types.ts';
import type { Hub } from './hub.ts';
import { differs, type HubKind } from './kind.ts';
import { vetRoutes } from './routes.ts';
import type { Writes } from './writes.ts';

/** The inventory as one pass found it. */
export interface Intake {
  readonly repository: Repository;
  readonly holds: readonly Hold[];
  readonly stored: readonly Cluster[];
}

export interface InventoryPlan {
  readonly clusters: readonly PlannedCluster[];
  /** Whether a binding still records a copy on a cluster. */
  readonly inUse: (cluster: string) => boolean;
  /** The Clusters that were planned with. Absent where their status is another controller's to write. */
  readonly observed?: readonly Cluster[];
  readonly now: number;
}

export function declaredClusters({ objects }: Pick<Repository, 'objects'>): Cluster[] {
  return objects.flatMap(({ object }) => (isKind(object, 'Cluster') ? [object] : []));
}

/** A Cluster's status with the remedy actions that the plan has in force. */
export function statusWithRemedies(
  status: ClusterStatus | undefined,
  planned: PlannedCluster,
  now: number,
): ClusterStatus {
  const { remedyActions, condition } = remedyStatus(planned);
  const conditions = mergeConditions(status?.conditions, condition ? [condition] : [], timestamp(now));
  return {
    ...status,
    ...(conditions.length > 0 && { conditions }),
    remedyActions:
      remedyActions.length > 0 ? [...remedyActions] : status?.remedyActions?.length ? undefined : status?.remedyActions,
  };
}

/** The Clusters on the hub. */
export class Inventory {
  readonly #clusters: HubKind<Cluster>;

  constructor(private readonly hub: Hub) {
    this.#clusters = hub.watchKind('Cluster', {
      onChange: (now, before) => (differs(now, before) || now?.status !== before?.status) && hub.context.replan(),
    });
  }

  get stored(): Cluster[] {
    return this.#clusters.informer.values();
  }

  /** Records which commit is in force, before anything is done for it, and holds back what would misroute a Secret. */
  async take({ repository, revision, approvals }: Pass): Promise<Intake> {
    const { stored } = this;
    const remembered = JSON.parse(this.hub.recall().routes ?? '{}');
    const vetted = vetRoutes(repository, stored, remembered, approvals);
    await this.hub.remember({ revision, approvals: approvals.join(' '), routes: canonicalJson(vetted.trusted) });
    return { repository: vetted.repository, holds: vetted.holds, stored };
  }

  async record({ stored }: Intake, { clusters, inUse, observed, now }: InventoryPlan, writes: Writes): Promise<void> {
    const kind = this.#clusters;
    const bases = new Map(stored.map((cluster) => [cluster.metadata.name, cluster]));
    const views = observed && new Map(observed.map((cluster) => [cluster.metadata.name, cluster]));
    const frozen = this.hub.isPaused();
    const write = async (planned: PlannedCluster) => {
      const { name, declaration, removed } = planned;
      const basis = bases.get(name);
      if (removed && basis && !inUse(name) && !this.hub.isPaused(name)) {
        await writes.attempt(basis, () => kind.remove(basis));
        return;
      }
      let current = basis;
      const writeStatus = async (target: Cluster) => {
        const status = statusWithRemedies(views?.get(name)?.status, planned, now);
        if (!views || canonicalJson(status) === canonicalJson(target.status ?? {})) return;
        await writes.attempt({ ...target, status }, async () => {
          current = await kind.setStatus(target, status);
        });
      };
      // A condition goes before the taint that it causes. After a crash the other order would lift the taint again.
      if (basis) await writeStatus(basis);
      if (!declaration || frozen || kind.holding(declaration)) return;
      await writes.attempt(declaration, async () => {
        current = await kind.declare(declaration, current);
      });
      if (!basis && current) await writeStatus(current);
    };
    await Promise.all(clusters.map(write));
  }
}
