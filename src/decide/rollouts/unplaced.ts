import type { ResourceRef } from '../../api/object.ts';
import { isUnchanged } from '../../gates/rollout/record.ts';
import type { Rollout } from '../../gates/rollout/types.ts';
import { NONE } from '../../lib/collections.ts';
import type { PlanningCycle } from '../../plan/cycle.ts';
import { idIn } from '../../plan/item.ts';
import type { RolloutUnit } from '../../plan/rollouts/units.ts';

/** The clusters that would be given a copy of the unit's if they were ready. */
export function passedOverInOutage({ members, source }: RolloutUnit, { context, objects }: PlanningCycle): string[] {
  if (context.fleet.clusters.every(({ ready }) => ready)) return [];
  return [...members.keys()].flatMap((key) => {
    const rules = objects.get(idIn(source, key))?.rules;
    const view = rules && context.view(rules);
    // A placement that chooses has others in their stead.
    if (!view || view.chooses) return [];
    const isOpen = (index: number) => view.weights?.[index] !== 0 && view.taints[index]?.taint?.automatic !== false;
    return (view.terms[0]?.tiers[0] ?? NONE)
      .filter(({ ready, removed, index }) => !ready && !removed && isOpen(index))
      .map(({ name }) => name);
  });
}

/** An object that the version brings or changes, and that is on no cluster because none fits it. */
export function unschedulableIn(rollout: Rollout, { binder }: PlanningCycle): ResourceRef | undefined {
  const { members, source } = rollout.unit;
  return Array.from(members.keys(), (key) => binder.entries.get(idIn(source, key))?.binding).find(
    (binding) => binding && !binding.scheduled && binding.clusters.length === 0 && !isUnchanged(rollout, binding.key),
  )?.resource;
}
