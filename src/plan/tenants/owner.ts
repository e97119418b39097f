import type { Config } from '../../api/config.ts';
import type { Sourced } from '../../api/repository.ts';
import type { Source } from '../../api/source.ts';
import { isTenant, sourcesByName } from '../../api/tenancy.ts';
import { NONE, remembered } from '../../lib/collections.ts';

export const tenantsOf = remembered(({ sources }: Config): readonly Source[] => sources?.filter(isTenant) ?? NONE);

/** Undefined for an object of the root, or of a source that has the root's rights. */
export function tenantOf(sourced: Sourced | undefined, config: Config): string | undefined {
  const source = sourcesByName(config).get(sourced?.sourceName ?? sourced?.boundBy?.[0]);
  return isTenant(source) ? source?.name : undefined;
}
