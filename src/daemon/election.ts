import type { Logger } from 'pino';
import { messageOf } from '../api/problem.ts';
import { Client } from '../kube/client.ts';
import { Lease } from '../kube/lease.ts';
import type { Clock } from '../lib/clock.ts';
import { within } from '../lib/clock.ts';
import type { Redactor } from '../lib/redact.ts';
import type { HubOptions } from '../state/hub/hub.ts';

const LEASE_NAME = 'berth';
const RELEASE_MS = 2000;

/** This replica's part in choosing a leader. */
export class Election {
  /** Why the hub could not be asked, if the last attempt failed. */
  error: unknown;
  readonly #client: Client;
  readonly #lease: Lease;

  constructor(
    { credentials, namespace }: HubOptions,
    durationMs: number,
    private readonly log: Logger,
    redactor: Redactor,
    private readonly clock: Clock,
  ) {
    this.#client = new Client(credentials, { onToken: (token) => redactor.learn(token) });
    this.#lease = new Lease(this.#client, { namespace, name: LEASE_NAME }, durationMs, clock);
  }

  get leading(): boolean {
    return this.#lease.leading;
  }

  /** The other replica that leads, as far as is known. */
  get leader(): string | undefined {
    const { holder, identity } = this.#lease;
    return this.error || holder === identity ? undefined : holder;
  }

  /** Waits to become the leader. False when `signal` fires first. With `impatient`, a failure of the hub throws. */
  async win(signal: AbortSignal, impatient: boolean): Promise<boolean> {
    for (let known: string | undefined; !signal.aborted; await this.#lease.pause(signal)) {
      try {
        const won = await this.#lease.claim();
        this.error = undefined;
        if (won) {
          this.log.info({ identity: this.#lease.identity }, 'leading');
          return true;
        }
        if (this.leader !== known) this.log.info({ leader: this.leader }, 'standing by');
        known = this.leader;
      } catch (error) {
        if (impatient) throw new Error(`Cannot take the Lease on the hub: ${messageOf(error)}`);
        if (!this.error && !signal.aborted) this.log.error({ error: messageOf(error) }, 'cannot take the lease');
        this.error = error;
      }
    }
    return false;
  }

  /** Resolves when the lease is lost, or `signal` fires. */
  async renew(signal: AbortSignal): Promise<void> {
    await this.#lease.keep(
      signal,
      (error) => signal.aborted || this.log.warn({ error: messageOf(error) }, 'cannot renew the lease'),
    );
    if (!signal.aborted) this.log.warn('lost the lease');
  }

  async leave(): Promise<void> {
    const isHolder = this.#lease.holder === this.#lease.identity;
    if (isHolder) await within(this.clock, RELEASE_MS, this.#lease.release()).catch(() => {});
    this.#client.close();
  }
}
