import { AUTOSCALING } from '../api/autoscaling.ts';
import { type Binding, bindingsByKey } from '../api/binding.ts';
import { isPropagationPolicy } from '../api/kinds.ts';
import { keyOf, type ObjectMeta, refOf } from '../api/object.ts';
import type { PropagationPolicy } from '../api/policy.ts';
import type { Stored } from '../api/state.ts';
import { POLICY_ANNOTATION } from '../api/stored.ts';
import { type DecisionCache, decide } from '../decide/decide.ts';
import type { Decision, Removal } from '../decide/types.ts';
import { copyId, type Desired } from '../gates/types.ts';
import { groupBy } from '../lib/collections.ts';
import type { Redactor } from '../lib/redact.ts';
import { policyPath } from '../plan/rules.ts';
import type { PlannedBinding } from '../plan/types.ts';
import type { ManifestDiff } from '../report/manifest-diff.ts';
import { manifestDiffs } from '../report/manifest-diff.ts';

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
    decide(desired, { stored: { ...stored, bindings }, karmada: { schedulerName, templates: new Map() } }, now, cache);
  const earlier = bindingsByKey(stored.bindings);
  const policies = new Map<string | undefined, PropagationPolicy>(
    desired.repository.objects.flatMap(({ object }) =>
      isPropagationPolicy(object) ? [[policyPath(refOf(object)), object]] : [],
    ),
  );

  // A template whose removal is held, or waits for a rollout, keeps its binding, which goes on following its policy.
  const { templates } = decideWith(desired.skipsStages ? [] : [...stored.bindings]);
  const held = templates?.removals.filter((removal) => removal.held) ?? [];
  const retained = templates?.bindings.filter(({ planned }) => planned?.source?.isOld) ?? [];
  const lingering = [...held, ...retained].flatMap(({ resource }) => {
    const binding = earlier.get(keyOf(resource));
    const policy = policies.get(binding?.metadata.annotations?.[POLICY_ANNOTATION]);
    if (!binding || !policy) return binding ?? [];
    return claimed({ ...binding, spec: { ...binding.spec, placement: policy.spec.placement } }, policy.metadata);
  });
  const detected = selected.map(({ key, policy, record }): Binding => {
    const { metadata, spec, status } = earlier.get(key) ?? {};
    const placed = { ...record.spec, schedulerName, clusters: spec?.clusters, requiredBy: undefined };
    const { annotations } = metadata ?? {};
    return claimed({ ...record, metadata: { ...record.metadata, annotations }, spec: placed, status }, policy);
  });
  return decideWith([...lingering, ...detected]);
}

/** With the mark by which Karmada names a binding's policy. */
function claimed(binding: Binding, { namespace, name }: Pick<ObjectMeta, 'namespace' | 'name'>): Binding {
  const annotations = {
    ...binding.metadata.annotations,
    'propagationpolicy.karmada.io/name': namespace ? name : '',
    'clusterpropagationpolicy.karmada.io/name': namespace ? '' : name,
  };
  return { ...binding, metadata: { ...binding.metadata, annotations } };
}

export function frozenKeys({ bindings }: Decision['changes']): Set<string> {
  return new Set(bindings.filter(({ frozen }) => frozen).map(({ key }) => key));
}

/** Karmada deletes every copy with its template, and keeps a binding whole while any of it waits. */
export function copiesLeaving({ changes, templates }: Decision, { bindings }: Stored): Removal[] {
  const clustersOf = new Map(bindings.map(({ spec }) => [keyOf(spec.resource), spec.clusters]));
  const frozen = frozenKeys(changes);
  const removals = [
    ...changes.removals.map((removal) => ({ ...removal, held: frozen.has(keyOf(removal.resource)) })),
    ...(templates?.removals ?? []).flatMap((removal) =>
      (clustersOf.get(keyOf(removal.resource)) ?? []).map(({ name }) => ({ ...removal, cluster: name })),
    ),
  ];
  // A copy that is to leave both ways stays only if both are held.
  return [...groupBy(removals, ({ cluster, resource }) => copyId(cluster, keyOf(resource))).values()].map(
    (ways) => ways.find(({ held }) => !held) ?? ways[0],
  );
}

/** A binding of Karmada's may wait whole, or outlive its object in Git. The next commit meets it as it is. */
export function withScheduled(planned: Stored, { bindings }: Stored): Stored {
  const byKey = bindingsByKey([...planned.bindings, ...bindings]);
  return { ...planned, bindings: [...byKey.values()] };
}

/** The changes to FederatedHPAs and CronFederatedHPAs, which go no further than the control plane. */
export function autoscalerDiffs(base: Decision, merged: Decision, redactor: Redactor): ManifestDiff[] {
  const among = ({ templates }: Decision) =>
    templates?.bindings.filter(({ resource }) => resource.apiVersion === AUTOSCALING) ?? [];
  const before = new Map(among(base).map((change) => [change.key, change]));
  return among(merged).flatMap((change) => manifestDiffs(before.get(change.key), change, redactor));
}
