import type { Problem } from '../../api/problem.ts';
import { queryFor } from '../../api/promql.ts';
import type { Sourced } from '../../api/repository.ts';
import type { RolloutPolicy } from '../../api/rollout.ts';
import type { ClusterValues } from '../../api/substitution.ts';
import { MissingValue } from '../../api/substitution.ts';
import { didYouMean } from '../../api/suggest.ts';
import type { Path } from '../../api/yaml/syntax.ts';
import { groupBy, NONE, remembered } from '../../lib/collections.ts';
import type { PlanningCycle } from '../cycle.ts';
import type { ClusterSet } from '../fleet/cluster-info.ts';
import { configOf } from '../render/restarts.ts';
import { siteOf } from '../render/tailor.ts';
import type { Bounds } from '../sources/bounds.ts';
import { fieldWarning, planError, someOf, warning } from '../words.ts';
import { stagesOf } from './stages.ts';
import type { Units } from './units.ts';
import { rolloutUnitsOf } from './units.ts';

/** What is wrong with a commit's rollout policies, given the fleet. */
export function rolloutProblems({ snapshot, bounds, context: { fleet } }: PlanningCycle): Problem[] {
  const units = rolloutUnitsOf(snapshot.repository);
  if (!units) return [];
  return [
    ...units.policies.flatMap((policy) => [...stageProblems(policy, fleet)]),
    ...namesakeProblems(units, bounds),
    ...selectionProblems(units),
  ];
}

function* stageProblems(policy: Sourced<RolloutPolicy>, fleet: ClusterSet): Generator<Problem> {
  const { byName } = fleet;
  for (const [index, stage] of stagesOf(policy.object, fleet).all.entries()) {
    const path = ['spec', 'stages', index];
    // Each fault is its own subject, so that a commit which adds a second one is refused too.
    const error = (text: string, subjects: string[], field: Path): Problem => ({
      ...planError(policy, text, subjects),
      ...fieldWarning(policy, text, [...path, ...field]),
      severity: 'error',
    });
    const named = policy.object.spec.stages?.[index]?.clusters;
    const unknown = byName.size > 0 ? (named?.clusterNames?.filter((name) => !byName.has(name)) ?? NONE) : NONE;
    const advice = (name: string) => didYouMean(name, byName.keys());
    if (stage.matchesNothing) {
      const text = `matches no cluster, so the stage ${stage.name} could try nothing out.${unknown.map(advice).join('')}`;
      yield error(text, [`stage ${stage.name}`], ['clusters']);
      continue;
    }
    for (const name of unknown) {
      yield fieldWarning(policy, `names the cluster ${name}, which does not exist.${advice(name)}`, [
        ...path,
        'clusters',
      ]);
    }
    if (named && stage.clusters.length === 0 && byName.size > 0) {
      yield fieldWarning(policy, 'matches only clusters that earlier stages take, and is skipped.', [
        ...path,
        'clusters',
      ]);
    }
    for (const [at, { prometheus }] of (stage.checks ?? NONE).entries()) {
      const lacking = groupBy(stage.clusters, (name) => lackOf(prometheus, siteOf(fleet, name)));
      for (const [lack, names] of lacking) {
        if (lack) yield error(`cannot be asked of ${someOf(names)}: ${lack}.`, names, ['checks', at, 'prometheus']);
      }
    }
  }
}

/** What a cluster lacks for a query, if anything. */
export function lackOf(query: string, site: ClusterValues): string | undefined {
  try {
    queryFor(query, site);
    return undefined;
  } catch (error) {
    if (error instanceof MissingValue) return error.message;
    throw error;
  }
}

/** A name that a tenant has taken too is the tenant's error. */
function namesakeProblems({ namesakes }: Units, bounds: Bounds): Problem[] {
  return [...groupBy(namesakes, ({ object }) => object.metadata.name).values()].flatMap((alike) => {
    const tenants = alike.filter((policy) => bounds.tenantOf(policy));
    return (tenants.length > 0 ? tenants : alike).map((policy) =>
      planError(policy, 'shares its name with another rollout policy for the same objects. Rename one.'),
    );
  });
}

const selectionProblems = remembered((units: Units): Problem[] => {
  const problems: Problem[] = [];
  for (const policy of units.policies) {
    for (const [index, selector] of (policy.object.spec.resourceSelectors ?? NONE).entries()) {
      if (units.used.has(selector)) continue;
      const text = 'matches no object in a namespace. A cluster-scoped object is in no rollout, and goes at once.';
      problems.push(fieldWarning(policy, text, ['spec', 'resourceSelectors', index]));
    }
  }
  for (const sourced of [...units.manifests.values()].flat()) {
    for (const { key, kind, name } of configOf(sourced, units.kinds)) {
      const used = units.find(key, sourced.sourceName);
      if (!used || units.unitOf.get(used) === units.unitOf.get(sourced)) continue;
      const text = `is not in the same rollout as the ${kind} ${name} that it uses, so their versions do not travel together. Have one policy select both.`;
      problems.push(warning(sourced, text));
    }
  }
  return problems;
});
