import type { ResourceRef } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { Stored } from '../api/state.ts';
import type { Decision, Observed } from '../decide/types.ts';
import type { Desired, ObservedCopy } from '../gates/types.ts';
import type { EventRecorder } from '../state/hub/events.ts';

/** One way to carry out a decision. It observes and writes, and decides nothing. */
export interface Delivery {
  /** Who knows how the copies are doing. */
  readonly health: 'berth' | 'karmada' | 'nobody';
  /** `desired` has only the Clusters' addresses that passed the gates. */
  observe(desired: Desired, stored: Stored): Promise<Omit<Observed, 'stored'>>;
  /** Sets the work going, without waiting for members. Objects in `unrecorded` stay as they were. */
  dispatch(decision: Decision, unrecorded: ReadonlySet<string>): Promise<void>;
  /** The members that Berth watches itself. */
  readonly members?: MemberWatch;
  /** Under Karmada: Git's objects on its control plane. */
  readonly templates?: {
    copy(key: string): ObservedCopy | undefined;
    generationOf(resource: ResourceRef): number | undefined;
  };
  /** Where Karmada writes the bindings' status: whether a change to this object's may let something go on. */
  readonly isInMotion?: (key: string) => boolean;
  /** Tells people who look at a binding what has happened to it. */
  readonly emit?: EventRecorder;
  /** What works in the background for it. */
  /** What limits the commits that it can deliver. Known without asking any member. */
  readonly limits?: () => Pick<Observed, 'karmada' | 'staysEncrypted'>;
  readonly parts: readonly Component[];
}

export interface MemberWatch {
  copy(cluster: string, key: string): ObservedCopy | undefined;
  /** Called with an object's key whenever one of its copies may have changed. */
  onCopy: (key: string) => void;
  /** Resolves when no member is getting through new work. */
  caughtUp(): Promise<void>;
}

export interface Component {
  problems?(): readonly Problem[];
  /** Looks at everything again, and retries what was given up on. */
  resync?(): void;
  stop(): unknown;
}
