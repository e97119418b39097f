import { Activity } from '../lib/activity.ts';
import { type Clock, within } from '../lib/clock.ts';

export const CONCURRENCY = 8;
/** What busy members share. With many more requests under way, the Lease's own would wait too long for its turn. */
const FLEET_CONCURRENCY = 200;
/** A member that finishes nothing for this long is not waited for. */
const STALL_MS = 1000;
/** How long members that stay busy are waited for. */
const CATCH_UP_MS = 15_000;

/** The members that have new work, and whether they are getting through it. */
export class Backlog {
  /** Each such member, with what cancels the timer of its stall. */
  readonly #busy = new Map<object, () => void>();
  readonly #moving = new Activity();
  #caughtUp?: Promise<void>;

  constructor(private readonly clock: Clock) {}

  /** How many copies a member may work on at a time. */
  get concurrency(): number {
    return Math.min(CONCURRENCY, Math.ceil(FLEET_CONCURRENCY / (this.#busy.size || 1)));
  }

  get isMoving(): boolean {
    return this.#moving.busy;
  }

  /** Called when a member gets new work, and each time that it finishes some. */
  note(member: object, hasWork: boolean): void {
    this.#busy.get(member)?.();
    this.#moving.set(member, hasWork);
    const stall = () => this.#moving.set(member, false);
    if (hasWork) this.#busy.set(member, this.clock.after(STALL_MS, stall));
    else this.#busy.delete(member);
  }

  async caughtUp(): Promise<void> {
    if (!this.isMoving) return;
    const idle = () =>
      this.#moving.idle().then(() => {
        this.#caughtUp = undefined;
      });
    this.#caughtUp ??= within(this.clock, CATCH_UP_MS, idle());
    await this.#caughtUp;
  }
}
