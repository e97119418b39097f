import { isIPv6 } from 'node:net';
import type { Binding } from '../api/binding.ts';
import type { Address, MultiClusterIngress } from '../api/networking.ts';
import { canonicalJson, compareText } from '../api/object.ts';
import { addressesOf } from '../members/health/kubernetes.ts';

export interface Gathered {
  readonly addresses: Address[];
  /** Whether blocked clusters were left in, because no other has an address. */
  readonly regardless: boolean;
}

/** The load balancers of these clusters, apart from the blocked ones. */
export function gatherAddresses(
  binding: Binding | undefined,
  clusters: readonly string[],
  blocked: readonly string[],
): Gathered {
  const leaving = binding?.spec.gracefulEvictionTasks?.map(({ fromCluster }) => fromCluster) ?? [];
  const copies = (binding?.status?.aggregatedStatus ?? []).filter(
    ({ clusterName, status }) => [...clusters, ...leaving].includes(clusterName) && addressesOf(status).length > 0,
  );
  const open = copies.filter(({ clusterName }) => !blocked.includes(clusterName));
  // A cluster that is being left serves until a new one has an address.
  const staying = open.filter(({ clusterName }) => clusters.includes(clusterName));
  const serving = [staying, open, copies].find((choice) => choice.length > 0) ?? [];
  const distinct = new Map(
    serving.flatMap(({ status }) => addressesOf(status)).map((item) => [canonicalJson(item), item]),
  );
  return {
    addresses: [...distinct].sort(([a], [b]) => compareText(a, b)).map(([, address]) => address),
    regardless: open.length === 0 && copies.length > 0,
  };
}

export interface DnsRecord {
  readonly dnsName: string;
  readonly recordType: string;
  readonly targets: string[];
}

/** A name has either addresses or one alias, so where load balancers have host names, only one of them is used. */
export function dnsRecords({ spec }: MultiClusterIngress, addresses: readonly Address[]): DnsRecord[] {
  const hosts = [...new Set(spec.rules?.flatMap(({ host }) => host ?? []))].sort();
  const ips = addresses.flatMap(({ ip }) => ip ?? []);
  const alias = ips.length > 0 ? [] : addresses.flatMap(({ hostname }) => hostname ?? []).slice(0, 1);
  const targets = { A: ips.filter((ip) => !isIPv6(ip)), AAAA: ips.filter(isIPv6), CNAME: alias };
  return hosts.flatMap((dnsName) =>
    Object.entries(targets)
      .filter(([, values]) => values.length > 0)
      .map(([recordType, values]) => ({ dnsName, recordType, targets: values })),
  );
}
