import { z } from 'zod';
import { strings } from './common.ts';

/** On a binding whose object waits for others, or that others wait for. */
export const ORDER_ANNOTATION = 'berth.dev/order';
/** On a binding, while a new version waits: the manifests that run meanwhile, by hash. */
export const RUNNING_ANNOTATION = 'berth.dev/running';
/** On a binding whose Job runs once for each version: how far each cluster has got. */
export const RUNS_ANNOTATION = 'berth.dev/runs';

export const orderRecordSchema = z.object({
  /** What is linked leaves a cluster by falling depth, also once Git no longer says how it was linked. */
  group: z.string(),
  depth: z.int().min(0),
  /** By hash, the clusters where that version has been let through. Absent for an object that waits for nothing. */
  released: z.record(z.string(), strings).optional(),
});
export type OrderRecord = z.infer<typeof orderRecordSchema>;

export const runningSchema = z.record(
  z.string(),
  z.looseObject({ apiVersion: z.string(), kind: z.string(), metadata: z.looseObject({ name: z.string() }) }),
);

const runSchema = z.object({
  /** Its version. One that begins with ~ is made from decrypted values, and is kept off every branch. */
  id: z.string(),
  /**
   * `owed` is a hook that is to run once it may. `clearing` has the last version's Job removed. `lost` was deleted
   * before it was seen to end, and `skipped` is a hook for another occasion, or a version that a rollout went back to.
   */
  phase: z.enum(['owed', 'clearing', 'due', 'started', 'Complete', 'Failed', 'lost', 'skipped']),
  reason: z.string().optional(),
  /** For a version that a rollout went back to: the later one that had completed, and so need not run again. */
  after: z.string().optional(),
  /** How often its rollout had been retried when it began. */
  attempt: z.int().optional(),
});
export type Run = z.infer<typeof runSchema>;

/** By cluster. */
export const runsSchema = z.record(z.string(), runSchema);

/** How a run ended, if it has. */
export function outcomeOf(run: Run | undefined): 'Healthy' | 'Failed' | undefined {
  if (run?.phase === 'Complete' || run?.phase === 'skipped') return 'Healthy';
  return run?.phase === 'Failed' || run?.phase === 'lost' ? 'Failed' : undefined;
}
