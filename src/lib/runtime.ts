import type { Logger } from 'pino';
import type { Activity } from './activity.ts';
import type { Clock } from './clock.ts';
import type { Redactor } from './redact.ts';
import type { Writer } from './writer.ts';

/** What the whole process shares. */
export interface Ambient {
  readonly log: Logger;
  readonly redactor: Redactor;
  readonly clock: Clock;
}

/** What a controller lends to its parts, for as long as it leads. */
export interface Runtime extends Ambient {
  readonly writer: Writer;
  /** Every queue that a pass sets going counts here. */
  readonly activity: Activity;
  readonly intervalMs: number;
  /** The installation's id. It is known before the first pass. */
  readonly installation: () => string;
  /** Asks for another pass. */
  readonly replan: () => void;
  /** Says that the report may have changed, though the decision has not. */
  readonly refreshReport: () => void;
}
