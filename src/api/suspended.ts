import { z } from 'zod';
import type { Binding } from './binding.ts';
import { strings } from './common.ts';
import type { PropagationPolicy } from './policy.ts';
import { parseStored } from './stored.ts';

/** On the record of a policy that is applied to Karmada: by rollout, the clusters that it is suspended on. */
export const SUSPENDED_ANNOTATION = 'berth.dev/suspended';
/** On the record of a template: by cluster, the generation that its copy had before it was given `version`. */
export const SUPERSEDED_ANNOTATION = 'berth.dev/superseded';

const suspendedSchema = z.record(z.string(), strings);
const supersededSchema = z.object({ version: z.string(), generations: z.record(z.string(), z.number()) });

export const suspendedBy = (record: Binding | undefined): Map<string, string[]> =>
  new Map(Object.entries(parseStored(suspendedSchema, record?.metadata.annotations?.[SUSPENDED_ANNOTATION]) ?? {}));

export function supersededIn(record: Binding | undefined, version: string): Map<string, number> {
  const noted = parseStored(supersededSchema, record?.metadata.annotations?.[SUPERSEDED_ANNOTATION]);
  return new Map(noted?.version === version ? Object.entries(noted.generations) : []);
}

/** Whether a policy, or a binding that follows one, has Karmada send nothing to a cluster. */
export function isSuspendedOn({ spec: { suspension } }: Binding | PropagationPolicy, cluster: string): boolean {
  return Boolean(suspension?.dispatching || suspension?.dispatchingOnClusters?.clusterNames?.includes(cluster));
}
