import type { Binding } from '../api/binding.ts';
import type { Address } from '../api/networking.ts';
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
