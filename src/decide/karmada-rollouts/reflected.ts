import type { CopyStatus } from '../../api/binding.ts';
import { canonicalJson, type ResourceRef, sameJson, valueAt } from '../../api/object.ts';
import { typeOf } from '../../api/workloads.ts';
import { versionOn } from '../../gates/rollout/record.ts';
import type { Rollout } from '../../gates/rollout/types.ts';
import { NONE } from '../../lib/collections.ts';
import { listAt } from '../../plan/requests.ts';
import { type RenderSetting, renderOlder } from '../rollouts/copy.ts';
import { objectIn } from './versions.ts';

const DEPLOYMENT = 'Deployment.apps';
/** Karmada always says which generation of the template a copy of these has. */
const WITH_GENERATION = [DEPLOYMENT, 'StatefulSet.apps', 'DaemonSet.apps', 'ReplicaSet.apps'];

function numberIn({ status }: CopyStatus, field: string): number | undefined {
  const value = status?.[field];
  return typeof value === 'number' ? value : undefined;
}

const ownGeneration = (copy: CopyStatus) => numberIn(copy, 'generation') ?? numberIn(copy, 'observedGeneration');

/**
 * Whether what Karmada reflects of a copy is of the template's `generation`, and later than the copy's own
 * `superseded` one. Undefined where it does not say: `applied` stays true from an older version.
 */
export function isCurrent(
  resource: ResourceRef,
  copy: CopyStatus,
  generation: number | undefined,
  superseded: number | undefined,
): boolean | undefined {
  const [own, given] = [ownGeneration(copy) ?? 0, numberIn(copy, 'resourceTemplateGeneration')];
  if (own <= (superseded ?? -1) || (numberIn(copy, 'observedGeneration') ?? own) < own) return false;
  if (given !== undefined || WITH_GENERATION.includes(typeOf(resource)))
    return (given ?? 0) >= (generation ?? Infinity);
  return superseded === undefined ? undefined : true;
}

/** Karmada's own word is `Healthy` for any Job, and for a Deployment whose one available pod is the old one. */
export function reflectedHealth(resource: ResourceRef, copy: CopyStatus): 'Healthy' | 'Progressing' | 'Failed' {
  const type = typeOf(resource);
  if (type === 'Job.batch') {
    const has = (name: string) =>
      listAt(copy.status, 'conditions').some(
        (one) => valueAt(one, ['type']) === name && valueAt(one, ['status']) === 'True',
      );
    return has('Failed') ? 'Failed' : has('Complete') ? 'Healthy' : 'Progressing';
  }
  if (type === 'Pod.' && copy.status?.phase === 'Failed') return 'Failed';
  const hasOldPods =
    type === DEPLOYMENT && (numberIn(copy, 'replicas') ?? 0) > (numberIn(copy, 'updatedReplicas') ?? 0);
  return copy.health === 'Healthy' && !hasOldPods ? 'Healthy' : 'Progressing';
}

/**
 * An override leaves a template's generation as it is, and most custom kinds do not report it. There a copy's own
 * generation has to rise, so it is noted for as long as a cluster waits. `noted` is what has been until now.
 */
export function supersededGenerations(
  rollout: Rollout,
  key: string,
  copies: readonly CopyStatus[] = NONE,
  noted: ReadonlyMap<string, number>,
  setting: RenderSetting,
): Map<string, number> {
  const { unit, record, stages } = rollout;
  const next = objectIn(rollout, record.target, key);
  const generations = new Map([...noted].filter(([cluster]) => versionOn(rollout, cluster) === record.target));
  for (const copy of copies) {
    const { clusterName: cluster } = copy;
    const [had, own] = [objectIn(rollout, versionOn(rollout, cluster), key), ownGeneration(copy)];
    if (!had || !next || had.id === next.id || own === undefined || !stages.ofCluster.has(cluster)) continue;
    const isTold = numberIn(copy, 'resourceTemplateGeneration') !== undefined;
    if (isTold && sameJson(had.overrides, next.overrides)) continue;
    const [before, after] = [had, next].map((versioned) => {
      const rendered = renderOlder(versioned, unit.source, setting, cluster, { replicas: 1 });
      return 'manifest' in rendered && canonicalJson(rendered.manifest.spec ?? {});
    });
    if (before && after && before !== after) generations.set(cluster, own);
  }
  return generations;
}
