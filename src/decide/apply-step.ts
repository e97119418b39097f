import { shareOf, shareText, withShare } from '../api/divided.ts';
import { type KubeObject, valueAt } from '../api/object.ts';
import { stamp } from '../api/stamp.ts';
import { withValue } from '../api/values.ts';
import type { Step } from '../gates/types.ts';
import { obtain, remembered } from '../lib/collections.ts';
import type { Plan, PlannedBinding } from '../plan/types.ts';

export type Renderable = Pick<Plan, 'bindings' | 'render'>;

/** The step that brings one cluster's copy to the plan's version, at this many replicas. */
export function applyStep(plan: Renderable, planned: PlannedBinding, cluster: string, replicas?: number): Step {
  const rendered = plan.render(planned, cluster, replicas);
  const step: Step = { verb: 'apply', cluster, replicas, ...(rendered.staging && { staging: rendered.staging }) };
  if ('held' in rendered) return { ...step, renderFault: rendered.held };
  const { manifest } = rendered;
  return { manifest, hash: stamp(manifest, planned.replicasPath).hash, ...step };
}

const countsOf = remembered((_: KubeObject) => new Map<unknown, KubeObject>());

/** An earlier version's manifest at a later one's count, or with its share. */
export function withCountOf(
  later: KubeObject | undefined,
  earlier: KubeObject,
  replicasPath?: readonly string[],
): KubeObject {
  const count = replicasPath && valueAt(later, replicasPath);
  const share = shareOf(later);
  // Members take a new manifest for new work, so the same count has to give the same object.
  if (share) return obtain(countsOf(earlier), shareText(share), () => withShare(earlier, share));
  return obtain(countsOf(earlier), count, () => (replicasPath ? withValue(earlier, replicasPath, count) : earlier));
}

/** The step with an earlier version in place of its own, at its own count. */
export function atCountOf(step: Step, earlier: KubeObject, replicasPath: readonly string[] | undefined): Step {
  const manifest = withCountOf(step.manifest, earlier, replicasPath);
  return { ...step, manifest, hash: stamp(manifest, replicasPath).hash };
}
