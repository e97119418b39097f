import { compareText } from '../api/object.ts';
import { errorIn } from '../api/problem.ts';
import { isKept } from '../gates/purge-mode.ts';
import { GATES } from '../gates/table.ts';
import type { Draft, GateContext, Hold, Shape, Step, Wait } from '../gates/types.ts';
import { append, NONE, sortedSet } from '../lib/collections.ts';
import { applyStep, atCountOf, type Renderable } from './apply-step.ts';
import { forKarmada } from './karmada-binding.ts';
import { isHeld, recordOf, type StepWaits } from './record.ts';
import type { BindingChange, ChangeSet, Removal, Work } from './types.ts';

/** The change of an object whose steps all go ahead depends on nothing but those steps, and what gates note. */
const unhindered = new WeakMap<readonly Step[], { change: BindingChange; notes?: string }>();

/** Takes every step through the gates, and says what to record and what each cluster may do now. */
export function* gateDrafts(context: GateContext, plan: Renderable): Generator<void, ChangeSet> {
  const checks = GATES.flatMap((gate) => gate.steps?.(context) ?? []);
  const shapers = GATES.flatMap((gate) => gate.shapes?.(context) ?? []);
  const problems = new Set<string>();
  const bindings: BindingChange[] = [];
  const removals: Removal[] = [];
  const holds = new Set<Hold>();
  let wakeAt = Infinity;
  for (const draft of context.drafts) {
    const waits = new Map<Step, Wait[]>();
    for (const step of checks.length > 0 ? draft.steps : NONE) {
      for (const check of checks) {
        const wait = check(step, draft);
        if (!wait) continue;
        append(waits, step, wait);
        if (wait.hold) holds.add(wait.hold);
        if (wait.problem) problems.add(wait.problem);
        wakeAt = Math.min(wakeAt, wait.until ?? Infinity);
      }
    }
    for (const step of draft.leaving.filter((each) => !isKept(each))) {
      const { cluster, verb } = step;
      const usedBy = waits.get(step)?.find(({ watches }) => watches)?.watches;
      const removal = { cluster, resource: draft.resource, release: verb === 'release', held: isHeld(step, waits) };
      removals.push(usedBy ? { ...removal, usedBy } : removal);
    }

    const shapes = shapers.flatMap((shapeOf) => shapeOf(draft) ?? NONE);
    const notes =
      shapes.length > 0 ? JSON.stringify(shapes.map(({ annotations, awaits }) => [annotations, awaits])) : undefined;
    const known = waits.size === 0 ? unhindered.get(draft.steps) : undefined;
    if (known && known.notes === notes) {
      const { change } = known;
      bindings.push(change.earlier === draft.earlier ? change : { ...change, earlier: draft.earlier });
      continue;
    }
    const plain = changeOf(draft, waits, shapes, plan, context);
    const change = context.delegated ? forKarmada(plain, draft, waits) : plain;
    bindings.push(change);
    if (waits.size === 0) unhindered.set(draft.steps, { change, notes });
    yield;
  }
  const state = Object.assign({}, ...GATES.map((gate) => gate.remembers?.(context)));
  return {
    bindings,
    removals,
    holds: [...holds],
    problems: Array.from(problems, (message) => errorIn(undefined, message)),
    wakeAt,
    state,
  };
}

function changeOf(
  draft: Draft,
  waits: StepWaits,
  shapes: readonly Shape[],
  plan: Renderable,
  context: GateContext,
): BindingChange {
  const { key, resource, planned, earlier, steps } = draft;
  const all = [...waits.values()].flat();
  const waitingShrinks = new Map(
    [...waits.keys()].filter(({ verb }) => verb === 'shrink').map((to) => [to.cluster, to]),
  );
  const workOf = (step: Step): Work => {
    const own = waits.get(step);
    const shrink = step.manifest && planned && waitingShrinks.get(step.cluster);
    const sized = shrink ? applyStep(plan, planned, step.cluster, shrink.replicas) : step;
    const added = shapes.flatMap((shape) => shape.steps?.get(step) ?? []);
    const shaped: Step = added.length > 0 ? Object.assign({}, own ? step : sized, ...added) : own ? step : sized;
    const running = own?.every(({ meanwhile }) => meanwhile) && own[0]?.meanwhile;
    if (running)
      return {
        ...atCountOf(Object.assign({}, sized, ...added), running, planned?.replicasPath),
        verb: 'apply',
        waits: own,
      };
    if (own || step.renderFault) return { ...shaped, verb: 'keep', waits: own };
    return (shrink ? { ...shaped, waits: waits.get(shrink) } : shaped) as Work;
  };
  const awaits = sortedSet([
    ...all.flatMap((wait) => wait.awaits ?? []),
    ...shapes.flatMap((shape) => shape.awaits ?? []),
  ]);
  const works = steps.filter(({ verb }) => verb !== 'shrink').map(workOf);
  return {
    key,
    resource,
    planned,
    earlier,
    record: recordOf(draft, waits, shapes, context),
    frozen: draft.keptFor !== undefined || [...all, ...shapes].some(({ freezes }) => freezes),
    works: works.sort((a, b) => compareText(a.cluster, b.cluster)),
    waitingFor: all.find((wait) => wait.for)?.for,
    watches: all.find((wait) => wait.watches)?.watches,
    awaits: awaits.length > 0 ? awaits : undefined,
  };
}
