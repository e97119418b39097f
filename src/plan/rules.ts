import type { Binding, BindingSpec } from '../api/binding.ts';
import { canonicalJson, digest, type ObjectMeta } from '../api/object.ts';
import type { Placement, PropagationPolicy } from '../api/policy.ts';
import type { Sourced } from '../api/repository.ts';
import { defined, obtain, remembered } from '../lib/collections.ts';
import type { Bound } from './sources/bounds.ts';
import type { PolicyRef } from './types.ts';

const ASSIGNER_ANNOTATION = 'berth.dev/assigner';
const OPTIONS_ANNOTATION = 'berth.dev/assigner-options';

/** What a policy hands down to its bindings as it is. */
export type PolicySettings = Pick<
  BindingSpec,
  'propagateDeps' | 'failover' | 'conflictResolution' | 'suspension' | 'preserveResourcesOnDeletion'
>;

/** How to place an object, whether a policy, a MultiClusterService or one of Karmada's bindings says it. */
export interface Rules {
  readonly ref: PolicyRef;
  readonly placement: Placement;
  /** Equal for equal placements, which then share their filtering. */
  readonly placementId: string;
  readonly settings: PolicySettings;
  readonly assigner?: string;
  readonly options: unknown;
  readonly priorityClass?: string;
  readonly dependentOverrides?: readonly string[];
  readonly bound?: Bound;
  /** Why they cannot be followed. */
  readonly fault?: string;
}

export function policyRef(kind: string, { namespace, name }: Pick<ObjectMeta, 'namespace' | 'name'>): PolicyRef {
  return namespace ? { kind, namespace, name } : { kind, name };
}

export function makeRules(
  ref: PolicyRef,
  placement: Placement,
  { propagateDeps, failover, conflictResolution, suspension, preserveResourcesOnDeletion }: PolicySettings,
  annotations: ObjectMeta['annotations'] = {},
): Rules {
  const settings = defined({ propagateDeps, failover, conflictResolution, suspension, preserveResourcesOnDeletion });
  const assigner = annotations[ASSIGNER_ANNOTATION]?.trim() || undefined;
  const rules = { ref, placement, placementId: digest(canonicalJson(placement)), settings, assigner, options: {} };
  try {
    return { ...rules, options: JSON.parse(annotations[OPTIONS_ANNOTATION] || '{}') };
  } catch {
    return { ...rules, fault: `The annotation ${OPTIONS_ANNOTATION} of its policy is not JSON.` };
  }
}

export const rulesOf = remembered(
  ({ object: { kind, metadata, spec } }: Sourced<PropagationPolicy>): Rules => ({
    ...makeRules(policyRef(kind, metadata), spec.placement ?? {}, spec, metadata.annotations),
    priorityClass: spec.schedulePriority?.priorityClassName,
    dependentOverrides: spec.dependentOverrides,
  }),
);

/** Stands where a policy's kind would, for an object that only its source places. */
export const SOURCE_KIND = 'Source';

/** Whether an object is placed in its own right, and not for the sake of another. */
export const isSelected = ({ kind }: PolicyRef): boolean => kind.endsWith('PropagationPolicy') || kind === SOURCE_KIND;

const sourceRules = remembered((_: Bound) => new Map<string, Rules>());
const boundRules = remembered((_: Bound) => new WeakMap<Rules, Rules>());

/** An object of a source that no policy selects is Duplicated. One with no cluster to go to is not placed at all. */
export function rulesWithin(
  rules: Rules | undefined,
  bound: Bound | undefined,
  sourceName?: string,
): Rules | undefined {
  if (!bound) return rules;
  if (bound.names.length === 0) return undefined;
  if (rules) return obtain(boundRules(bound), rules, () => ({ ...rules, bound }));
  if (sourceName === undefined) return undefined;
  return obtain(sourceRules(bound), sourceName, (name) => ({
    ...makeRules({ kind: SOURCE_KIND, name }, {}, {}),
    bound,
  }));
}

/** The policy that Karmada made a binding from, or the binding itself where it names none. */
export function boundPolicy({ kind, metadata }: Binding): PolicyRef {
  const marks = metadata.annotations ?? {};
  const local = marks['propagationpolicy.karmada.io/name'];
  const global = marks['clusterpropagationpolicy.karmada.io/name'];
  if (local) return policyRef('PropagationPolicy', { namespace: metadata.namespace, name: local });
  return global ? { kind: 'ClusterPropagationPolicy', name: global } : policyRef(kind, metadata);
}

/** As the annotation `berth.dev/policy` gives it. */
export function policyPath({ kind, namespace, name }: PolicyRef): string {
  return namespace ? `${kind}/${namespace}/${name}` : `${kind}/${name}`;
}
