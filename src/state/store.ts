import { isDeepStrictEqual } from 'node:util';
import type { Binding } from '../api/binding.ts';
import type { Cluster } from '../api/cluster.ts';
import type { KubeObject } from '../api/object.ts';
import type { RolloutRecord, VersionsByDigest } from '../api/rollout-record.ts';
import type { FleetState, Stored } from '../api/state.ts';
import type { Named } from '../kube/paths.ts';
import { NONE, remembered } from '../lib/collections.ts';

export type ChangeListener<T> = (now: T | undefined, before: T | undefined) => void;

/** The stored objects of one kind. Parts of an object that have not changed keep their identity, for caches. */
export interface Collection<T extends KubeObject> {
  values(): T[];
  get(named: Named): T | undefined;
  /** Whether `put` would change nothing. */
  isStored(wanted: T): boolean;
  /** Stores an object that was worked out from `basis`. If the store has moved on since, it fails as raced. */
  put(wanted: T, basis: T | undefined): Promise<T>;
  setStatus(stored: T, status: object): Promise<T>;
  remove(stored: T): Promise<void>;
  watch(listener: ChangeListener<T>): void;
}

/** The content of rollouts' versions. What is stored under a digest never changes. */
export interface VersionStore {
  /** All that take up room, whether or not they can be read. */
  digests(): Iterable<string>;
  /** Resolves once they would survive a crash. Later reads give these same objects. */
  add(versions: VersionsByDigest): Promise<void>;
  remove(digests: readonly string[]): Promise<void>;
}

export interface VersionSource extends VersionStore {
  /** Those that can be read. Where none is needed, it waits for no server. */
  read(areNeeded: boolean): Promise<VersionsByDigest>;
}

/** Where Berth keeps what has to outlive it: the hub, the status branch, or memory in a test. */
export interface StateStore {
  readonly clusters: Collection<Cluster>;
  readonly bindings: Collection<Binding>;
  readonly versions: VersionStore;
  /** Where the report is also the record: the state that it is to carry. Its versions are stored. */
  readonly saved?: FleetState;
  /** Fails unless everything is known in full, and in a format that this version reads. */
  read(): Promise<Stored>;
  saveState(state: FleetState): Promise<void>;
  /** Resolves once all that was put would survive a crash. */
  flush(): Promise<void>;
}

const digestsIn = remembered(
  (records: readonly RolloutRecord[]): ReadonlySet<string> =>
    new Set(records.flatMap(({ versions }) => Object.values(versions))),
);

/** The digests of the versions that a state names. */
export const namedDigests = ({ rollouts }: FleetState): ReadonlySet<string> => digestsIn(rollouts ?? NONE);

/** Whether two states of an object differ in more than their status. */
export function differs(a: KubeObject | undefined, b: KubeObject | undefined): boolean {
  const parts = (object?: KubeObject) => {
    const { uid, labels, annotations, deletionTimestamp } = object?.metadata ?? { name: '' };
    return [uid, labels, annotations, deletionTimestamp, object?.spec, object?.data];
  };
  const others = parts(b);
  return parts(a).some((part, index) => part !== others[index]);
}

/** The earlier value where the new one equals it. */
export function reused<V>(value: V, before: V | undefined): V {
  return isDeepStrictEqual(value, before) ? (before as V) : value;
}
