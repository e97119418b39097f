import { z } from 'zod';
import { CEILING_ANNOTATION, parseCeiling } from '../../api/ceiling.ts';
import { type Cluster, type Remedy, TRAFFIC_CONTROL } from '../../api/cluster.ts';
import type { LabelSelector } from '../../api/common.ts';
import { cannotBe, each, type Fault, quoted } from '../../api/fault.ts';
import { isRolloutPolicy, type KarmadaKind, KINDS } from '../../api/kinds.ts';
import { type KubeObject, valueAt } from '../../api/object.ts';
import type { OverridePolicy } from '../../api/override.ts';
import type { PropagationPolicy } from '../../api/policy.ts';
import { messageOf } from '../../api/problem.ts';
import { nearest } from '../../api/suggest.ts';
import { fieldsNamed } from '../../api/values.ts';
import type { Path } from '../../api/yaml/syntax.ts';
import { obtain } from '../../lib/collections.ts';
import { cronFederatedHpaFaults, federatedHpaFaults } from './autoscaling.ts';
import { DNS_LABEL, DNS_SUBDOMAIN, nameFaults } from './identity.ts';
import { quotaFaults } from './quota.ts';
import { rolloutFaults, withRolloutAdvice } from './rollout.ts';
import { dropEmptyFields, schemaFaults } from './schema.ts';
import { quantityFaults } from './workload.ts';

const schemas = new Map<KarmadaKind, z.ZodType>();

export const schemaOf = (kind: KarmadaKind): z.ZodType => obtain(schemas, kind, wholeSchema);

function wholeSchema(kind: KarmadaKind): z.ZodType {
  const { spec, status = z.unknown() } = KINDS[kind];
  const header = { apiVersion: z.string(), kind: z.string(), metadata: z.unknown() };
  return z.strictObject({ ...header, spec, status: status.optional() });
}

/** Checks one of Karmada's objects, and reads its empty fields as Karmada would, in place. */
export function karmadaFaults(object: KubeObject, kind: KarmadaKind): Fault[] {
  const schema = schemaOf(kind);
  dropEmptyFields(schema, object);
  if (kind !== 'Cluster') object.spec ??= {};
  const faults = schemaFaults(schema, object);
  // The rules below trust the shape of what they read.
  if (faults.length > 0) return isRolloutPolicy(object) ? faults.map((one) => withRolloutAdvice(object, one)) : faults;
  return [...selectorFaults(object.spec, ['spec']), ...(RULES[kind]?.(object as never) ?? [])];
}

const RULES: Partial<Record<KarmadaKind, (object: never) => Iterable<Fault>>> = {
  Cluster: clusterFaults,
  PropagationPolicy: propagationFaults,
  ClusterPropagationPolicy: propagationFaults,
  OverridePolicy: overrideFaults,
  ClusterOverridePolicy: overrideFaults,
  FederatedResourceQuota: quotaFaults,
  Remedy: remedyFaults,
  FederatedHPA: federatedHpaFaults,
  CronFederatedHPA: cronFederatedHpaFaults,
  RolloutPolicy: rolloutFaults,
  ClusterRolloutPolicy: rolloutFaults,
};

const conflict = (path: Path, other: string): Fault => ({
  path,
  text: `cannot be used with ${other}. Keep one of them.`,
});

export function* capacityFaults(cluster: KubeObject): Generator<Fault> {
  for (const part of ['allocatable', 'allocated', 'allocating']) {
    yield* quantityFaults(each(cluster, `status.resourceSummary.${part}.*`));
  }
}

function* ceilingFaults({ metadata }: Cluster): Generator<Fault> {
  const text = metadata.annotations?.[CEILING_ANNOTATION];
  try {
    if (text !== undefined) parseCeiling(text);
  } catch (error) {
    yield { path: ['metadata', 'annotations', CEILING_ANNOTATION], text: `${messageOf(error)}.` };
  }
}

