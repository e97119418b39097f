import { isIPv6 } from 'node:net';
import { durationOf } from '../api/duration.ts';
import type { Address, MultiClusterIngress } from '../api/networking.ts';
import { canonicalJson, type KubeObject, sameJson, valueAt } from '../api/object.ts';
import { idOf, type Named } from '../kube/paths.ts';
import { groupBy, sortedSet } from '../lib/collections.ts';
import type { Projected } from '../state/hub/projection.ts';

export const DNS_ENDPOINTS = { apiVersion: 'externaldns.k8s.io/v1alpha1', kind: 'DNSEndpoint', plural: 'dnsendpoints' };

/** ExternalDNS's own, under its newer and its older prefix. It does not read them on a DNSEndpoint. */
const TTL_ANNOTATIONS = ['external-dns.kubernetes.io/ttl', 'external-dns.alpha.kubernetes.io/ttl'];
const LONGEST_TTL = 2 ** 31 - 1;

interface DnsRecord {
  readonly dnsName: string;
  readonly recordType: string;
  readonly targets: string[];
  readonly recordTTL?: number;
}

/** A MultiClusterIngress, and the load balancers that serve it now. */
export interface ServedIngress extends Named {
  readonly object: MultiClusterIngress;
  readonly addresses: readonly Address[];
}

const hostsOf = ({ object }: ServedIngress): string[] =>
  sortedSet(object.spec.rules?.flatMap(({ host }) => host || []) ?? []);
const subjectOf = (ingresses: readonly ServedIngress[]) =>
  `MultiClusterIngress ${sortedSet(ingresses.map(idOf)).join(', ')}`;

/** The DNSEndpoints of a fleet's ingresses. ExternalDNS may keep only one of those that name a host, so all agree. */
export class DnsEndpoints {
  readonly warnings = new Set<string>();
  readonly #byHost = new Map<string, DnsRecord[]>();

  constructor(private readonly ingresses: readonly ServedIngress[]) {
    const claims = ingresses.flatMap((ingress) => hostsOf(ingress).map((host) => ({ host, ingress })));
    for (const [host, group] of groupBy(claims, ({ host }) => host)) {
      const records = this.#recordsOf(
        host,
        group.map(({ ingress }) => ingress),
      );
      if (records.length > 0) this.#byHost.set(host, records);
    }
  }

  /** One for all the sources that have an ingress of a name, so that no record moves when they change. */
  wanted(): Projected[] {
    const withHosts = this.ingresses.filter((ingress) => hostsOf(ingress).length > 0);
    return Array.from(groupBy(withHosts, idOf).values(), (group) => {
      const hosts = [...new Set(group.flatMap(hostsOf))];
      // With no address known, the last record is better than none.
      if (group.every(({ addresses }) => addresses.length === 0)) return this.kept(group[0]);
      return {
        object: dnsEndpoint(
          group[0],
          hosts.flatMap((host) => this.#byHost.get(host) ?? []),
        ),
      };
    });
  }

  /** Leaves a DNSEndpoint as it is, but for the hosts that another ingress knows better. */
  kept(named: Named): Projected {
    const amended = ({ spec }: KubeObject) => {
      const stored = (valueAt(spec, ['endpoints']) ?? []) as DnsRecord[];
      const records = [...groupBy(stored, ({ dnsName }) => dnsName)].flatMap(
        ([host, own]) => this.#byHost.get(host) ?? own,
      );
      return sameJson(records, stored) ? undefined : dnsEndpoint(named, records);
    };
    return { object: dnsEndpoint(named, []), asStored: true, amended };
  }

  /** A name has either addresses or one alias, so where load balancers have host names, only one of them is used. */
  #recordsOf(dnsName: string, ingresses: readonly ServedIngress[]): DnsRecord[] {
    const addresses = ingresses.flatMap((ingress) => ingress.addresses);
    const ips = sortedSet(addresses.flatMap(({ ip }) => ip ?? []));
    const names = sortedSet(addresses.flatMap(({ hostname }) => hostname ?? []));
    const alias = ips.length > 0 ? [] : names.slice(0, 1);
    const unused = names.slice(alias.length).join(', ');
    if (unused)
      this.warnings.add(
        `${subjectOf(ingresses)}: DNS cannot list a host name beside other targets, so it leaves out ${unused}.`,
      );
    this.#warnOfGaps(dnsName, ingresses);
    const ttls = ingresses.flatMap((ingress) => this.#ttlOf(ingress) ?? []);
    const ttl = ttls.length > 0 && { recordTTL: Math.min(...ttls) };
    return Object.entries({ A: ips.filter((ip) => !isIPv6(ip)), AAAA: ips.filter(isIPv6), CNAME: alias })
      .filter(([, targets]) => targets.length > 0)
      .map(([recordType, targets]) => ({ dnsName, recordType, targets, ...ttl }));
  }

  /** DNS knows no paths, so a client may come to a cluster that has only some of a host's. */
  #warnOfGaps(host: string, ingresses: readonly ServedIngress[]): void {
    const serving = ingresses.filter(({ addresses }) => addresses.length > 0);
    const routes = serving.flatMap(({ object, addresses }) => {
      const rules = object.spec.rules?.filter((rule) => rule.host === host) ?? [];
      const paths = rules.flatMap(({ http }) => http?.paths ?? []).map(({ path }) => path ?? '/');
      return addresses.flatMap((address) => paths.map((path) => ({ address: canonicalJson(address), path })));
    });
    const offers = Array.from(groupBy(routes, ({ address }) => address).values(), (own) =>
      sortedSet(own.map(({ path }) => path)).join(' '),
    );
    if (new Set(offers).size > 1)
      this.warnings.add(
        `${subjectOf(serving)}: ${host} leads to clusters that serve only some of its paths. Place its backends on the same clusters.`,
      );
  }

  #ttlOf(ingress: ServedIngress): number | undefined {
    const { annotations = {} } = ingress.object.metadata;
    const name = TTL_ANNOTATIONS.find((one) => one in annotations);
    if (!name) return undefined;
    const text = annotations[name] ?? '';
    const seconds = /^\d+$/.test(text) ? Number(text) : Math.floor((durationOf(text) ?? 0) / 1000);
    if (seconds >= 1 && seconds <= LONGEST_TTL) return seconds;
    this.warnings.add(`${subjectOf([ingress])}: ${name} has no effect. Write seconds or a time, such as "60" or 1m.`);
    return undefined;
  }
}

function dnsEndpoint({ namespace, name }: Named, endpoints: readonly DnsRecord[]): KubeObject {
  const { apiVersion, kind } = DNS_ENDPOINTS;
  return { apiVersion, kind, metadata: { namespace, name }, spec: { endpoints } };
}
