import { compareText } from '../api/object.ts';
import { isKept } from '../gates/purge-mode.ts';
import { GATES } from '../gates/table.ts';
import type { Draft, GateContext, Hold, Step, Wait } from '../gates/types.ts';
import { append, NONE } from '../lib/collections.ts';
import { applyStep, type Renderable } from './apply-step.ts';
import { forKarmada } from './karmada-binding.ts';
import { isHeld, recordOf, type StepWaits } from './record.ts';
import type { BindingChange, ChangeSet, Removal, Work } from './types.ts';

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
    for (const step of checks.length > 0 ? draft.steps : NONE) {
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
      const usedBy = waits.get(step)?.find(({ watches }) => watches)?.watches;
      const removal = { cluster, resource: draft.resource, release: verb === 'release', held: isHeld(step, waits) };
      removals.push(usedBy ? { ...removal, usedBy } : removal);
    }

    const known = waits.size === 0 ? unhindered.get(draft.steps) : undefined;
    if (known) {
      bindings.push(known.earlier === draft.earlier ? known : { ...known, earlier: draft.earlier });
      continue;
    }
    const change = changeOf(draft, waits, plan, context);
    bindings.push(context.delegated ? forKarmada(change, draft, waits) : change);
    if (waits.size === 0) unhindered.set(draft.steps, bindings.at(-1) as BindingChange);
    yield;
  }
  const state = Object.assign({}, ...GATES.map((gate) => gate.remembers?.(context)));
  return { bindings, removals, holds: [...holds], wakeAt, state };
}

function changeOf(draft: Draft, waits: StepWaits, plan: Renderable, context: GateContext): BindingChange {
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
    record: recordOf(draft, waits, context),
    frozen: all.some(({ freezes }) => freezes),
    works: works.sort((a, b) => compareText(a.cluster, b.cluster)),
    waitingFor: all.find((wait) => wait.for)?.for,
    watches: all.find((wait) => wait.watches)?.watches,
  };
}
