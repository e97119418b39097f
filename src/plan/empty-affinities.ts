import type { ClusterAffinity } from '../api/common.ts';
import { isKind, isPropagationPolicy } from '../api/kinds.ts';
import type { KubeObject } from '../api/object.ts';
import type { OverridePolicy } from '../api/override.ts';
import type { Problem } from '../api/problem.ts';
import type { Sourced } from '../api/repository.ts';
import { matchesCluster } from '../api/selectors.ts';
import type { Path } from '../api/yaml/syntax.ts';
import { remembered } from '../lib/collections.ts';
import type { ClusterSet } from './fleet/cluster-info.ts';
import { Memo } from './memo.ts';
import { overrideRulesOf } from './render/overrides.ts';
import { fieldWarning } from './words.ts';

type AffinityField = readonly [path: Path, affinity: ClusterAffinity | undefined, consequence: string];

const memoOf = remembered((_: Sourced) => new Memo<readonly Problem[]>());

/** A warning for each choice of clusters in a policy that matches none. */
export function emptyAffinities(source: Sourced, fleet: ClusterSet): readonly Problem[] {
  return memoOf(source).for([fleet], () =>
    [...affinitiesOf(source)].flatMap(([path, affinity, consequence]) => {
      // A name that does not exist has a warning of its own.
      if (!affinity || affinity.clusterNames?.some((name) => !fleet.byName.has(name))) return [];
      if (fleet.clusters.some(({ facts }) => matchesCluster(affinity, facts))) return [];
      return fieldWarning(source, `matches no cluster, so ${consequence}.`, path);
    }),
  );
}

function* affinitiesOf(source: Sourced): Generator<AffinityField> {
  const { object } = source;
  if (isKind(object, 'ClusterTaintPolicy')) {
    yield [['spec', 'targetClusters'], object.spec.targetClusters, 'none is ever tainted'];
  } else if (isKind(object, 'OverridePolicy') || isKind(object, 'ClusterOverridePolicy')) {
    for (const { path, targetCluster } of overrideRulesOf(source as Sourced<OverridePolicy>)) {
      yield [[...path, 'targetCluster'], targetCluster, 'its overriders apply nowhere'];
    }
  } else yield* placementAffinities(object);
}

function* placementAffinities(object: KubeObject): Generator<AffinityField> {
  if (!isPropagationPolicy(object)) return;
  const { clusterAffinity, clusterAffinities = [], replicaScheduling } = object.spec.placement ?? {};
  const at = (...path: Path) => ['spec', 'placement', ...path];
  yield [at('clusterAffinity'), clusterAffinity, 'the policy can place nothing'];
  for (const [index, term] of clusterAffinities.entries()) {
    yield [at('clusterAffinities', index), term, 'it adds no cluster to choose from'];
    for (const [tier, overflow] of term.overflowAffinities?.entries() ?? []) {
      yield [at('clusterAffinities', index, 'overflowAffinities', tier), overflow, 'nothing overflows to it'];
    }
  }
  for (const [index, { targetCluster }] of replicaScheduling?.weightPreference?.staticWeightList?.entries() ?? []) {
    const path = at('replicaScheduling', 'weightPreference', 'staticWeightList', index, 'targetCluster');
    yield [path, targetCluster, 'its weight counts for nothing'];
  }
}
