import { durationOf } from '../../api/duration.ts';
import type { RolloutPolicy, StageSpec } from '../../api/rollout.ts';
import { LAST_STAGE } from '../../api/rollout.ts';
import { matchesCluster } from '../../api/selectors.ts';
import { NONE, obtain, remembered } from '../../lib/collections.ts';
import type { ClusterSet } from '../fleet/cluster-info.ts';
import { namesOf } from '../targets.ts';

export interface Stage extends Omit<StageSpec, 'clusters'> {
  /** Those that it takes, sorted. */
  readonly clusters: readonly string[];
  readonly soakMs: number;
  /** Its choice matches no cluster of the fleet. A typo must not skip the canary. */
  readonly matchesNothing: boolean;
}

export interface Stages {
  readonly all: readonly Stage[];
  readonly ofCluster: ReadonlyMap<string, Stage>;
}

const known = remembered((_: ClusterSet) => new WeakMap<RolloutPolicy, Stages>());

/** The first stage that matches takes a cluster, and those that are left are a last stage of their own. */
export function stagesOf(policy: RolloutPolicy, fleet: ClusterSet): Stages {
  return obtain(known(fleet), policy, () => {
    const given = policy.spec.stages ?? NONE;
    const specs: readonly StageSpec[] = given.every(({ clusters }) => clusters)
      ? [...given, { name: LAST_STAGE }]
      : given;
    const ofCluster = new Map<string, Stage>();
    const all = specs.map((spec) => {
      const matching = fleet.clusters.filter(({ facts }) => matchesCluster(spec.clusters, facts));
      const stage = {
        ...spec,
        clusters: namesOf(matching).filter((name) => !ofCluster.has(name)),
        soakMs: durationOf(spec.soak ?? '') ?? 0,
        matchesNothing: spec.clusters !== undefined && matching.length === 0 && fleet.clusters.length > 0,
      };
      for (const name of stage.clusters) ofCluster.set(name, stage);
      return stage;
    });
    return { all, ofCluster };
  });
}

/** How many of a stage's clusters may be on their way at once. A percentage is rounded down, and never to none. */
export function mostAtOnce({ maxClusters }: Pick<StageSpec, 'maxClusters'>, total: number): number {
  if (typeof maxClusters !== 'string') return maxClusters ?? total;
  const amount = Number.parseFloat(maxClusters);
  return Math.max(1, Math.floor(maxClusters.endsWith('%') ? (total * amount) / 100 : amount));
}
