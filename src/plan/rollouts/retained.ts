import type { Binding, BindingSpec } from '../../api/binding.ts';
import type { Config } from '../../api/config.ts';
import { canonicalJson, valueAt } from '../../api/object.ts';
import { sourceOf, storedParts } from '../../api/parts.ts';
import type { PropagationPolicy } from '../../api/policy.ts';
import type { Sourced } from '../../api/repository.ts';
import { PLANNED_ANNOTATION, plannedSchema } from '../../api/rollout-record.ts';
import { POLICY_ANNOTATION, parseStored } from '../../api/stored.ts';
import { withValue } from '../../api/values.ts';
import { typeOf } from '../../api/workloads.ts';
import { NONE, obtain, remembered } from '../../lib/collections.ts';
import type { CachedObject } from '../cached-object.ts';
import { pathsOf } from '../item.ts';
import type { Match } from '../match.ts';
import { Memo } from '../memo.ts';
import type { Rules } from '../rules.ts';
import { makeRules, policyPath, policyRef, rulesOf, SOURCE_KIND } from '../rules.ts';

/** What older versions need of a plan, while a rollout keeps them on some clusters. */
export interface Retained {
  /** Their objects that Git no longer has. */
  readonly objects: readonly Sourced[];
  /** By an object's id, the keys of the config that its older versions use. */
  readonly uses: ReadonlyMap<string, readonly string[]>;
}

/** Git may have dropped the policy with the object, and no other policy was written with that object in mind. */
export function retainedRules(
  cached: CachedObject,
  claims: readonly Match<PropagationPolicy>[],
  stored: Binding | undefined,
): Rules | undefined {
  const parts = stored ? storedParts(stored) : NONE;
  const part = parts.find((one) => sourceOf(one) === cached.item.source?.sourceName) ?? parts[0];
  const path = part?.metadata.annotations?.[POLICY_ANNOTATION] ?? '';
  const still = claims.map(({ policy }) => rulesOf(policy)).find(({ ref }) => policyPath(ref) === path);
  const [kind = '', ...names] = path.split('/');
  const placement = part?.spec.placement;
  if (still || !part || !placement || kind === SOURCE_KIND) return still;
  const ref = policyRef(kind, { name: names.at(-1) as string, namespace: names.at(-2) });
  return cached.rules.for([path, canonicalJson(placement)], () => makeRules(ref, placement, part.spec));
}

/** Git's count is the one that was last recorded: a version is stored once, however it is scaled. */
export function atRecordedCount(sourced: Sourced, stored: Binding, kinds: Config['kinds']): Sourced {
  const parts = storedParts(stored);
  const { replicas } = (parts.find((one) => sourceOf(one) === sourced.sourceName) ?? stored).spec;
  const { replicasPath } = pathsOf(sourced.object, typeOf(sourced.object), kinds);
  if (!replicasPath || replicas === undefined || (valueAt(sourced.object, replicasPath) ?? 1) === replicas)
    return sourced;
  return obtain(countsOf(sourced), replicas, () => ({
    ...sourced,
    object: withValue(sourced.object, replicasPath, replicas),
  }));
}

const countsOf = remembered((_: Sourced) => new Map<number, Sourced>());
const wholeOf = remembered((_: BindingSpec) => new Memo<BindingSpec>());

/** A binding lists only the clusters whose version has its object. The planner goes on from the whole placement. */
export function withWholePlacement(binding: Binding): Binding {
  const text = binding.metadata.annotations?.[PLANNED_ANNOTATION];
  if (!text) return binding;
  const whole = () => ({ ...binding.spec, clusters: parseStored(plannedSchema, text) ?? binding.spec.clusters });
  return { ...binding, spec: wholeOf(binding.spec).for([text], whole) };
}
