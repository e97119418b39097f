import { randomBytes } from 'node:crypto';
import os from 'node:os';
import { digest, type Typed } from '../api/object.ts';
import { messageOf } from '../api/problem.ts';
import { Client } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { LEASES, type Named } from '../kube/paths.ts';
import { sleep, within } from '../lib/clock.ts';
import type { Ambient } from '../lib/runtime.ts';
import type { HubOptions } from '../state/hub/hub.ts';

type Lease = Typed<{ holderIdentity?: string; leaseDurationSeconds?: number; leaseTransitions?: number }>;

/** Starts the name of each annotation by which a standby tells the leader of a push. The value names the source. */
const PUSH_NOTE = 'pushed.berth.dev/';
/** The name that a push to the main branch goes by. */
export const MAIN_BRANCH = '';

const RELEASE_MS = 2000;

export const LEASE_NAME = 'berth';
/** The share of a lease for which its holder writes. The rest is the margin for what is still in flight. */
const USABLE_SHARE = 2 / 3;

/** This replica's part in choosing a leader. Times are never compared between machines, so clocks may disagree. */
export class Election {
  /** Why the hub could not be asked, if the last attempt failed. */
  error: unknown;
  readonly #identity = `${os.hostname()}_${randomBytes(4).toString('hex')}`;
  readonly #client: Client;
  readonly #name: Named;
  /** The Lease as it was last seen, and since when it has been so. */
  #seen?: { holder?: string; version?: string; since: number };
  #usableUntil = 0;
  /** The pushes that the leader has yet to be told of. */
  readonly #pushed = new Set<string>();

  constructor(
    { credentials, namespace }: HubOptions,
    private readonly durationMs: number,
    private readonly services: Ambient,
    /** Told, while this replica leads, of the pushes that a standby heard of. */
    private readonly onPushed: (sources: string[]) => void = () => {},
  ) {
    this.#client = new Client(credentials, { onToken: (token) => services.redactor.learn(token) });
    this.#name = { namespace, name: LEASE_NAME };
  }

  /** By the clock, so that a process which was frozen knows at once that it may no longer write. */
  get leading(): boolean {
    return this.services.clock.elapsed() < this.#usableUntil;
  }

  /** The other replica that leads, as far as is known. */
  get leader(): string | undefined {
    return this.error || this.#seen?.holder === this.#identity ? undefined : this.#seen?.holder;
  }

  /** Has the leader fetch these sources. A Service sends a webhook to any replica. */
  tellLeader(sources: readonly string[]): void {
    for (const source of sources) this.#pushed.add(source);
  }

  /** Waits to become the leader. False when `signal` fires first. With `impatient`, a failure of the hub throws. */
  async win(signal: AbortSignal, impatient: boolean): Promise<boolean> {
    const { log } = this.services;
    for (let known: string | undefined; !signal.aborted; await this.#pause(signal)) {
      try {
        const won = await this.#claim();
        this.error = undefined;
        if (won) {
          this.#pushed.clear();
          log.info({ identity: this.#identity }, 'leading');
          return true;
        }
        if (this.leader !== known) log.info({ leader: this.leader }, 'standing by');
        known = this.leader;
        await this.#leaveNotes();
      } catch (error) {
        if (impatient) throw new Error(`Cannot take the Lease on the hub: ${messageOf(error)}`);
        if (!this.error && !signal.aborted) log.error({ error: messageOf(error) }, 'cannot take the lease');
        this.error = error;
      }
    }
    return false;
  }

  /** Resolves when the lease is lost, or `signal` fires. */
  async renew(signal: AbortSignal): Promise<void> {
    const { log } = this.services;
    for (await this.#pause(signal); !signal.aborted && this.leading; await this.#pause(signal)) {
      // A standby's note may have come between the read and the write.
      await this.#claim()
        .then((renewed) => renewed || (this.leading && this.#claim()))
        .catch((error) => signal.aborted || log.warn({ error: messageOf(error) }, 'cannot renew the lease'));
    }
    if (!signal.aborted) log.warn('lost the lease');
  }

  /** Lets the other replica take over without waiting. */
  async leave(): Promise<void> {
    this.#usableUntil = 0;
    const release = async () => {
      const stored = await this.#read();
      if (stored?.spec.holderIdentity === this.#identity) await this.#write(stored, { holderIdentity: null });
    };
    if (this.#seen?.holder === this.#identity) await within(this.services.clock, RELEASE_MS, release()).catch(() => {});
    this.#client.close();
  }

  /** Takes or renews the lease, if it is free, ours or has run out. */
  async #claim(): Promise<boolean> {
    const { clock } = this.services;
    const started = clock.elapsed();
    const stored = await this.#read();
    const { holderIdentity: holder, leaseDurationSeconds = 0, leaseTransitions = 0 } = stored?.spec ?? {};
    // Not the resourceVersion, or notes would keep a dead leader's lease alive.
    const version = JSON.stringify(stored?.spec);
    if (!this.#seen || this.#seen.version !== version) this.#seen = { version, since: clock.elapsed() };
    this.#seen.holder = holder;
    const ours = holder === this.#identity;
    if (holder && !ours) {
      this.#usableUntil = 0;
      if (started < this.#seen.since + leaseDurationSeconds * 1000) return false;
    }
    const notes = Object.entries(stored?.metadata.annotations ?? {}).filter(([name]) => name.startsWith(PUSH_NOTE));
    const now = new Date(clock.now()).toISOString().replace('Z', '000Z');
    try {
      await this.#write(
        stored,
        {
          holderIdentity: this.#identity,
          leaseDurationSeconds: Math.ceil(this.durationMs / 1000),
          renewTime: now,
          ...(!ours && { acquireTime: now, leaseTransitions: stored ? leaseTransitions + 1 : 0 }),
        },
        notes.length > 0 ? Object.fromEntries(notes.map(([name]) => [name, null])) : undefined,
      );
    } catch (error) {
      if (hasStatus(error, 409)) return false;
      throw error;
    }
    this.#seen.holder = this.#identity;
    this.#usableUntil = started + this.durationMs * USABLE_SHARE;
    if (notes.length > 0) this.onPushed(notes.map(([, source]) => source));
    return true;
  }

  async #leaveNotes(): Promise<void> {
    const sources = [...this.#pushed];
    if (sources.length === 0) return;
    this.#pushed.clear();
    const annotations = Object.fromEntries(sources.map((source) => [PUSH_NOTE + digest(source), source]));
    // The leader's next poll finds the push in any case.
    await this.#client
      .merge(LEASES, this.#name, { metadata: { annotations } })
      .catch((error) => this.services.log.warn({ error: messageOf(error) }, 'cannot tell the leader of a push'));
  }

  #pause(signal: AbortSignal): Promise<void> {
    return sleep(this.services.clock, this.durationMs / 7.5, signal);
  }

  #read(): Promise<Lease | undefined> {
    return this.#client.find<Lease>(LEASES, this.#name, Math.max(2000, this.durationMs / 3));
  }

  #write(stored: Lease | undefined, spec: object, annotations?: object): Promise<unknown> {
    const { apiVersion, kind } = LEASES;
    if (!stored) return this.#client.create(LEASES, { apiVersion, kind, metadata: { ...this.#name }, spec });
    const { resourceVersion } = stored.metadata;
    return this.#client.merge(LEASES, this.#name, { metadata: { resourceVersion, annotations }, spec });
  }
}
