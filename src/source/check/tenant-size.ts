import { isKind, karmadaKindOf } from '../../api/kinds.ts';
import { describe, refOf } from '../../api/object.ts';
import type { OverridePolicy } from '../../api/override.ts';
import { errorIn, type Problem } from '../../api/problem.ts';
import type { Sourced } from '../../api/repository.ts';
import { overrideRulesOf } from '../../plan/render/overrides.ts';
import { rolloutPoliciesIn, Units } from '../../plan/rollouts/units.ts';
import type { SeparateSource } from '../separate.ts';

/** All tenants share one planner, and one record of their rollouts, which has to fit in a ConfigMap. */
export const TENANT_LIMITS = { objects: 5000, policies: 1000, overrideRules: 500, rollouts: 50, stages: 20 };

/** The first limit that a tenant passes, at the object that passes it. */
export function tenantSizeProblems(objects: readonly Sourced[], { source, root, settings }: SeparateSource): Problem[] {
  const past = (limit: keyof typeof TENANT_LIMITS, noun: string, all: readonly Sourced[]) => {
    const first = all[TENANT_LIMITS[limit]];
    if (!first) return undefined;
    const text = `takes the tenant ${source.name} past its limit of ${TENANT_LIMITS[limit].toLocaleString('en')} ${noun}.`;
    return errorIn(first.file, `${describe(refOf(first.object))}: ${text}`, first.line);
  };
  const own = objects.filter(({ object }) => karmadaKindOf(object));
  const overrides = own.filter((one): one is Sourced<OverridePolicy> => isKind(one.object, 'OverridePolicy'));
  const rules = overrides.flatMap(overrideRulesOf).map(({ policy }) => policy);
  const stages = rolloutPoliciesIn(objects).map((policy) => policy.object.spec.stages?.map(() => policy) ?? []);
  const rollouts = () => {
    const policies = [...rolloutPoliciesIn(root), ...rolloutPoliciesIn(objects)];
    const units = policies.length > 0 ? new Units(objects, settings.config.kinds, policies).byName.values() : [];
    return Array.from(units, ({ members }) => members.values().next().value as Sourced);
  };
  const problem =
    past('objects', 'objects', objects) ??
    past('policies', 'policies', own) ??
    past('overrideRules', 'override rules', rules) ??
    stages.map((all) => past('stages', 'stages in a policy', all)).find(Boolean) ??
    past('rollouts', 'rollouts, one for each policy and namespace', rollouts());
  return problem ? [problem] : [];
}
