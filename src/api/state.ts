import { z } from 'zod';
import type { Binding } from './binding.ts';
import { strings } from './common.ts';
import { isRecord } from './object.ts';
import type { Live } from './repository.ts';
import type { VersionsByDigest } from './rollout-record.ts';
import { rolloutRecordSchema } from './rollout-record.ts';
import { formatNumberFault } from './stored.ts';

export interface Pause {
  /** Absent for the whole fleet. */
  readonly cluster?: string;
  readonly by: string;
  readonly reason?: string;
  readonly since: string;
  readonly until?: string;
}

export function activePauses(pauses: readonly Pause[], now: number): Pause[] {
  return pauses.filter(({ until }) => !until || Date.parse(until) > now);
}

/** With no cluster, whether the whole fleet is. */
export function isPaused(pauses: readonly Pause[], cluster?: string): boolean {
  return pauses.some((pause) => !pause.cluster || pause.cluster === cluster);
}

const bindings = z.array(z.custom<Binding>((value) => isRecord(value) && isRecord(value.spec) && 'metadata' in value));

/** Some objects on some clusters. The objects are digests of their keys, with spaces between. */
const copySetSchema = z.object({
  at: z.number(),
  clusters: strings,
  workloads: z.string(),
  others: z.string(),
  owner: z.string().optional(),
});
export type CopySet = z.infer<typeof copySetSchema>;

const budgetSchema = z.object({ maxObjects: z.number(), maxPercent: z.number() });

const followedSchema = z.object({ repository: z.string(), branch: z.string(), folder: z.string() });
/** What an installation follows. */
export type Followed = z.infer<typeof followedSchema>;

/** The commit in force of a source that has its own, with the fields that the root's has. */
const storedSourceSchema = z.object({
  name: z.string(),
  revision: z.string(),
  approvals: strings.optional(),
  spent: z.boolean().optional(),
  since: z.number(),
});
export type StoredSource = z.infer<typeof storedSourceSchema>;

/** What is stored about the installation as a whole. Format 1 had no number, and reads as it is. */
const stateSchema = z.object({
  /** Its id, which is in its marks. */
  installation: z.string().optional(),
  follows: followedSchema.optional(),
  /** Goes into the hash by which pods restart when a Secret changes. Stored from the first such workload on. */
  salt: z.string().optional(),
  /** The commit in force, and the approvals that came with it. */
  revision: z.string().optional(),
  approvals: strings.default([]),
  /** They have been acted on, so no later commit inherits them. */
  spent: z.boolean().optional(),
  /** When that commit came into force, in milliseconds since the epoch. */
  since: z.number().optional(),
  sources: z.array(storedSourceSchema).optional(),
  /** The removal budget that a commit's removals have to keep to, beside its own. */
  budget: budgetSchema.optional(),
  /** The same by source, for those with a budget of their own. */
  budgets: z.record(z.string(), budgetSchema).optional(),
  /** What was lately removed with no approval. */
  removed: z.array(copySetSchema).optional(),
  /** Under Karmada: what the budget holds. */
  held: z.array(copySetSchema).optional(),
  /** The UID of each cluster's kube-system namespace, by the cluster's name. */
  clusterIds: z.record(z.string(), z.string()).optional(),
  /** What each renamed cluster is called now, by its former name. */
  renamed: z.record(z.string(), z.string()).optional(),
  /** For each Secret, as `namespace/name`, the addresses that it has been sent to. */
  routes: z.record(z.string(), strings).default({}),
  /** Under Karmada: a record of each object that was applied to its control plane. */
  templates: bindings.optional(),
  /** One for each namespace and source that a RolloutPolicy covers, sorted by name. */
  rollouts: z.array(rolloutRecordSchema).optional(),
  /** Whether the installation has a hub, where Clusters' Secrets are kept. */
  hub: z.boolean().default(true),
});
export type FleetState = z.infer<typeof stateSchema>;

export const NO_STATE: FleetState = stateSchema.parse({});

/** Throws for a record that is newer or damaged. `decode` gives its fields, and `name` is for the message. */
export function parseState(name: string, decode: () => Record<string, unknown>): FleetState {
  let fault: string | undefined;
  try {
    const fields = decode();
    fault = formatNumberFault(fields.format);
    if (!fault) return stateSchema.parse(fields);
  } catch {
    fault = 'cannot be read. Restore it, or delete it to start afresh.';
  }
  throw new Error(`${name} ${fault}`);
}

/** All that a store holds. */
export interface Stored extends Live {
  readonly state: FleetState;
  /** Those that have run out may be among them. */
  readonly pauses: readonly Pause[];
  /** Those of the rollouts' versions that could be read. */
  readonly versions?: VersionsByDigest;
  /** Why the record of templates is not known, if it is not. */
  readonly templatesFault?: string;
}

export const hasUnspentApprovals = (state: FleetState): boolean =>
  [state, ...(state.sources ?? [])].some(({ approvals, spent }) => approvals?.length && !spent);
