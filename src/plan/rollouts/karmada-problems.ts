import { describe, refOf } from '../../api/object.ts';
import type { PropagationPolicy } from '../../api/policy.ts';
import type { Problem } from '../../api/problem.ts';
import type { Repository, Sourced } from '../../api/repository.ts';
import { append, NONE, remembered, sortedSet } from '../../lib/collections.ts';
import { Catalog } from '../catalog.ts';
import { dependenciesOf } from '../dependencies.ts';
import { itemOf } from '../item.ts';
import { rankOverrides, SelectorIndex } from '../match.ts';
import { sourceText } from '../sources/parts.ts';
import { planError, someOf, warning } from '../words.ts';
import { type Suspendable, suspendableIn } from './suspendable.ts';
import { type RolloutUnit, rolloutUnitsOf, type Units } from './units.ts';

const nameOf = ({ object }: Sourced): string => describe(refOf(object));
const unstageable = (sourced: Sourced, why: string): Problem =>
  planError(sourced, `cannot be rolled out in stages by Karmada, ${why}`);

/** What a commit asks of rollouts that a suspension on its policies cannot give. */
export const karmadaRolloutProblems = remembered((repository: Pick<Repository, 'objects' | 'config'>): Problem[] => {
  const units = rolloutUnitsOf(repository);
  if (!units) return [];
  const checker = new SuspensionChecker(units, suspendableIn(repository));
  return [...checker.templates(), ...checker.policies(), ...checker.overrides(new Catalog(repository.objects))];
});

class SuspensionChecker {
  constructor(
    private readonly units: Units,
    private readonly layout: Suspendable,
  ) {}

  *templates(): Generator<Problem> {
    const { policies, policyOf, templates, unstagedJobs } = this.layout;
    const followers = new Set<string>();
    for (const [key, template] of templates) {
      if (!this.#unitOf(key)) continue;
      const [first, second] = this.units.manifests.get(key) ?? NONE;
      if (first && second) {
        const both = `${sourceText(first.sourceName)} and ${sourceText(second.sourceName)}`;
        yield unstageable(second, `since ${both} share its one template. Keep it in one source.`);
      }
      for (const used of this.#usedBy(key).filter((other) => this.#unitOf(other))) {
        const policy = policyOf.get(used);
        if (!policy && policies.get(policyOf.get(key) ?? '')?.object.spec.propagateDeps) followers.add(used);
        if (!policy || !unstagedJobs.has(key) || this.#jobOf(policy)) continue;
        const text = `runs at once on all its clusters, where a change of ${this.#nameOf(used)} waits for its stage.`;
        yield warning(template, `${text} Give it config of its own, placed by its own policy.`);
      }
    }
    for (const key of followers) {
      yield warning(
        templates.get(key) as Sourced,
        'only follows by propagateDeps, which Karmada does not suspend: a change, a new name or a removal reaches every cluster at once. Have a PropagationPolicy select it.',
      );
    }
  }

  *policies(): Generator<Problem> {
    for (const [policyKey, keys] of this.layout.placedBy) {
      const policy = this.layout.policies.get(policyKey) as Sourced<PropagationPolicy>;
      const members = keys.filter((key) => this.#unitOf(key));
      if (members.length === 0) continue;
      const job = this.#jobOf(policyKey);
      yield* job ? this.#besideJob(policy, job, keys) : this.#suspended(policy, keys);
    }
  }

  *overrides(catalog: Catalog): Generator<Problem> {
    const index = new SelectorIndex(catalog.all('OverridePolicy', 'ClusterOverridePolicy'));
    const reached = new Map<Sourced, (string | undefined)[]>();
    for (const one of catalog.manifests) {
      const name = this.units.unitOf.get(one)?.name;
      for (const policy of rankOverrides(index.selecting(one))) append(reached, policy, name);
    }
    for (const [policy, names] of reached) {
      if (new Set(names).size < 2) continue;
      const rollouts = sortedSet(names.flatMap((name) => name ?? []));
      const outside = names.includes(undefined) ? ' and objects in no rollout' : '';
      const text = `selects objects of ${someOf(rollouts)}${outside}. Karmada has one copy of it, so a rollout that waits or goes back keeps the older one for all. Give each its own.`;
      yield warning(policy, text);
    }
  }

  *#suspended(policy: Sourced<PropagationPolicy>, keys: readonly string[]): Generator<Problem> {
    if (policy.object.spec.activationPreference === 'Lazy') {
      yield unstageable(
        policy,
        'since with activationPreference: Lazy its bindings would not follow a suspension. Remove that field.',
      );
    }
    const rolloutPolicies = sortedSet(keys.flatMap((key) => this.#unitOf(key)?.policy ?? []).map(nameOf));
    if (rolloutPolicies.length > 1) {
      yield unstageable(
        policy,
        `which suspends a policy as a whole, since it places the objects of ${rolloutPolicies.join(' and ')}. Their stages could wait for each other for ever. Give each its own PropagationPolicy.`,
      );
    }
    const outsiders = keys.filter((key) => !this.#unitOf(key)).map((key) => this.#nameOf(key));
    if (outsiders.length === 0) return;
    yield warning(
      policy,
      `also places ${someOf(outsiders.sort())}, outside any rollout. Karmada suspends a policy as a whole, so they wait for the stages too. Give them their own.`,
    );
  }

  *#besideJob(policy: Sourced, job: string, keys: readonly string[]): Generator<Problem> {
    const jobs = keys.filter((key) => this.layout.unstagedJobs.has(key));
    const theirs = new Set([...jobs, ...jobs.flatMap((key) => this.#usedBy(key))]);
    const other = keys.find((key) => this.#unitOf(key) && !theirs.has(key));
    if (!other) return;
    yield unstageable(
      policy,
      `since it would have to be suspended for ${this.#nameOf(other)}, and ${this.#nameOf(job)} could then never complete. Give the Job its own PropagationPolicy.`,
    );
  }

  #jobOf(policy: string): string | undefined {
    return this.layout.placedBy.get(policy)?.find((key) => this.layout.unstagedJobs.has(key));
  }

  #usedBy(key: string): string[] {
    const item = itemOf(this.layout.templates.get(key) as Sourced, this.units.kinds);
    return dependenciesOf(item).map((dependency) => dependency.key);
  }

  #unitOf(key: string): RolloutUnit | undefined {
    return this.units.manifests.get(key)?.flatMap((one) => this.units.unitOf.get(one) ?? [])[0];
  }

  #nameOf(key: string): string {
    return nameOf(this.layout.templates.get(key) as Sourced);
  }
}
