import { describe, refOf } from '../api/object.ts';
import { runsOnce, runsToCompletion } from '../api/ordering.ts';
import type { Problem } from '../api/problem.ts';
import type { Sourced } from '../api/repository.ts';
import type { Desired } from '../gates/types.ts';
import { findNamed, NONE } from '../lib/collections.ts';
import { idOfOrderable } from '../plan/order/order.ts';
import { rolloutPoliciesIn } from '../plan/rollouts/units.ts';
import { bindingsBySource, idOfPart, partsOf } from '../plan/sources/parts.ts';
import type { Placements, PlannedBinding } from '../plan/types.ts';
import { warning } from '../plan/words.ts';

/** What cannot be done about order and rollouts where files go to the deploy branch and nothing sees the members. */
export function blindWarnings(plan: Placements, { config, objects }: Desired['repository']): Problem[] {
  const advice = 'Give the daemon --members.';
  const parts = new Map(plan.order ? bindingsBySource(plan).map((part) => [idOfPart(part), part]) : NONE);
  const problems: Problem[] = [];
  for (const [id, { needs, isArgos }] of plan.order ?? NONE) {
    const { source, clusters } = parts.get(id) as PlannedBinding;
    const elsewhere = needs
      .flatMap(({ label, members }) => (label ? NONE : members))
      .find((member) =>
        clusters.some(({ name }) => !findNamed(parts.get(idOfOrderable(member))?.clusters ?? NONE, name)),
      );
    if (elsewhere) {
      const text = `does not wait for ${describe(refOf(elsewhere.source.object))} on other clusters, since nothing sees its health.`;
      problems.push(warning(source as Sourced, `${text} ${advice}`));
    } else if (needs.length > 0 && !isArgos) {
      problems.push(
        warning(
          source as Sourced,
          `is ordered only by a sync wave, which Argo CD follows and Flux does not. ${advice}`,
        ),
      );
    }
  }
  for (const { source } of plan.bindings.filter(({ resource }) => runsToCompletion(resource)).flatMap(partsOf)) {
    if (!runsOnce(source, config)) continue;
    const text = 'may run again at any sync, and is replaced even while it runs, since nothing sees it end.';
    problems.push(warning(source as Sourced, `${text} ${advice}`));
  }
  for (const policy of rolloutPoliciesIn(objects)) {
    const text =
      'goes by soaks, freezes and approvals alone. Nothing sees health, so no check is asked and nothing is rolled back.';
    problems.push(warning(policy, `${text} ${advice}`));
  }
  return problems;
}
