import type { Target } from '../../api/binding.ts';
import { canonicalJson, digest, type ResourceRef } from '../../api/object.ts';
import type { Live } from '../../api/repository.ts';
import type { RolloutRecord } from '../../api/rollout-record.ts';
import type { ObjectVersions } from '../arrival/format.ts';
import type { Status } from '../status-format.ts';

/** In the order in which they are told. */
export const EVENT_TYPES = [
  'refused',
  'hold',
  'hold-ended',
  'pause',
  'resume',
  'cluster-lost',
  'cluster-back',
  'cluster',
  'rollout-failed',
  'rollout-waiting',
  'rollout-complete',
  'rollout',
  'remove',
  'failover',
  'move',
  'scale',
  'place',
  'update',
  'unschedulable',
  'health',
] as const;
export type EventType = (typeof EVENT_TYPES)[number];

/** One thing that happened between two reports. */
export interface FleetEvent {
  /** Names its cause. The events of one cause share it, and it is the same whenever it is worked out again. */
  readonly id: string;
  readonly type: EventType;
  readonly headline: string;
  readonly detail?: string;
  readonly reason: string;
  /** The commit that it belongs to: the one in force for its source, a refused one, or a rollout's. */
  readonly revision: string;
  readonly source?: string;
  readonly resource?: ResourceRef;
  /** Whose it is, as patterns. Empty for what concerns the whole fleet. */
  readonly namespaces: readonly string[];
  readonly clusters: readonly string[];
  /** An object's placement. */
  readonly before?: readonly Target[];
  readonly after?: readonly Target[];
  /** What a hold keeps back, or why a commit was refused. */
  readonly items?: readonly string[];
  /** The command that lets it go on. */
  readonly command?: string;
}

/** What a report showed. Bindings that two reports share may be left out of both. */
export interface Reported
  extends Live,
    Partial<Pick<Status, 'revision' | 'refused' | 'sources' | 'holds' | 'pauses' | 'problems'>> {
  readonly rollouts?: Readonly<Status['rollouts']>;
  /** For how often each rollout has been retried. */
  readonly records?: readonly RolloutRecord[];
  readonly versions?: ObjectVersions;
  /** Why an object has moved, by its key, where its binding may not say. */
  readonly causes?: ReadonlyMap<string, string>;
}

export const causeId = (...parts: unknown[]): string => digest(canonicalJson(parts), 20);
