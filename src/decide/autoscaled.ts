import { boundFieldsOf, scaleTargetOf, shareOf } from '../api/divided.ts';
import { describe, type KubeObject, valueAt } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { Sourced } from '../api/repository.ts';
import { withValue } from '../api/values.ts';
import type { Draft, Step } from '../gates/types.ts';
import { findNamed, NONE, obtain, remembered } from '../lib/collections.ts';
import { Memo } from '../plan/memo.ts';
import { partOn } from '../plan/sources/parts.ts';
import { someOf, warning } from '../plan/words.ts';

/** One cluster's copy of an autoscaler. */
export interface AutoscalerCopy {
  readonly draft: Draft;
  readonly step: Step;
}

/** By the workload's key, then by cluster. */
export type AutoscalerCopies = ReadonlyMap<string, ReadonlyMap<string, AutoscalerCopy>>;

/** The repository's autoscalers that are on a cluster, or on their way to it. */
export function autoscalersAmong(drafts: readonly Draft[]): AutoscalerCopies {
  const found = new Map<string, Map<string, AutoscalerCopy>>();
  for (const draft of drafts) {
    for (const step of boundFieldsOf(draft.resource) ? draft.steps : NONE) {
      const target = scaleTargetOf(step.manifest ?? partOn(draft.planned, step.cluster)?.source?.object);
      if (target) obtain(found, target, () => new Map()).set(step.cluster, { draft, step });
    }
  }
  return found;
}

const uncounted = remembered((_: KubeObject) => new Memo<KubeObject>());
const stepsWithoutCounts = remembered((_: readonly Step[]) => new Memo<readonly Step[]>());

/**
 * Argo CD and Flux put back any count that a file has, so an autoscaled workload's file has none, unless Git gives one
 * beside a plain autoscaler: taking that away would scale running pods to 1. A count of zero stays for a
 * HorizontalPodAutoscaler, which rests then.
 */
export function withoutAutoscaledCounts(drafts: readonly Draft[]): readonly Draft[] {
  const autoscalers = autoscalersAmong(drafts);
  if (autoscalers.size === 0) return drafts;
  return drafts.map((draft) => {
    const [scalers, path] = [autoscalers.get(draft.key), draft.planned?.replicasPath];
    if (!scalers || !path) return draft;
    const isLeftOut = ({ cluster, manifest }: Step) => {
      const scaler = scalers.get(cluster);
      const isInGit = valueAt(partOn(draft.planned, cluster)?.source?.object, path) !== undefined;
      const kind = isInGit && !shareOf(scaler?.step.manifest) ? undefined : scaler?.draft.resource.kind;
      return kind === 'ScaledObject' || (kind !== undefined && valueAt(manifest, path) !== 0);
    };
    const owned = draft.steps.filter((step) => step.verb === 'apply' && isLeftOut(step)).map(({ cluster }) => cluster);
    const steps = stepsWithoutCounts(draft.steps).for(owned, () =>
      draft.steps.flatMap((step): Step[] => {
        const { verb, cluster, manifest } = step;
        if (!owned.includes(cluster)) return [step];
        if (!manifest) return verb === 'shrink' ? [] : [step];
        return [{ ...step, manifest: uncounted(manifest).for(path, () => withValue(manifest, path, undefined)) }];
      }),
    );
    return { ...draft, steps };
  });
}

/** A count that leaves a file falls back to 1 until the autoscaler acts, which is worth knowing before a merge. */
export function handoverWarnings(drafts: readonly Draft[]): Problem[] {
  const autoscalers = autoscalersAmong(drafts);
  return (autoscalers.size > 0 ? drafts : NONE).flatMap(({ key, resource, earlier, planned, steps }) => {
    const isUncounted = (cluster: string) =>
      steps.some(
        (step) =>
          step.cluster === cluster &&
          step.manifest &&
          valueAt(step.manifest, planned?.replicasPath ?? NONE) === undefined,
      );
    const arriving = [...(autoscalers.get(key) ?? NONE)].filter(
      ([cluster, { draft }]) =>
        isUncounted(cluster) &&
        !findNamed(draft.earlier?.spec.clusters ?? NONE, cluster) &&
        (findNamed(earlier?.spec.clusters ?? NONE, cluster)?.replicas ?? 0) > 1,
    );
    const [first] = arriving;
    const source = first && partOn(first[1].draft.planned, first[0])?.source;
    if (!source) return [];
    const where = someOf(arriving.map(([cluster]) => cluster));
    const text = `takes the count out of the file of ${describe(resource)} on ${where}. Argo CD or Flux then scales it to 1 until the autoscaler acts, unless the field has been handed over first: see docs/autoscaling.md.`;
    return [warning(source as Sourced, text)];
  });
}
