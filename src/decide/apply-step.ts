import { stamp } from '../api/stamp.ts';
import type { Step } from '../gates/types.ts';
import type { Plan, PlannedBinding } from '../plan/types.ts';

export type Renderable = Pick<Plan, 'bindings' | 'render'>;

/** The step that brings one cluster's copy to the plan's version, at this many replicas. */
export function applyStep(plan: Renderable, planned: PlannedBinding, cluster: string, replicas?: number): Step {
  const rendered = plan.render(planned, cluster, replicas);
  if ('held' in rendered) return { verb: 'apply', cluster, replicas, renderFault: rendered.held };
  const { manifest } = rendered;
  return { verb: 'apply', cluster, replicas, manifest, hash: stamp(manifest, planned.replicasPath).hash };
}
