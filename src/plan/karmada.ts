import type { Cluster, ClusterTaintPolicy } from '../api/cluster.ts';
import { isKind, isPropagationPolicy } from '../api/kinds.ts';
import type { KubeObject } from '../api/object.ts';
import type { PropagationPolicy } from '../api/policy.ts';
import { compareProblems, type Problem } from '../api/problem.ts';
import type { Sourced } from '../api/repository.ts';
import type { Path } from '../api/yaml/syntax.ts';
import { standardStrategy } from './assign/strategies.ts';
import { warning } from './words.ts';

const LONGEST_CLUSTER_NAME = 48;
const LONGEST_QUOTA_NAME = 63;

type WebhookRefusal = readonly [path: Path, why: string];

/** What Berth accepts and Karmada's API server or webhook would refuse. */
export function karmadaWarnings(objects: readonly Sourced[]): Problem[] {
  return objects
    .flatMap((source) =>
      [...objections(source.object)].map(([path, why]) =>
        warning(source, `would be refused by Karmada: ${why}.`, path),
      ),
    )
    .sort(compareProblems);
}

function objections(object: KubeObject): Iterable<WebhookRefusal> {
  if (isKind(object, 'Cluster')) return clusterObjections(object);
  if (isKind(object, 'FederatedResourceQuota') && object.metadata.name.length > LONGEST_QUOTA_NAME) {
    return [[['metadata', 'name'], `a quota's name has at most ${LONGEST_QUOTA_NAME} characters`]];
  }
  if (isKind(object, 'ClusterTaintPolicy')) return taintPolicyObjections(object);
  return isPropagationPolicy(object) ? [...policyObjections(object), ...placementObjections(object)] : [];
}

function* clusterObjections({ metadata: { name }, spec }: Cluster): Generator<WebhookRefusal> {
  if (name.length > LONGEST_CLUSTER_NAME || name.includes('.')) {
    yield [['metadata', 'name'], `a cluster's name has at most ${LONGEST_CLUSTER_NAME} characters, and no dot`];
  }
  for (const [index, { effect }] of spec?.taints?.entries() ?? []) {
    if (effect === 'PreferNoSchedule') yield [['spec', 'taints', index, 'effect'], 'use NoSchedule or NoExecute'];
  }
}

function* taintPolicyObjections({ spec }: ClusterTaintPolicy): Generator<WebhookRefusal> {
  for (const [index, { effect }] of spec.taints.entries()) {
    if (effect !== 'NoExecute') continue;
    yield [['spec', 'taints', index, 'effect'], 'NoExecute needs --allow-no-execute-taint-policy on its webhook'];
  }
}

function* policyObjections({ metadata, spec }: PropagationPolicy): Generator<WebhookRefusal> {
  for (const [index, { namespace, name }] of spec.resourceSelectors.entries()) {
    const at = ['spec', 'resourceSelectors', index];
    if (metadata.namespace && namespace && namespace !== metadata.namespace) {
      yield [[...at, 'namespace'], "it has to be the policy's own"];
    }
    if (spec.preemption === 'Always' && !name) yield [at, 'with preemption: Always, every selector needs a name'];
  }
  const { application } = spec.failover ?? {};
  if (application && !spec.propagateDeps) yield [['spec', 'failover', 'application'], 'it needs propagateDeps: true'];
  if (application?.gracePeriodSeconds !== undefined && !/^Grac/.test(application.purgeMode ?? 'Gracefully')) {
    yield [['spec', 'failover', 'application', 'gracePeriodSeconds'], 'it is only for purgeMode: Gracefully'];
  }
}

function* placementObjections({ spec: { placement = {} } }: PropagationPolicy): Generator<WebhookRefusal> {
  const at = (...path: Path) => ['spec', 'placement', ...path];
  const fields = (placement.spreadConstraints ?? []).map(
    (rule) => !rule.spreadByLabel && (rule.spreadByField ?? 'cluster'),
  );
  if (fields.some(Boolean) && !fields.includes('cluster')) {
    yield [at('spreadConstraints'), 'a spread by zone, region or provider needs a spreadByField: cluster beside it'];
  }
  for (const [index, field] of fields.entries()) {
    if (field && fields.indexOf(field) < index) yield [at('spreadConstraints', index), `it spreads by ${field} twice`];
  }
  for (const [index, { overflowAffinities }] of placement.clusterAffinities?.entries() ?? []) {
    if (!overflowAffinities?.length || standardStrategy(placement).weighsRoom) continue;
    yield [at('clusterAffinities', index, 'overflowAffinities'), 'it needs dynamic weights or Aggregated'];
  }
}