function* clusterFaults(cluster: Cluster): Generator<Fault> {
  yield* ceilingFaults(cluster);
  const { zone, zones, apiEndpoint, taints = [] } = cluster.spec ?? {};
  if (zone && zones?.length && !zones.includes(zone)) yield conflict(['spec', 'zone'], 'zones that leave it out');
  if (apiEndpoint && !(/^https?:\/\//.test(apiEndpoint) && URL.canParse(apiEndpoint))) {
    yield { path: ['spec', 'apiEndpoint'], text: 'has to be a URL, such as https://api.example.com:6443.' };
  }
  for (const [index, { timeAdded }] of taints.entries()) {
    if (timeAdded && !(/^\d{4}-\d\d-\d\dT.*(Z|[-+]\d\d:\d\d)$/.test(timeAdded) && Date.parse(timeAdded) >= 0)) {
      yield { path: ['spec', 'taints', index, 'timeAdded'], text: 'has to be a time, such as 2026-01-31T09:00:00Z.' };
    }
  }
  for (const field of ['secretRef', 'impersonatorSecretRef'] as const) {
    const ref = cluster.spec?.[field];
    if (ref?.name) yield* nameFaults(ref.name, ['spec', field, 'name'], DNS_SUBDOMAIN);
    if (ref?.name) yield* nameFaults(ref.namespace, ['spec', field, 'namespace'], DNS_LABEL);
  }
  yield* capacityFaults(cluster);
}

function* propagationFaults({ spec: { placement = {}, suspension } }: PropagationPolicy): Generator<Fault> {
  const at = (...path: Path) => ['spec', 'placement', ...path];
  if (placement.clusterAffinity && placement.clusterAffinities?.length) {
    yield conflict(at('clusterAffinities'), 'clusterAffinity');
  }
  yield* repeatedNames(placement.clusterAffinities, at('clusterAffinities'));
  for (const [index, { overflowAffinities }] of placement.clusterAffinities?.entries() ?? []) {
    yield* repeatedNames(overflowAffinities, at('clusterAffinities', index, 'overflowAffinities'));
  }
  for (const [index, spread] of placement.spreadConstraints?.entries() ?? []) {
    const { spreadByField, spreadByLabel, minGroups = 1, maxGroups } = spread;
    const field = (name: string) => at('spreadConstraints', index, name);
    if (spreadByField && spreadByLabel) yield conflict(field('spreadByLabel'), 'spreadByField');
    // Karmada's documented default, which policies written for it rely on.
    if (!spreadByField && !spreadByLabel) spread.spreadByField = 'cluster';
    if (maxGroups && minGroups > maxGroups) {
      yield { path: field('minGroups'), text: `is ${minGroups}, above maxGroups (${maxGroups}).` };
    }
  }
  for (const [index, { operator, value }] of placement.clusterTolerations?.entries() ?? []) {
    if (operator === 'Exists' && value) yield conflict(at('clusterTolerations', index, 'value'), 'operator: Exists');
  }
  if (suspension?.dispatching && suspension.dispatchingOnClusters?.clusterNames?.length) {
    yield conflict(['spec', 'suspension', 'dispatchingOnClusters'], 'dispatching: true');
  }
}

function* repeatedNames(terms: { affinityName: string }[] | undefined, path: Path): Generator<Fault> {
  const seen = new Set<string>();
  for (const [index, { affinityName }] of terms?.entries() ?? []) {
    if (seen.has(affinityName)) {
      yield {
        path: [...path, index, 'affinityName'],
        text: `repeats ${quoted(affinityName)}. Give each its own name.`,
      };
    }
    seen.add(affinityName);
  }
}

const POINTERS = ['plaintext.*.path', 'imageOverrider.*.predicate.path', 'fieldOverrider.*.fieldPath'].concat(
  ['json', 'yaml'].map((format) => `fieldOverrider.*.${format}.*.subPath`),
);

function* overrideFaults(policy: OverridePolicy): Generator<Fault> {
  const { overrideRules, targetCluster, overriders } = policy.spec;
  if (overrideRules?.length && (targetCluster || Object.keys(overriders ?? {}).length > 0)) {
    yield conflict(['spec', targetCluster ? 'targetCluster' : 'overriders'], 'overrideRules');
  }
  for (const [, from] of [...each(policy, 'spec.overriders'), ...each(policy, 'spec.overrideRules.*.overriders')]) {
    for (const [pointer, path] of POINTERS.flatMap((pattern) => each(policy, pattern, from))) {
      if (!String(pointer).startsWith('/')) yield { path, text: 'has to be a JSON pointer, such as /spec/replicas.' };
    }
    for (const [edit, path] of each(policy, 'fieldOverrider.*', from)) {
      if (valueAt(edit, ['json', 0]) && valueAt(edit, ['yaml', 0])) yield conflict([...path, 'yaml'], 'json');
    }
  }
}

/** Karmada takes any word in these two fields, so a near miss would silently never fire. */
function* remedyFaults(remedy: Remedy): Generator<Fault> {
  const fields = {
    'spec.actions.*': [TRAFFIC_CONTROL],
    'spec.decisionMatches.*.clusterConditionMatch.conditionStatus': ['True', 'False', 'Unknown'],
  };
  for (const [pattern, words] of Object.entries(fields)) {
    for (const [value, path] of each(remedy, pattern)) {
      const meant = nearest(String(value), words);
      if (meant && meant !== value) yield cannotBe(path, value, `Did you mean "${meant}"?`);
    }
  }
}

/** `In` with no values matches nothing and `NotIn` everything, which is never what was meant. */
export function* selectorFaults(value: unknown, at: Path): Generator<Fault> {
  for (const [selector, path] of fieldsNamed<LabelSelector>(value, ['labelSelector', 'fieldSelector'], at)) {
    for (const [index, { operator, values }] of selector.matchExpressions?.entries() ?? []) {
      const takesValues = operator === 'In' || operator === 'NotIn';
      if (takesValues === Boolean(values?.length)) continue;
      const text = takesValues ? 'needs at least one value with In and NotIn.' : 'is only for In and NotIn.';
      yield { path: [...path, 'matchExpressions', index, 'values'], text };
    }
  }
}
