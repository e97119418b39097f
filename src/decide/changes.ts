import type { Binding, EvictionTask } from '../api/binding.ts';
import { ON_REMOVAL_ANNOTATION } from '../api/marks.ts';
import { compareText } from '../api/object.ts';
import {
  CAUSE_ANNOTATION,
  FORMAT,
  FORMAT_ANNOTATION,
  MEMORY_ANNOTATION,
  ownAnnotations,
  POLICY_ANNOTATION,
} from '../api/stored.ts';
import { isKept } from '../gates/purge-mode.ts';
import { GATES } from '../gates/table.ts';
import type { Draft, GateContext, Hold, Step, Wait } from '../gates/types.ts';
import { append, defined } from '../lib/collections.ts';
import { applyStep, type Renderable } from './drafts.ts';
import { forKarmada } from './karmada-binding.ts';
import type { BindingChange, ChangeSet, Removal, Work } from './types.ts';

export type StepWaits = ReadonlyMap<Step, readonly Wait[]>;

/** The change of an object whose steps all go ahead depends on nothing but those steps. */
const unhindered = new WeakMap<readonly Step[], BindingChange>();

/** Takes every step through the gates, and says what to record and what each cluster may do now. */
export function* gateDrafts(context: GateContext, plan: Renderable): Generator<void, ChangeSet> {
  const checks = GATES.flatMap((gate) => gate.steps?.(context) ?? []);
  const bindings: BindingChange[] = [];
  const removals: Removal[] = [];
  const holds = new Set<Hold>();
  let wakeAt = Infinity;
  for (const draft of context.drafts) {
    const waits = new Map<Step, Wait[]>();
    for (const step of draft.steps) {
      for (const check of checks) {
        const wait = check(step, draft);
        if (!wait) continue;
        append(waits, step, wait);
        if (wait.hold) holds.add(wait.hold);
        wakeAt = Math.min(wakeAt, wait.until ?? Infinity);
      }
    }
    for (const step of draft.leaving.filter((each) => !isKept(each))) {
      const { cluster, verb } = step;
      removals.push({ cluster, resource: draft.resource, release: verb === 'release', held: isHeld(step, waits) });
    }

    const known = waits.size === 0 ? unhindered.get(draft.steps) : undefined;
    if (known) {
      bindings.push(known.earlier === draft.earlier ? known : { ...known, earlier: draft.earlier });
      continue;
    }
    const change = changeOf(draft, waits, plan);
    bindings.push(context.delegated ? forKarmada(change, draft, waits) : change);
    if (waits.size === 0) unhindered.set(draft.steps, bindings.at(-1) as BindingChange);
    yield;
  }
  return { bindings, removals, holds: [...holds], wakeAt };
}

const isHeld = (step: Step, waits: StepWaits): boolean => waits.get(step)?.some(({ hold }) => hold) ?? false;

function changeOf(draft: Draft, waits: StepWaits, plan: Renderable): BindingChange {
  const { key, resource, planned, earlier, steps } = draft;
  const all = [...waits.values()].flat();
  const waitingShrinks = new Map(
    [...waits.keys()].filter(({ verb }) => verb === 'shrink').map((to) => [to.cluster, to]),
  );
  const workOf = (step: Step): Work => {
    if (waits.has(step) || step.renderFault) return { ...step, verb: 'keep', waits: waits.get(step) };
    const shrink = waitingShrinks.get(step.cluster);
    if (!shrink || !planned || !step.manifest) return step as Work;
    return { ...(applyStep(plan, planned, step.cluster, shrink.replicas) as Work), waits: waits.get(shrink) };
  };
  const works = steps.filter(({ verb }) => verb !== 'shrink').map(workOf);
  return {
    key,
    resource,
    planned,
    earlier,
    record: recordOf(draft, waits, all),
    frozen: all.some(({ freezes }) => freezes),
    works: works.sort((a, b) => compareText(a.cluster, b.cluster)),
    waitingFor: all.find((wait) => wait.for)?.for,
  };
}

function recordOf({ planned, earlier, leaving }: Draft, waits: StepWaits, all: readonly Wait[]): Binding | undefined {
  const base = planned?.record ?? (leaving.length > 0 ? earlier : undefined);
  if (!base) return undefined;
  const before = earlier?.metadata.annotations;
  const annotations = defined({
    ...(planned ? ownAnnotations(base) : lastingAnnotations(base)),
    [FORMAT_ANNOTATION]: String(FORMAT),
    [ON_REMOVAL_ANNOTATION]: (planned?.source?.object ?? base).metadata.annotations?.[ON_REMOVAL_ANNOTATION],
    [CAUSE_ANNOTATION]: planned ? planned.cause || before?.[CAUSE_ANNOTATION] : 'it left the plan',
    ...Object.assign({}, ...new Set(all.map((wait) => wait.annotations))),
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
    spec: {
      ...base.spec,
      clusters: planned ? base.spec.clusters : [],
      gracefulEvictionTasks: tasks.length > 0 ? tasks : undefined,
    },
  };
}

/** What an object that has left the plan keeps. A gate's annotations last only as long as its wait. */
function lastingAnnotations({ metadata: { annotations } }: Binding): Record<string, string | undefined> {
  return Object.fromEntries([POLICY_ANNOTATION, MEMORY_ANNOTATION].map((name) => [name, annotations?.[name]]));
}
