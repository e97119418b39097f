import type { Binding } from '../api/binding.ts';
import { isPropagationPolicy } from '../api/kinds.ts';
import { describe, keyOf, refOf } from '../api/object.ts';
import type { Stored } from '../api/state.ts';
import { type DecisionCache, decide } from '../decide/decide.ts';
import type { Decision, Removal } from '../decide/types.ts';
import type { Desired } from '../gates/types.ts';
import { boundPolicy } from '../plan/rules.ts';
import type { PlannedBinding } from '../plan/types.ts';

/**
 * What the daemon decides under Karmada, once Karmada's detector has made bindings of a commit. `selected` are the
 * commit's objects that Berth schedules, as planned from their manifests.
 */
export function decideUnderKarmada(
  desired: Desired,
  stored: Stored,
  selected: readonly PlannedBinding[],
  { schedulerName, now, cache }: { schedulerName: string; now: number; cache: DecisionCache },
): Decision {
  const decideWith = (bindings: Binding[]) =>
    decide(desired, { stored: { ...stored, bindings }, karmada: { schedulerName } }, now, cache);
  const earlier = new Map(stored.bindings.map((binding) => [keyOf(binding.spec.resource), binding]));
  const policies = new Map(
    desired.repository.objects.flatMap(({ object }) =>
      isPropagationPolicy(object) ? [[describe(refOf(object)), object]] : [],
    ),
  );

  // A template whose removal is held keeps its binding, which goes on following its policy.
  const held = decideWith([]).templates?.removals.filter((removal) => removal.held) ?? [];
  const lingering = held.flatMap(({ resource }) => {
    const binding = earlier.get(keyOf(resource));
    const policy = binding && policies.get(describe(boundPolicy(binding)));
    return policy ? { ...binding, spec: { ...binding.spec, placement: policy.spec.placement } } : (binding ?? []);
  });
  const detected = selected.map(({ key, policy, record }): Binding => {
    const { metadata, spec, status } = earlier.get(key) ?? {};
    const annotations = {
      ...metadata?.annotations,
      'propagationpolicy.karmada.io/name': policy.namespace ? policy.name : '',
      'clusterpropagationpolicy.karmada.io/name': policy.namespace ? '' : policy.name,
    };
    const placed = { ...record.spec, schedulerName, clusters: spec?.clusters, requiredBy: undefined };
    return { ...record, metadata: { ...record.metadata, annotations }, spec: placed, status };
  });
  return decideWith([...lingering, ...detected]);
}

/** Karmada deletes every copy with its template, and keeps a binding whole while any of it waits. */
export function copiesLeaving({ changes, templates }: Decision, { bindings }: Stored): Removal[] {
  const clustersOf = new Map(bindings.map(({ spec }) => [keyOf(spec.resource), spec.clusters]));
  const frozen = new Set(changes.bindings.filter((change) => change.frozen).map(({ key }) => key));
  return [
    ...changes.removals.map((removal) => ({ ...removal, held: frozen.has(keyOf(removal.resource)) })),
    ...(templates?.removals ?? []).flatMap((removal) =>
      (clustersOf.get(keyOf(removal.resource)) ?? []).map(({ name }) => ({ ...removal, cluster: name })),
    ),
  ];
}
