import { recordedClusters } from '../api/binding.ts';
import { sourceOf, storedParts } from '../api/parts.ts';
import type { Source } from '../api/source.ts';
import { tenantOn } from '../api/stored.ts';
import { isSeparate, sourcesByName } from '../api/tenancy.ts';
import { NONE } from '../lib/collections.ts';
import { tenantsOf } from '../plan/tenants/owner.ts';
import type { Desired, Draft, GateContext } from './types.ts';

/** Whose removal budget a copy counts towards: a tenant's, that of a source in another repository, or the root's. */
export function ownerOf({ earlier }: Draft, cluster: string, { desired, reach }: GateContext): Source | undefined {
  const { config, standings } = desired.repository;
  if (!standings || !earlier) return undefined;
  // The record of a template names only a tenant.
  if (reach) return tenantsOf(config).find(({ name }) => name === tenantOn(earlier, cluster)?.name);
  const parts = storedParts(earlier);
  const part = parts.length > 1 ? parts.find((one) => recordedClusters(one).includes(cluster)) : earlier;
  const source = sourcesByName(config).get(sourceOf(part));
  return isSeparate(source) ? source : undefined;
}

/** The root may approve anything, and a source in another repository what is its own. */
export function approvalsOf({ approvals = NONE, repository }: Desired, source: string | undefined): readonly string[] {
  const own = repository.standings?.find(({ name }) => name === source)?.approvals;
  return own?.length ? [...approvals, ...own] : approvals;
}
