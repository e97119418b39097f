import { z } from 'zod';
import { clusterAffinitySchema, optionalList, resourceSelectorSchema } from './common.ts';
import type { Typed } from './object.ts';

const stageSchema = z.strictObject({
  name: z.string(),
  /** Absent for all that no earlier stage takes. */
  clusters: clusterAffinitySchema.optional(),
  soak: z.string().optional(),
  checks: optionalList({ name: z.string(), prometheus: z.string() }),
  /** How many may be on their way to health at once: a count, or a percentage such as `25%`. */
  maxClusters: z.union([z.int().min(1), z.string()]).optional(),
  approval: z.boolean().optional(),
});
export type StageSpec = z.infer<typeof stageSchema>;

const freezeSchema = z.strictObject({ schedule: z.string(), duration: z.string(), timezone: z.string().optional() });
export type Freeze = z.infer<typeof freezeSchema>;

export const rolloutSpecSchema = z.strictObject({
  resourceSelectors: z.array(resourceSelectorSchema).optional(),
  stages: z.array(stageSchema).optional(),
  timeout: z.string().optional(),
  onFailure: z.enum(['Rollback', 'Halt']).optional(),
  freezes: z.array(freezeSchema).optional(),
});
export type RolloutPolicy = Typed<z.infer<typeof rolloutSpecSchema>>;

export const DEFAULT_TIMEOUT = '10m';
/** The stage of the clusters that no other takes. No stage of a policy can have this name. */
export const LAST_STAGE = '(rest)';

export const ROLLOUT_VERBS = ['retry', 'abort', 'expedite'] as const;

/** What a commit's trailer, such as `Berth-Retry: shop/careful`, asks of a rollout. */
export interface Directive {
  readonly verb: (typeof ROLLOUT_VERBS)[number];
  readonly namespace: string;
  readonly policy: string;
  /** Absent for every source. */
  readonly source?: string;
  /** The commit's author. */
  readonly by: string;
}

/** A query that Prometheus is to be asked again and again, for as long as decisions list it. */
export interface CheckRequest {
  /** Its answers count for one try of one version only. */
  readonly id: string;
  readonly query: string;
  readonly everyMs: number;
  /** When the soak ends. An answer from then or later is needed. */
  readonly dueAt?: number;
}

export interface CheckAnswer {
  /** `empty` stays until the request goes, so that no decision can miss it. */
  readonly outcome: 'data' | 'empty' | 'unanswered';
  /** When it was asked. */
  readonly at: number;
  /** Why there was no answer. */
  readonly message?: string;
}
