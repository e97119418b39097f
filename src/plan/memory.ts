import { z } from 'zod';
import type { Binding } from '../api/binding.ts';
import { strings } from '../api/common.ts';
import { canonicalJson } from '../api/object.ts';
import { readStored } from './stored.ts';

export const POLICY_ANNOTATION = 'berth.dev/policy';
/** What one plan tells the next about a binding. */
export const MEMORY_ANNOTATION = 'berth.dev/memory';

const memorySchema = z.object({
  /** The term of `clusterAffinities` in use. */
  affinity: z.string().optional(),
  /** The rebalancers, and the `rescheduleTriggeredAt`, that have been acted on. */
  rebalanced: strings.optional(),
  /** The clusters that it left by an automatic failover, and the placement that it had then. */
  failedOver: z.object({ placement: z.string(), tainted: strings, unhealthy: strings }).optional(),
  /** Replicas that a cluster's reported capacity cannot include for as long as its stamp stays the same. */
  reserved: z.array(z.tuple([z.string(), z.int().min(1), z.string()])).optional(),
  /** What its own policy chose, where it is also on other clusters as a dependency. */
  own: strings.optional(),
});
export type Memory = z.infer<typeof memorySchema>;

export function memoryOf(binding: Binding | undefined): Memory {
  return readStored(memorySchema, binding?.metadata.annotations?.[MEMORY_ANNOTATION]) ?? {};
}

export function memoryText(memory: Memory): string | undefined {
  const text = canonicalJson(memory);
  return text === '{}' ? undefined : text;
}
