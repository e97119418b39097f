import type { Target } from '../api/binding.ts';
import { compareText, type ResourceRef } from '../api/object.ts';
import { distinctProblems, hasErrors, type Problem } from '../api/problem.ts';
import { everyForm, type Repository } from '../api/repository.ts';
import { Redactor } from '../lib/redact.ts';
import { deliveredOf, sharesOf } from '../plan/targets.ts';
import type { Placements, PlannedBinding } from '../plan/types.ts';
import { byNameThenNamespace } from './fleet.ts';

/** A redactor that knows the Secrets of these repositories. */
export function redactorFor(...repositories: Pick<Repository, 'objects' | 'encrypted'>[]): Redactor {
  const redactor = new Redactor();
  for (const { objects, encrypted } of repositories) {
    redactor.learnDecrypted(encrypted);
    for (const sourced of objects) {
      for (const form of everyForm(sourced)) redactor.learnFrom(form);
      redactor.learnDecrypted(sourced.encrypted);
    }
  }
  return redactor;
}

export function problemsOf(redactor: Redactor, ...lists: (readonly Problem[])[]): Problem[] {
  // Sources that share a file share its problems.
  return distinctProblems(redactor.problems(lists.flat()));
}

/** What exit status 1 stands for. */
export function isFailing(problems: readonly Problem[], plan: Placements): boolean {
  return hasErrors(problems) || plan.bindings.some((binding) => !binding.scheduled);
}

export function byResource(
  { resource: a }: { resource: ResourceRef },
  { resource: b }: { resource: ResourceRef },
): number {
  return byNameThenNamespace(a, b) || compareText(a.kind, b.kind) || compareText(a.apiVersion, b.apiVersion);
}

/** Names and replica counts alone, whatever else a planner keeps on its targets. */
export function plainTargets(targets: readonly Target[]): Target[] {
  return targets.map(({ name, replicas }) => (replicas === undefined ? { name } : { name, replicas }));
}

export const targetsOf = (binding: PlannedBinding | undefined) => (binding ? plainTargets(deliveredOf(binding)) : []);

/** How many replicas leave one cluster for another. Growth and shrinkage are not moves. */
export function replicasMoved(before: readonly Target[], after: readonly Target[]): number {
  const steps = sharesOf(after);
  for (const { name, replicas = 0 } of before) steps.set(name, (steps.get(name) ?? 0) - replicas);
  let [gained, lost] = [0, 0];
  for (const step of steps.values()) {
    if (step > 0) gained += step;
    else lost -= step;
  }
  return Math.min(gained, lost);
}
