import type { Binding, BindingSpec } from '../api/binding.ts';
import { isPropagationPolicy } from '../api/kinds.ts';
import { sourceOf, storedParts } from '../api/parts.ts';
import type { Sourced } from '../api/repository.ts';
import { isNamespace } from '../api/roles.ts';
import { POLICY_ANNOTATION } from '../api/stored.ts';
import { groupBy, NONE } from '../lib/collections.ts';
import { idIn } from '../plan/item.ts';
import { policyPath, policyRef } from '../plan/rules.ts';
import type { Draft, Gate, Wait } from './types.ts';

type Suspension = BindingSpec['suspension'];

const SUSPENDED: Wait = { because: 'dispatching is suspended', suspended: true };

/** A policy's `suspension`. */
export const suspension: Gate = {
  steps({ drafts, desired, delegated }) {
    const suspensions = delegated ? undefined : suspensionsOf(drafts, desired.repository.objects);
    if (!suspensions?.size) return undefined;
    const contents = groupBy(drafts, ({ resource }) => resource.namespace);
    const isSuspended = (draft: Draft, cluster: string) => {
      const { dispatching, dispatchingOnClusters } = suspensions.get(draft) ?? {};
      return dispatching || dispatchingOnClusters?.clusterNames?.includes(cluster);
    };
    // A Namespace is not written where everything in it is suspended.
    const followsContents = ({ resource }: Draft, cluster: string) => {
      const inside = isNamespace(resource) ? contents.get(resource.name) : undefined;
      if (!inside?.some((draft) => suspensions.has(draft))) return false;
      const there = inside.filter(({ steps }) => steps.some((step) => step.cluster === cluster));
      return there.length > 0 && there.every((draft) => isSuspended(draft, cluster));
    };
    return ({ cluster }, draft) =>
      isSuspended(draft, cluster) || followsContents(draft, cluster) ? SUSPENDED : undefined;
  },
};

function suspensionsOf(drafts: readonly Draft[], objects: readonly Sourced[]): Map<Draft, Suspension> {
  const byPolicy = new Map<string, Suspension>();
  for (const { object, sourceName } of objects) {
    if (isPropagationPolicy(object) && object.spec.suspension) {
      byPolicy.set(idIn(sourceName, policyPath(policyRef(object.kind, object.metadata))), object.spec.suspension);
    }
  }
  const ofPart = (part: Binding) => {
    const policy = part.metadata.annotations?.[POLICY_ANNOTATION] ?? '';
    return byPolicy.get(idIn(sourceOf(part), policy)) ?? byPolicy.get(policy);
  };
  const suspensions = new Map<Draft, Suspension>();
  for (const draft of byPolicy.size > 0 ? drafts : NONE) {
    // What has left the plan follows its policy as it is now, so that lifting a suspension lets it go.
    const found = draft.planned
      ? draft.planned.record.spec.suspension
      : draft.earlier && storedParts(draft.earlier).map(ofPart).find(Boolean);
    if (found) suspensions.set(draft, found);
  }
  return suspensions;
}
