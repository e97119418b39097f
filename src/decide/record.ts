import type { Binding, EvictionTask } from '../api/binding.ts';
import { INSTALLATION_ANNOTATION, ON_REMOVAL_ANNOTATION } from '../api/marks.ts';
import { canonicalJson, compareText } from '../api/object.ts';
import {
  CAUSE_ANNOTATION,
  CLAIMS_ANNOTATION,
  FORMAT,
  FORMAT_ANNOTATION,
  MEMORY_ANNOTATION,
  ownAnnotations,
  PARTS_ANNOTATION,
  PLACED_AT_ANNOTATION,
  POLICY_ANNOTATION,
  placedAt,
  SOURCE_ANNOTATION,
  SURGE_ANNOTATION,
  USES_ANNOTATION,
} from '../api/stored.ts';
import { isKept } from '../gates/purge-mode.ts';
import type { Draft, GateContext, Shape, Step, Wait } from '../gates/types.ts';
import { defined, NONE } from '../lib/collections.ts';
import { sameTargets } from '../plan/targets.ts';

export type StepWaits = ReadonlyMap<Step, readonly Wait[]>;

export const isHeld = (step: Step, waits: StepWaits): boolean => waits.get(step)?.some(({ hold }) => hold) ?? false;

/** The binding to store for a draft that has been through the gates. Absent when nothing is left of the object. */
export function recordOf(
  draft: Draft,
  waits: StepWaits,
  shapes: readonly Shape[],
  { desired, now, reach }: GateContext,
): Binding | undefined {
  const { planned, earlier, leaving, uses, surge } = draft;
  const base = planned?.record ?? (leaving.length > 0 ? earlier : undefined);
  if (!base) return undefined;
  const before = earlier?.metadata.annotations;
  const hasMoved = !earlier || !sameTargets(earlier.spec.clusters ?? NONE, planned?.clusters ?? NONE);
  // Never before the last time, whatever the clocks of two leaders say.
  const movedAt = () => new Date(Math.max(now, placedAt(earlier) + 1)).toISOString();
  const annotations = defined({
    ...(planned ? ownAnnotations(base) : lastingAnnotations(base)),
    [FORMAT_ANNOTATION]: String(FORMAT),
    // A template is on no cluster, and its record is kept small.
    ...(!reach && {
      [INSTALLATION_ANNOTATION]: desired.installation?.id,
      [PLACED_AT_ANNOTATION]: hasMoved ? movedAt() : before?.[PLACED_AT_ANNOTATION],
    }),
    [ON_REMOVAL_ANNOTATION]: draft.onRemoval,
    [CLAIMS_ANNOTATION]: draft.hasClaims ? 'true' : undefined,
    [USES_ANNOTATION]: uses.join(' ') || undefined,
    [SURGE_ANNOTATION]: surge && canonicalJson(surge),
    [CAUSE_ANNOTATION]: planned ? planned.cause || before?.[CAUSE_ANNOTATION] : 'it left the plan',
    ...Object.assign({}, ...shapes.map((shape) => shape.annotations)),
    ...Object.assign({}, ...new Set([...waits.values()].flat().map((wait) => wait.annotations))),
  });
  const taskOf = (step: Step): EvictionTask => {
    const task = step.task as EvictionTask;
    return isKept(step)
      ? task
      : { ...task, suppressDeletion: step.verb === 'remove' ? isHeld(step, waits) : undefined };
  };
  const tasks = leaving.map(taskOf).sort((a, b) => compareText(a.fromCluster, b.fromCluster));
  const { name, namespace, labels } = base.metadata;
  return {
    apiVersion: base.apiVersion,
    kind: base.kind,
    metadata: { name, namespace, labels, annotations },
    spec: Object.assign({}, base.spec, {
      clusters: planned ? base.spec.clusters : [],
      gracefulEvictionTasks: tasks.length > 0 ? tasks : undefined,
    }),
  };
}

/** What an object that has left the plan keeps. A gate's annotations last only as long as its wait. */
function lastingAnnotations({ metadata: { annotations } }: Binding): Record<string, string | undefined> {
  return Object.fromEntries(
    [POLICY_ANNOTATION, SOURCE_ANNOTATION, PARTS_ANNOTATION, MEMORY_ANNOTATION].map((name) => [
      name,
      annotations?.[name],
    ]),
  );
}
