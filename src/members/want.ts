import type { KubeObject, ResourceRef } from '../api/object.ts';
import type { Sourced } from '../api/repository.ts';
import type { Action, BindingChange } from '../changes/types.ts';
import type { Plan } from '../plan/types.ts';

/** What one cluster is to do about one object. */
export interface Want {
  readonly verb: Action['verb'];
  readonly resource: ResourceRef;
  readonly replicasPath?: readonly string[];
  /** What to apply. With `keep`, what would be applied if it could be. */
  readonly manifest?: KubeObject;
  /** Whether an object that Berth did not make may be adopted. */
  readonly overwrite?: boolean;
  /** With `keep` on a cluster of the plan, why its copy is not brought up to date. */
  readonly why?: string;
  /** Where the manifest was written. */
  readonly source?: Pick<Sourced, 'file' | 'line'>;
}

export function sameWant(a: Want, b: Want): boolean {
  return a.verb === b.verb && a.manifest === b.manifest && a.overwrite === b.overwrite && a.why === b.why;
}

export function wantOf(plan: Plan, { resource, planned }: BindingChange, action: Action): Want {
  const { verb, cluster } = action;
  const replicasPath = planned?.replicasPath;
  const isTarget = verb === 'apply' || (verb === 'keep' && planned?.clusters.some(({ name }) => name === cluster));
  if (!planned || !isTarget) return { verb, resource, replicasPath };
  const rendered = plan.render(planned, cluster, action.verb === 'apply' ? action.replicas : undefined);
  if ('held' in rendered) return { verb: 'keep', resource, replicasPath, why: rendered.held };
  const { manifest } = rendered;
  if (action.verb === 'keep') return { verb, resource, replicasPath, manifest, why: `Not updated: ${action.why}.` };
  const overwrite = planned.record.spec.conflictResolution === 'Overwrite';
  return { verb, resource, replicasPath, manifest, overwrite, source: planned.source };
}
