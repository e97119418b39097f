import { isKind, isPropagationPolicy } from '../api/kinds.ts';
import { SCHEDULER_NAME } from '../api/marks.ts';
import type { KubeObject } from '../api/object.ts';
import type { PropagationPolicy } from '../api/policy.ts';
import type { Problem } from '../api/problem.ts';
import type { Sourced } from '../api/repository.ts';
import type { Path } from '../api/yaml/syntax.ts';
import { remembered } from '../lib/collections.ts';
import { builtInStrategy, DUPLICATED, DYNAMIC_WEIGHT, STATIC_WEIGHT, standardStrategy } from './assign/strategies.ts';
import { rulesOf } from './rules.ts';
import { warning } from './words.ts';

type Idle = readonly [path: Path, why: string];

/** A warning for each field that is set and that Berth does not act on. */
export const idleFields = remembered((source: Sourced): Problem[] =>
  [...idleIn(source)].map(([path, why]) => warning(source, `has no effect in Berth: ${why}.`, ['spec', ...path])),
);

function* idleIn(source: Sourced): Generator<Idle> {
  const object: KubeObject = source.object;
  if (isPropagationPolicy(object)) {
    yield* idleInPolicy(object.spec);
    yield* idleInPlacement(source as Sourced<PropagationPolicy>);
  } else if (isKind(object, 'Cluster')) {
    const { resourceModels, impersonatorSecretRef, proxyHeader, taints = [] } = object.spec ?? {};
    if (resourceModels?.length) yield [['resourceModels'], 'room comes from status.resourceSummary'];
    if (impersonatorSecretRef) yield [['impersonatorSecretRef'], 'Berth acts as the user of secretRef'];
    if (proxyHeader) yield [['proxyHeader'], "put a proxy's user and password in proxyURL"];
    for (const [index, { effect }] of taints.entries()) {
      if (effect === 'PreferNoSchedule') yield [['taints', index, 'effect'], 'only NoSchedule and NoExecute count'];
    }
  } else if (isKind(object, 'MultiClusterService')) {
    if (object.spec.ports?.length) yield [['ports'], 'all ports of the Service are shared'];
    if (object.spec.range?.clusterNames?.length) yield [['range'], 'use providerClusters and consumerClusters'];
  } else if (isKind(object, 'WorkloadRebalancer') && object.spec.ttlSecondsAfterFinished !== undefined) {
    yield [['ttlSecondsAfterFinished'], 'a rebalancer acts once, and stays until it is removed from Git'];
  }
}

function* idleInPolicy(spec: PropagationPolicy['spec']): Generator<Idle> {
  if (spec.association) yield [['association'], 'use propagateDeps'];
  if (spec.activationPreference) yield [['activationPreference'], 'a change to a policy applies at once'];
  if (spec.preemption === 'Never') yield [['preemption'], 'the best policy wins, whichever came first'];
  if (spec.schedulerName && ![SCHEDULER_NAME, 'default-scheduler'].includes(spec.schedulerName)) {
    yield [['schedulerName'], 'it chooses a scheduler only under --deliver karmada'];
  }
  for (const kind of ['application', 'cluster'] as const) {
    if (spec.failover?.[kind]?.statePreservation)
      yield [['failover', kind, 'statePreservation'], 'no state is carried over'];
  }
}

function* idleInPlacement(source: Sourced<PropagationPolicy>): Generator<Idle> {
  const { placement, assigner } = rulesOf(source);
  // Undefined for a plugin, which is given static weights and nothing else of the placement.
  const strategy = assigner ? builtInStrategy(assigner) : standardStrategy(placement);
  const { weightPreference: weights, replicaDivisionPreference: division } = placement.replicaScheduling ?? {};
  const at = (...path: Path) => ['placement', 'replicaScheduling', ...path];
  const byAssigner = assigner && `the assigner ${assigner} divides the replicas`;
  if (strategy === DUPLICATED && division) {
    yield [at('replicaDivisionPreference'), byAssigner || 'it is for Divided replicas'];
  }
  const whyNot = byAssigner || 'it is for Divided, Weighted replicas';
  if (weights?.dynamicWeight && strategy !== DYNAMIC_WEIGHT) yield [at('weightPreference', 'dynamicWeight'), whyNot];
  if (weights?.staticWeightList?.length && strategy && strategy !== STATIC_WEIGHT) {
    const why = strategy === DYNAMIC_WEIGHT ? 'dynamicWeight replaces it' : whyNot;
    yield [at('weightPreference', 'staticWeightList'), why];
  }
  for (const [index, { overflowAffinities }] of placement.clusterAffinities?.entries() ?? []) {
    if (!overflowAffinities?.length || strategy?.weighsRoom) continue;
    yield [['placement', 'clusterAffinities', index, 'overflowAffinities'], 'it needs dynamic weights or Aggregated'];
  }
}
