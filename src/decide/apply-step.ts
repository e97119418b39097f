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
  if ('held' in rendered) return { verb: 'apply', cluster, replicas, renderFault: rendered.held };
  const { manifest } = rendered;
  return { verb: 'apply', cluster, replicas, manifest, hash: stamp(manifest, planned.replicasPath).hash };
}

const countsOf = remembered((_: KubeObject) => new Map<unknown, KubeObject>());

/** The step with an earlier version in place of its own, at its own count. */
export function atCountOf(step: Step, earlier: KubeObject, replicasPath: readonly string[] | undefined): Step {
  const count = replicasPath && valueAt(step.manifest, replicasPath);
  // Members take a new manifest for new work, so the same count has to give the same object.
  const manifest = obtain(countsOf(earlier), count, () =>
    replicasPath ? withValue(earlier, replicasPath, count) : earlier,
  );
  return { ...step, manifest, hash: stamp(manifest, replicasPath).hash };
}
