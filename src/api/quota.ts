import { z } from 'zod';
import { count, optionalList, quantities } from './common.ts';
import type { Typed } from './object.ts';

export const QUOTA_KIND = 'FederatedResourceQuota';

export const quotaSpecSchema = z.strictObject({
  overall: quantities,
  staticAssignments: optionalList({ clusterName: z.string(), hard: quantities }),
});
export type FederatedResourceQuota = Typed<z.infer<typeof quotaSpecSchema>>;

const usageSchema = z.record(z.string(), z.number().min(0));
/** By `pods`, `requests.NAME` and `limits.NAME`. CPU is in thousandths, and the rest in whole units. */
export type QuotaUsage = Readonly<z.infer<typeof usageSchema>>;

/** What a binding under a quota remembers, since the manifest that runs may be gone from Git. */
export const quotaRecordSchema = z.object({
  used: usageSchema,
  /** The sum of the shares that `used` is for. */
  replicas: count,
  /** What it asks for, while it is held. */
  wanted: usageSchema.optional(),
  /** Only an older version of a rollout has it, so no quota counts it. */
  retained: z.boolean().optional(),
});
export type QuotaRecord = z.infer<typeof quotaRecordSchema>;

const COMPUTE = ['cpu', 'memory', 'ephemeral-storage'];

export const OBJECT_COUNTS = `pods configmaps persistentvolumeclaims replicationcontrollers resourcequotas secrets
  services services.loadbalancers services.nodeports`.split(/\s+/);

/** All that Kubernetes takes in a quota without a domain, apart from huge pages. */
export const STANDARD_QUOTA_NAMES = [
  ...COMPUTE.flatMap((name) => [name, `requests.${name}`, `limits.${name}`]),
  'requests.storage',
  ...OBJECT_COUNTS,
];

/** The resource as a container names it. */
export const containerResourceOf = (name: string): string => name.replace(/^(requests|limits)\./, '');

/** The entry of a usage that a quota's resource name limits. Undefined for what pods do not add up to. */
export function usageKeyOf(name: string): string | undefined {
  if (name === 'pods' || name === 'count/pods') return 'pods';
  const resource = containerResourceOf(name);
  const isExtended = resource.includes('/') && !/^count\/|\.(storageclass\.storage|resource)\.k8s\.io\//.test(resource);
  if (!isExtended && !COMPUTE.includes(resource) && !resource.startsWith('hugepages-')) return undefined;
  return resource === name ? `requests.${name}` : name;
}
