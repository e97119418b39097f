import type { Problem } from '../../api/problem.ts';
import type { Repository } from '../../api/repository.ts';
import type { Source } from '../../api/source.ts';
import { ownsNamespace, sharedPatterns, sharingText, sourcesByName } from '../../api/tenancy.ts';
import { append, NONE } from '../../lib/collections.ts';
import { someOf } from '../words.ts';
import { tenantsOf } from './owner.ts';

/** What berth.yaml asks for its tenants that cannot be had. Only the root can mend it, so the errors are the root's. */
export class TenantSettings {
  readonly problems: Problem[] = [];
  /** By a tenant's name, the others that may have one of its namespaces, and where. */
  readonly #neighbours = new Map<string, { other: Source; clusters: readonly string[] }[]>();
  readonly #sources: ReadonlyMap<string | undefined, Source>;

  /** `delivery` is one in which Berth does not write to members itself. */
  constructor(
    { config, tenantsAt }: Pick<Repository, 'config' | 'tenantsAt'>,
    commonClusters: (one: string, other: string) => readonly string[],
    private readonly delivery?: 'git' | 'karmada',
  ) {
    this.#sources = sourcesByName(config);
    const tenants = tenantsOf(config);
    const refuse = ({ name }: Source, text: string, subject: string, clusters?: readonly string[]) => {
      const { file = 'berth.yaml', line } = tenantsAt?.get(name) ?? {};
      // Each fault is its own subject, so that a commit which adds a second one is refused too.
      const resource = { apiVersion: 'v1', kind: 'Source', name: `${name} ${subject}` };
      const message = `Source ${name}: ${text}`;
      this.problems.push({
        severity: 'error',
        file,
        line,
        message,
        resource,
        ...(clusters && { clusters: [...clusters] }),
      });
    };
    for (const [index, tenant] of tenants.entries()) {
      if (delivery && tenant.serviceAccount !== undefined) {
        const text = `serviceAccount cannot be used with --deliver ${delivery}, where Berth does not write to members. Remove it, or deliver directly.`;
        refuse(tenant, text, 'serviceAccount');
      }
      for (const other of tenants.slice(0, index)) {
        const patterns = sharedPatterns(other, tenant);
        const clusters = patterns ? commonClusters(other.name, tenant.name) : NONE;
        if (!patterns || clusters.length === 0) continue;
        append(this.#neighbours, tenant.name, { other, clusters });
        append(this.#neighbours, other.name, { other: tenant, clusters });
        refuse(tenant, `namespaces ${sharingText(other, patterns, someOf(clusters))}`, `and ${other.name}`, clusters);
      }
    }
  }

  /** Why a tenant's copies in a namespace stay as they are on a cluster, if they do. It names no other tenant. */
  whyHeld(tenant: string, namespace: string | undefined, cluster: string): string | undefined {
    const source = this.#sources.get(tenant) as Source;
    if (this.delivery && source.serviceAccount !== undefined)
      return `Its serviceAccount cannot be used with --deliver ${this.delivery}.`;
    // Its last reading, or an older version, may date from when it had more.
    if (namespace && !ownsNamespace(source, namespace)) return `The namespace ${namespace} is no longer its tenant's.`;
    const isShared = this.#neighbours
      .get(tenant)
      ?.some(({ other, clusters }) => clusters.includes(cluster) && ownsNamespace(other, namespace));
    return isShared ? `berth.yaml gives the namespace ${namespace} to two tenants here.` : undefined;
  }
}
