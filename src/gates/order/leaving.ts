import { describe } from '../../api/object.ts';
import { TIERS, tierOf } from '../../api/order.ts';
import type { OrderRecord } from '../../api/progress.ts';
import { orderRecordOf } from '../../api/stored.ts';
import { groupBy, NONE } from '../../lib/collections.ts';
import { idOfPart, partsOf } from '../../plan/sources/parts.ts';
import { isKept } from '../purge-mode.ts';
import { mayDelay } from '../tenancy.ts';
import { type Draft, type GateContext, type Step, type StepCheck, waitFor } from '../types.ts';

/** Where an object stands among those that it is linked to, as planned or else as last recorded. */
export function standingOf({ planned, earlier }: Draft, { order }: GateContext): OrderRecord | undefined {
  if (!planned || planned.source?.isOld) return orderRecordOf(earlier);
  return partsOf(planned)
    .flatMap((part) => order?.get(idOfPart(part)) ?? [])
    .sort((a, b) => b.depth - a.depth)[0];
}

/** What an object depends on leaves after it. Namespaces and CRDs go last in any case. */
export function leavingWaits(context: GateContext): StepCheck | undefined {
  const { leaving, unreachable } = context;
  const linked = leaving.flatMap((draft) => {
    const standing = tierOf(draft.resource) === TIERS.container ? undefined : standingOf(draft, context);
    return standing ? { draft, ...standing } : [];
  });
  if (linked.length === 0) return undefined;
  const standings = new Map(linked.map((one) => [one.draft, one]));
  const groups = groupBy(
    linked.toSorted((a, b) => b.depth - a.depth),
    ({ group }) => group,
  );
  return ({ verb, cluster }, draft) => {
    const own = verb === 'remove' ? standings.get(draft) : undefined;
    // A dependant on a cluster that has no copy of its own may be using this one.
    const mayUseIt = (step: Step) =>
      step.verb === 'remove' &&
      !isKept(step) &&
      (step.cluster === cluster ||
        (!draft.planned && !unreachable.has(step.cluster) && !draft.steps.some((one) => one.cluster === step.cluster)));
    for (const other of (own && groups.get(own.group)) ?? NONE) {
      if (!own || other.depth <= own.depth) break;
      const step = other.draft.leaving.find(mayUseIt);
      if (step && mayDelay(other.draft, draft, step.cluster))
        return waitFor(`${describe(other.draft.resource)} to leave ${step.cluster}`);
    }
    return undefined;
  };
}
