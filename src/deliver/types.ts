import type { Logger } from 'pino';
import type { Problem } from '../api/problem.ts';
import type { Live, Repository } from '../api/repository.ts';
import type { ChangeSet, Hold } from '../changes/types.ts';
import type { Redactor } from '../lib/redact.ts';
import type { Plan, Snapshot } from '../plan/types.ts';
import type { Pause } from '../report/types.ts';

/** What the daemon lends to a delivery. */
export interface Context {
  readonly log: Logger;
  readonly redactor: Redactor;
  readonly intervalMs: number;
  /** Set in a dry run, and told of each write that is left out. */
  readonly would?: (action: string) => void;
  /** Throws unless this process may write now. */
  readonly beforeWrite: () => void;
  /** Asks for another pass. */
  readonly replan: () => void;
  /** Says that the report may have changed, though the plan has not. */
  readonly restate: () => void;
}

/** The commit that is in force, with the approvals that came with it. */
export interface InForce {
  readonly revision: string;
  readonly approvals: readonly string[];
}

export interface Recalled extends InForce {
  /** Set when it comes from the status branch, whose push may have failed since. */
  readonly mayLag?: boolean;
}

export interface Pass extends InForce {
  readonly repository: Repository;
  readonly now: number;
  plan(snapshot: Pick<Snapshot, 'repository' | 'live' | 'schedulerName'>): Promise<Plan>;
}

export interface Outcome {
  readonly plan: Plan;
  readonly changes: ChangeSet;
  readonly holds: readonly Hold[];
  /**
   * `retry` after a write lost a race or failed for now; `paused` when nothing was recorded on purpose; `deferred`
   * when the delivery left some for a pass that it will ask for.
   */
  readonly result: 'recorded' | 'retry' | 'paused' | 'deferred';
}

/** How things stand, between passes. */
export interface Standing {
  readonly live: Live;
  readonly problems: readonly Problem[];
  readonly pauses: readonly Pause[];
  readonly observed: boolean;
}

/** One way to carry out a plan. It lasts for as long as this process leads. */
export interface Delivery {
  /** Resolves once what exists is known, with the commit that an earlier leader left in force. */
  start(): Promise<Recalled | undefined>;
  /** Plans, records the result and sets the work going. It does not wait for members. */
  deliver(pass: Pass): Promise<Outcome>;
  standing(): Standing;
  /** Whether work that a pass started is still under way. */
  readonly busy: boolean;
  /** Whether a move sees the new place healthy before it gives up the old. */
  readonly waitsForHealth: boolean;
  /** Tries again what was given up on. */
  resync(): void;
  stop(): void;
}

/** Long enough to spare the server, short enough that a dead connection is noticed about as often as Git is polled. */
export function watchPeriod({ intervalMs }: Pick<Context, 'intervalMs'>): number {
  return Math.min(Math.max(intervalMs, 5000), 300_000);
}
