import { type Binding, recordedClusters } from '../../api/binding.ts';
import type { Config } from '../../api/config.ts';
import { ANY_HOST, hostFieldsOf, hostsOf, takesHosts, widerHosts } from '../../api/hosts.ts';
import { compareText, type KubeObject, keyOf, refOf } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { lineOfField, type Sourced } from '../../api/repository.ts';
import { tenantRecordsOf } from '../../api/stored.ts';
import { ownsNamespace } from '../../api/tenancy.ts';
import { groupBy, NONE, obtain } from '../../lib/collections.ts';
import { planError, someOf } from '../words.ts';
import { tenantOf, tenantsOf } from './owner.ts';

/** One cluster's copy of an Ingress or a route. */
export interface HostClaim {
  readonly source: Sourced;
  readonly cluster: string;
  readonly manifest: KubeObject;
}

export interface RefusedClaim extends HostClaim {
  readonly why: string;
  readonly host: string;
}

/** A tenant's name, or undefined for the root. */
type HostOwner = string | undefined;
type HostOwners = Map<string, Set<HostOwner>>;

const note = (owners: HostOwners, key: string, owner: HostOwner) => obtain(owners, key, () => new Set()).add(owner);

function hasOther(owners: HostOwners, key: string, owner: HostOwner): boolean {
  const known = owners.get(key);
  return known !== undefined && known.size > Number(known.has(owner));
}

/** Who has which hosts. A name is one owner's in the whole fleet, as it is in DNS. */
class HostBook {
  readonly #exact: HostOwners = new Map();
  /** By each host and wildcard, who has that or a part of it. */
  readonly #inside: HostOwners = new Map();
  /** By cluster, who has any host there, and who has a rule with none. */
  readonly #named: HostOwners = new Map();
  readonly #unnamed: HostOwners = new Map();

  add(owner: HostOwner, hosts: readonly string[], cluster: string): void {
    for (const host of hosts) {
      note(host === ANY_HOST ? this.#unnamed : this.#named, cluster, owner);
      if (host === ANY_HOST || this.#exact.get(host)?.has(owner)) continue;
      note(this.#exact, host, owner);
      for (const wider of widerHosts(host)) note(this.#inside, wider, owner);
    }
  }

  /** A rule with no host keeps no name from anyone, or the first such rule would shut everyone out. */
  isAnothers(owner: HostOwner, host: string, cluster: string): boolean {
    if (host === ANY_HOST) return hasOther(this.#named, cluster, owner) || hasOther(this.#unnamed, cluster, owner);
    return hasOther(this.#inside, host, owner) || widerHosts(host).some((one) => hasOther(this.#exact, one, owner));
  }
}

/** The tenants' claims that meet the root's, or those of a tenant that came first. `stored` says who that was. */
export function refusedClaims(
  claims: readonly HostClaim[],
  stored: readonly Binding[],
  config: Config,
): RefusedClaim[] {
  const book = new HostBook();
  const tenants = tenantsOf(config);
  const running = new Set<string>();
  for (const binding of stored) {
    const { resource } = binding.spec;
    if (takesHosts(resource)) running.add(keyOf(resource));
    for (const { name, hosts, clusters } of takesHosts(resource) ? tenantRecordsOf(binding) : NONE) {
      // A tenant that was renamed is known by its namespace.
      const heirs = tenants.filter((one) => ownsNamespace(one, resource.namespace));
      const owner = (heirs.find((one) => one.name === name) ?? heirs[0])?.name ?? name;
      for (const cluster of clusters ?? recordedClusters(binding)) book.add(owner, hosts ?? NONE, cluster);
    }
  }
  const ranked = claims.map((claim) => {
    const [key, hosts] = [keyOf(refOf(claim.manifest)), hostsOf(claim.manifest)];
    const owner = tenantOf(claim.source, config);
    const rank = owner === undefined ? 0 : 1 + 2 * Number(hosts.includes(ANY_HOST)) + Number(!running.has(key));
    return { claim, key, hosts, owner, rank };
  });
  return ranked
    .sort((a, b) => a.rank - b.rank || compareText(a.key, b.key) || compareText(a.owner ?? '', b.owner ?? ''))
    .flatMap(({ claim, hosts, owner }) => {
      const host = owner && hosts.find((one) => book.isAnothers(owner, one, claim.cluster));
      if (host !== undefined) return { ...claim, host, why: whyRefused(host) };
      book.add(owner, hosts, claim.cluster);
      return [];
    });
}

function whyRefused(host: string): string {
  return host === ANY_HOST
    ? 'It names no host, and would take requests that are meant for the root or another tenant. Name its hosts.'
    : `It asks for the host ${host.replace('**', '*')}, and the root or another tenant has that, or a part of it.`;
}

/** One error for each object and host. Without `onClusters`, the whole object is held. */
export function hostProblems(refused: readonly RefusedClaim[], onClusters = true): Problem[] {
  return [...groupBy(refused, ({ source }) => source).values()]
    .flatMap((own) => [...groupBy(own, ({ host }) => host).values()])
    .map((alike) => {
      const [{ source, manifest, host, why }] = alike;
      const clusters = onClusters ? alike.map(({ cluster }) => cluster) : undefined;
      const [, path = []] = hostFieldsOf(manifest).find(([one]) => one === host) ?? [];
      const text = `is held${clusters ? ` on ${someOf(clusters)}` : ''}. ${why}`;
      return { ...planError(source, text, clusters), line: lineOfField(source, path) };
    });
}
