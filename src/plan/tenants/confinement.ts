import { takesHosts } from '../../api/hosts.ts';
import type { Problem } from '../../api/problem.ts';
import type { Sourced } from '../../api/repository.ts';
import { obtain } from '../../lib/collections.ts';
import { renderCopy } from '../cached-object.ts';
import type { PlanningCycle } from '../cycle.ts';
import type { PlannedBinding } from '../types.ts';
import { type HostClaim, hostProblems, refusedClaims } from './hosts.ts';
import { tenantsOf } from './owner.ts';
import { TenantSettings } from './settings.ts';

/** What only the whole plan can tell of its tenants. */
export interface Confinement {
  readonly problems: readonly Problem[];
  /** Why one source's copy may not be written, in any version. */
  whyHeld(part: PlannedBinding, cluster: string): string | undefined;
}

const UNCONFINED: Confinement = { problems: [], whyHeld: () => undefined };

export function confinementOf(cycle: PlanningCycle): Confinement {
  const { snapshot, bounds, binder } = cycle;
  const { repository, live, schedulerName, isPulled } = snapshot;
  // Under Karmada it is the templates that are held.
  if (schedulerName !== undefined || tenantsOf(repository.config).length === 0) return UNCONFINED;
  const settings = new TenantSettings(
    repository,
    (one, other) => bounds.ofSources([one]).names.filter(bounds.ofSources([other]).has),
    isPulled ? 'git' : undefined,
  );
  const bySettings = ({ tenant, resource }: PlannedBinding, cluster: string) =>
    tenant && settings.whyHeld(tenant, resource.namespace, cluster);
  const claims: HostClaim[] = [];
  for (const entry of binder.entries.values()) {
    const { source, resource, clusters } = entry.binding;
    if (!source || !takesHosts(resource)) continue;
    for (const { name: cluster } of clusters.filter(({ name }) => !bySettings(entry.binding, name))) {
      const copy = renderCopy(entry, cluster);
      if (copy && 'manifest' in copy) claims.push({ source, cluster, manifest: copy.manifest });
    }
  }
  const refused = refusedClaims(claims, live.bindings, repository.config);
  const reasons = new Map<Sourced | undefined, Map<string, string>>();
  for (const { source, cluster, why } of refused) obtain(reasons, source, () => new Map()).set(cluster, why);
  return {
    problems: [...settings.problems, ...hostProblems(refused)],
    whyHeld: (part, cluster) => bySettings(part, cluster) ?? reasons.get(part.source)?.get(cluster),
  };
}
