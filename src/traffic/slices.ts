import { digest, type KubeObject } from '../api/object.ts';
import { ENDPOINT_SLICES } from '../kube/paths.ts';

export const SERVICE_LABEL = 'kubernetes.io/service-name';
export const MANAGER_LABEL = 'endpointslice.kubernetes.io/managed-by';
export const SOURCE_LABEL = 'berth.dev/source-cluster';
export const SLICE_MANAGER = 'berth.dev';
/** Slices with these managers are themselves copies from another cluster. */
export const COPIERS = [
  SLICE_MANAGER,
  'endpointslice-dispatch-controller.karmada.io',
  'endpointslice-controller.karmada.io',
];

interface SliceEndpoint {
  addresses: string[];
  conditions?: { ready?: boolean };
  hostname?: string;
  zone?: string;
  hints?: { forZones?: { name: string }[]; forNodes?: { name: string }[] };
}

export type Slice = KubeObject & { addressType: string; endpoints?: SliceEndpoint[] | null; ports?: object[] | null };

export function hasReadyEndpoint({ endpoints }: Slice): boolean {
  return endpoints?.some(({ conditions }) => conditions?.ready !== false) ?? false;
}

/** A provider's slice as a consumer gets it. Nodes and pods mean nothing in another cluster. */
export function copyOf(
  { metadata, addressType, endpoints, ports }: Slice,
  service: string,
  provider: string,
  isShared: (hostname: string) => boolean,
): Slice {
  const stem = `${service}-${provider}`.replaceAll('.', '-').slice(0, 200).replace(/-+$/, '');
  return {
    apiVersion: ENDPOINT_SLICES.apiVersion,
    kind: ENDPOINT_SLICES.kind,
    metadata: {
      namespace: metadata.namespace,
      // The address type cannot change, so another one needs another object.
      name: `${stem}-${digest(`${provider} ${metadata.name} ${addressType}`, 10)}`,
      labels: { [SERVICE_LABEL]: service, [MANAGER_LABEL]: SLICE_MANAGER, [SOURCE_LABEL]: sourceLabel(provider) },
    },
    addressType,
    endpoints: (endpoints ?? []).map(({ addresses, conditions, hostname, zone, hints }) => ({
      addresses,
      conditions,
      hostname: hostname && isShared(hostname) ? hostnameOn(provider, hostname) : hostname,
      zone,
      // kube-proxy ignores all of a Service's hints if one endpoint has none. A local node may share a remote one's name.
      hints: hints && {
        forZones: hints.forZones,
        forNodes: hints.forNodes && [{ name: `remote-${digest(provider, 10)}` }],
      },
    })),
    ports: ports ?? [],
  };
}

/** One label of a DNS name, which differs for each cluster. */
function hostnameOn(cluster: string, hostname: string): string {
  const name = `${hostname}-${cluster}`;
  if (name.length <= 63 && !name.includes('.')) return name;
  return `${name.replaceAll('.', '-').slice(0, 52)}-${digest(name, 10)}`;
}

/** A cluster's name may be longer than a label's value. */
export function sourceLabel(cluster: string): string {
  return cluster.length <= 63 ? cluster : `${cluster.slice(0, 52)}x${digest(cluster, 10)}`;
}
