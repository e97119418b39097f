import type { Binding } from '../../api/binding.ts';
import type { Config } from '../../api/config.ts';
import { takesHosts } from '../../api/hosts.ts';
import { describe, keyOf, refOf } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { Repository, Sourced } from '../../api/repository.ts';
import { groupBy, NONE } from '../../lib/collections.ts';
import { Catalog } from '../catalog.ts';
import { dependenciesOf } from '../dependencies.ts';
import { itemOf } from '../item.ts';
import { rankClaims, SelectorIndex } from '../match.ts';
import { overrideRulesOf } from '../render/overrides.ts';
import { planError } from '../words.ts';
import { hostProblems, refusedClaims } from './hosts.ts';
import { tenantOf, tenantsOf } from './owner.ts';
import { TenantSettings } from './settings.ts';

/** All of a tenant's templates are in one record with the root's, which has to fit in a ConfigMap. */
const MOST_TEMPLATES = 1000;

/** Karmada knows nothing of tenants, so what it would let one do to others is refused. `objects` are its templates. */
export function* tenantTemplateFaults(objects: readonly Sourced[], config: Config): Generator<Problem> {
  if (tenantsOf(config).length === 0) return;
  const catalog = new Catalog(objects);
  const ownerOf = (one: Sourced) => tenantOf(one, config);
  const refusal = (one: Sourced, why: string) => planError(one, `cannot be delivered by Karmada, ${why}`);
  for (const rebalancer of catalog.all('WorkloadRebalancer').filter(ownerOf)) {
    yield refusal(rebalancer, 'on whose control plane it is cluster-scoped. Move it to the root.');
  }
  for (const [tenant, own] of groupBy(objects, ownerOf)) {
    const limit = MOST_TEMPLATES.toLocaleString('en');
    for (const one of tenant ? own.slice(MOST_TEMPLATES) : NONE)
      yield refusal(one, `where a tenant may have ${limit} objects.`);
  }
  const policies = new SelectorIndex(catalog.all('PropagationPolicy', 'ClusterPropagationPolicy'));
  const overrides = new SelectorIndex(catalog.all('OverridePolicy'));
  const byKey = new Map(catalog.manifests.map((one) => [keyOf(refOf(one.object)), one]));
  const reported = new Set<Sourced>();
  for (const template of [...catalog.manifests, ...catalog.all('MultiClusterIngress')]) {
    const [claims, overriding] = [policies.matches(template.object), overrides.matches(template.object)];
    for (const { policy } of [...claims, ...overriding]) {
      const source = ownerOf(policy);
      if (!source || source === ownerOf(template)) continue;
      if (!reported.has(policy))
        yield refusal(policy, "where it would also select what is not the tenant's. Narrow its selectors.");
      reported.add(policy);
      // The policy may be there already. Two tenants in one namespace are the root's error.
      if (!ownerOf(template))
        yield { ...refusal(template, `where the tenant's ${describe(refOf(policy.object))} would select it.`), source };
    }
    for (const { policy } of takesHosts(template.object) ? overriding : NONE) {
      const edits = overrideRulesOf(policy).some(({ overriders }) => overriders.plaintext ?? overriders.fieldOverrider);
      if (!edits || !ownerOf(policy) || ownerOf(policy) !== ownerOf(template)) continue;
      const why = `which would let the tenant's ${describe(refOf(policy.object))} change its hosts. Narrow that policy.`;
      yield refusal(template, why);
      yield refusal(policy, `which would let it change the hosts of ${describe(refOf(template.object))}.`);
    }
    const winner = rankClaims(claims)[0]?.policy;
    const isLeading = ownerOf(template) && winner?.object.spec.propagateDeps;
    for (const { key, kind, name } of isLeading ? dependenciesOf(itemOf(template, config.kinds)) : NONE) {
      const needed = byKey.get(key);
      if (!needed || ownerOf(needed) === ownerOf(template)) continue;
      const why = `whose propagateDeps would take along the ${kind} ${name}, which is not the tenant's.`;
      yield refusal(template, why);
      if (winner && ownerOf(winner)) yield refusal(winner, why);
    }
  }
}

/** The same for berth.yaml and for hosts. To these the control plane is one cluster, and `stored` its records. */
export function controlPlaneConfinement(
  repository: Pick<Repository, 'config' | 'tenantsAt'>,
  templates: readonly Sourced[],
  stored: readonly Binding[],
  cluster: string,
): { problems: Problem[]; whyHeld: (template: Sourced) => string | undefined } {
  const { config } = repository;
  const settings = new TenantSettings(repository, () => [cluster], 'karmada');
  const whyHeld = (template: Sourced) => {
    const tenant = tenantOf(template, config);
    return tenant && settings.whyHeld(tenant, template.object.metadata.namespace, cluster);
  };
  if (tenantsOf(config).length === 0) return { problems: [], whyHeld };
  const claims = templates
    .filter((one) => takesHosts(one.object) && !whyHeld(one))
    .map((source) => ({ source, cluster, manifest: source.object }));
  return { problems: [...settings.problems, ...hostProblems(refusedClaims(claims, stored, config), false)], whyHeld };
}
