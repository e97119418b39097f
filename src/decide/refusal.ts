import { isRolloutPolicy } from '../api/kinds.ts';
import { keyOf } from '../api/object.ts';
import { hasOrderMarks } from '../api/ordering.ts';
import { hasErrors, type Problem } from '../api/problem.ts';
import { QUOTA_KIND } from '../api/quota.ts';
import { substitutes } from '../api/substitution.ts';
import { copyId, type Desired } from '../gates/types.ts';
import { NONE } from '../lib/collections.ts';
import { tenantsOf } from '../plan/tenants/owner.ts';
import { type DecisionCache, planInSteps } from './decide.ts';
import { keptEncrypted } from './encrypted.ts';
import { forControlPlane, templateProblems } from './karmada.ts';
import type { Observed } from './types.ts';

/**
 * The errors of a plan that an earlier plan did not have. They refuse a commit. One that the fleet brought about, as by
 * a change of labels, holds only its own object, so that other commits still go through.
 */
export function errorsBrought(after: readonly Problem[], before: readonly Problem[]): Problem[] {
  const subjectsOf = ({ severity, resource, clusters = [''] }: Problem) =>
    severity === 'error' && resource ? clusters.map((cluster) => copyId(cluster, keyOf(resource))) : [];
  const known = new Set(before.flatMap(subjectsOf));
  return after.filter((problem) => subjectsOf(problem).some((subject) => !known.has(subject)));
}

/** The errors that refuse `next`, where `inForce` is what runs. */
export function* refusalOf(
  next: Desired,
  inForce: Desired | undefined,
  observed: Observed,
  now: number,
  cache: DecisionCache,
): Generator<void, Problem[]> {
  function* problemsIn(desired: Desired): Generator<void, readonly Problem[]> {
    if (observed.karmada) {
      const problems = templateProblems(desired, observed.karmada, observed.stored);
      if (!desired.repository.objects.some(({ object }) => isRolloutPolicy(object))) return problems;
      return [...problems, ...(yield* planInSteps(forControlPlane(desired), observed, now, cache)).plan.problems];
    }
    // Nothing else can be wrong with a plan, and most commits need not wait for one.
    if (
      tenantsOf(desired.repository.config).length === 0 &&
      !desired.repository.objects.some(
        (one) =>
          one.sourceName ||
          one.encrypted ||
          substitutes(one) ||
          hasOrderMarks(one) ||
          isRolloutPolicy(one.object) ||
          one.object.kind === QUOTA_KIND,
      )
    )
      return NONE;
    const { plan } = yield* planInSteps(desired, observed, now, cache);
    return [...plan.problems, ...(observed.staysEncrypted ? keptEncrypted(plan).problems : NONE)];
  }
  const problems = yield* problemsIn(next);
  return hasErrors(problems) ? errorsBrought(problems, inForce ? yield* problemsIn(inForce) : NONE) : [];
}
