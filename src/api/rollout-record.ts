import { z } from 'zod';
import { strings } from './common.ts';
import type { OverridePolicy } from './override.ts';
import type { Sourced } from './repository.ts';
import type { Directive } from './rollout.ts';

/** On a binding: the rollouts that its object belongs to, so that its removal is staged once Git no longer says. */
export const ROLLOUT_ANNOTATION = 'berth.dev/rollout';
/** On a binding while a cluster has an older version, so that a lost record does not pass for a finished rollout. */
export const BEHIND_ANNOTATION = 'berth.dev/behind';
/** On a binding while the version of some cluster lacks its object: the whole placement, for the next plan. */
export const PLANNED_ANNOTATION = 'berth.dev/planned';

export const plannedSchema = z.array(z.object({ name: z.string(), replicas: z.int().min(0).optional() }));

export const ROLLOUT_STATES = ['Progressing', 'Waiting', 'Complete', 'Halted', 'RolledBack'] as const;
export type RolloutState = (typeof ROLLOUT_STATES)[number];

/** How one cluster of the current stage is doing. Times are in milliseconds since the epoch. */
const timerSchema = z.object({
  /** Since when it has been healthy and has passed its checks. */
  goodSince: z.number().optional(),
  /** Since when it has not. Absent while it is out of reach, which is no fault of the version. */
  badSince: z.number().optional(),
  /** Once it has been good: how long it has been bad since, in all, so that one that flaps runs out of time too. */
  relapsedMs: z.number().optional(),
  /** Its size when it was last good, to tell scaling from a relapse. While it scales, it has both of the times. */
  size: z.number().optional(),
});
export type ClusterTimer = z.infer<typeof timerSchema>;

/** All that is stored of one rollout, apart from its versions' content. Versions are named by their ids. */
export const rolloutRecordSchema = z.object({
  policy: z.string(),
  namespace: z.string(),
  source: z.string().optional(),
  /** The version in Git, and the commit that brought it. */
  target: z.string(),
  revision: z.string().optional(),
  /** The last complete version. It is `target` once that is complete. */
  stable: z.string().optional(),
  /** The newest version that any cluster has been given. */
  front: z.string().optional(),
  /** The digest that each version in use is stored under. */
  versions: z.record(z.string(), z.string()),
  /** By version, the clusters that have been given one other than `stable`. */
  clusters: z.record(z.string(), strings).optional(),
  /** The stage under way, and those that `target` has passed. */
  stage: z.string().optional(),
  passed: strings.optional(),
  /** By stage, the replaced version that had passed it, for the clusters that join. */
  stages: z.record(z.string(), z.string()).optional(),
  approved: strings.optional(),
  timers: z.record(z.string(), timerSchema).optional(),
  /** Set once `target` has failed. */
  stopped: z
    .object({ state: z.enum(['Halted', 'RolledBack']), stage: z.string().optional(), why: z.string() })
    .optional(),
  /**
   * The workloads that `target` leaves as a halted version had them. One may still show that version's failure, which
   * new config is to mend, so it has until the timeout.
   */
  untouched: strings.optional(),
  /** The versions that have failed, oldest first. */
  failed: strings.optional(),
  /** The clusters that were taken back to `stable`, where its Jobs must not run again. */
  returned: strings.optional(),
  /** How often someone has retried. */
  attempt: z.int().min(1).optional(),
  expeditedBy: z.string().optional(),
});
export type RolloutRecord = z.infer<typeof rolloutRecordSchema>;

/** What it takes to render one object on any cluster. */
export interface VersionedObject
  extends Pick<Sourced, 'object' | 'release' | 'substitute' | 'renditions' | 'encrypted'> {
  /** Of its content and overrides, without its replica count or any decrypted value. */
  readonly id: string;
  /** Its override policies, in the order that they apply. */
  readonly overrides: readonly Pick<Sourced<OverridePolicy>, 'object' | 'substitute'>[];
}

/** One version of a rollout's objects, as plain JSON. It holds Secrets, so it is kept only where Secrets are. */
export interface UnitVersion {
  /** Of its objects' ids. */
  readonly id: string;
  /** By key. */
  readonly objects: Readonly<Record<string, VersionedObject>>;
}

/** By the digest of all their content. */
export type VersionsByDigest = ReadonlyMap<string, UnitVersion>;

/** How a rollout stands, for people and programs. */
export const rolloutStatusSchema = z.object({
  policy: z.string(),
  namespace: z.string(),
  source: z.string().optional(),
  /** The commit that brought the version. */
  revision: z.string(),
  version: z.string(),
  state: z.enum(ROLLOUT_STATES),
  /** The stage that is under way, or that it stopped in. */
  stage: z.string().optional(),
  message: z.string(),
  expeditedBy: z.string().optional(),
  stages: z.array(
    z.object({
      name: z.string(),
      state: z.enum(['Passed', 'Skipped', 'Current', 'Failed', 'Pending']),
      /** Those that have a copy, and those of them that have been given this version. */
      clusters: strings,
      updated: strings,
    }),
  ),
});
export type RolloutStatus = z.infer<typeof rolloutStatusSchema>;

type UnitName = Pick<RolloutRecord, 'policy' | 'namespace' | 'source'>;

/** As commands and trailers name a rollout. It is also its key. */
export const rolloutName = ({ namespace, policy, source }: UnitName): string =>
  `${namespace}/${policy}${source === undefined ? '' : `@${source}`}`;

export const isMeantFor = ({ namespace, policy, source }: Directive, unit: UnitName): boolean =>
  rolloutName({ namespace, policy, source: source ?? unit.source }) === rolloutName(unit);
