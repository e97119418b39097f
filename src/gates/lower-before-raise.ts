import { scaleTargetOf, shareOf, withShare } from '../api/divided.ts';
import { canonicalJson, type KubeObject } from '../api/object.ts';
import { CEILINGS_ANNOTATION, storedScaling } from '../api/stored.ts';
import { NONE, obtain, remembered } from '../lib/collections.ts';
import { partsOf } from '../plan/sources/parts.ts';
import type { PlannedBinding } from '../plan/types.ts';
import { draftsBySource } from './by-source.ts';
import { type Draft, type Gate, type GateContext, type Shape, type Step, type Wait, waitFor } from './types.ts';

interface Raises extends Shape {
  readonly waits: ReadonlyMap<Step, Wait>;
}

/**
 * A divided autoscaler's `maxReplicas` goes up on one cluster only once it is seen to have come down on the others, so
 * that their sum never passes the bound. A cluster that is leaving or out of reach is not waited for.
 */
export const lowerBeforeRaise: Gate = {
  steps(context) {
    const raises = raisesIn(context);
    return raises.size > 0 ? (step, draft) => raises.get(draft)?.waits.get(step) : undefined;
  },
  shapes(context) {
    const raises = raisesIn(context);
    return raises.size > 0 ? (draft) => raises.get(draft) : undefined;
  },
};

const raisesIn = remembered((context: GateContext) => {
  const raises = new Map<Draft, Raises>();
  for (const draft of context.copies ? context.drafts : NONE) {
    const isAutoscaler = draft.planned && draft.resource.kind === 'HorizontalPodAutoscaler';
    if (isAutoscaler && partsOf(draft.planned).some(({ shares }) => shares))
      raises.set(draft, raisesOf(draft, context));
  }
  return raises;
});

const ceilingOf = ({ manifest }: Step) => shareOf(manifest)?.maxReplicas;

function raisesOf(draft: Draft, { copies, unreachable }: GateContext): Raises {
  const before = storedScaling(draft.earlier).ceilings ?? new Map<string, number>();
  const isYetToLower = (step: Step) => {
    const [had, wanted = Infinity] = [before.get(step.cluster), ceilingOf(step)];
    const copy = copies?.get(step.cluster)?.get(draft.key);
    if (unreachable.has(step.cluster) || copy?.exists === false) return false;
    // While a write is on its way, what was last seen says nothing of what is there.
    const isUnsure = had !== undefined && !copy?.applied && !copy?.appliedMessage;
    return isUnsure || Math.max(had ?? 0, copy?.status?.maxReplicas ?? 0) > wanted;
  };
  const granted = new Map<string, number>();
  const [waits, steps] = [new Map<Step, Wait>(), new Map<Step, Partial<Step>>()];
  for (const part of draftsBySource(draft)) {
    const applied = part.steps.filter(({ verb }) => verb === 'apply');
    const lowering = applied.filter(isYetToLower);
    for (const step of applied) {
      const wanted = ceilingOf(step);
      const had = before.get(step.cluster) ?? copies?.get(step.cluster)?.get(draft.key)?.status?.maxReplicas;
      const first = wanted !== undefined && wanted > (had ?? 0) && lowering.find((other) => other !== step);
      const allowed = first ? had : (wanted ?? had);
      if (allowed !== undefined) granted.set(step.cluster, allowed);
      if (first && had) steps.set(step, { manifest: capped(step.manifest as KubeObject, had) });
      else if (first) waits.set(step, waitFor(`the autoscaler on ${first.cluster} to be lowered`));
    }
  }
  // Headroom follows the count of a FederatedHPA's workload.
  const workloads = partsOf(draft.planned as PlannedBinding)
    .filter(({ policy }) => policy.kind === 'FederatedHPA')
    .flatMap(({ source }) => scaleTargetOf(source?.object) ?? []);
  const annotations = { [CEILINGS_ANNOTATION]: canonicalJson(Object.fromEntries(granted)) };
  return { waits, steps, annotations, awaits: [draft.key, ...workloads] };
}

/** Members take a new manifest for new work, so the same ceiling has to give the same object. */
const cappedAt = remembered((_: KubeObject) => new Map<number, KubeObject>());

function capped(manifest: KubeObject, maxReplicas: number): KubeObject {
  const minReplicas = Math.min(maxReplicas, shareOf(manifest)?.minReplicas ?? 1);
  return obtain(cappedAt(manifest), maxReplicas, () => withShare(manifest, { minReplicas, maxReplicas }));
}
