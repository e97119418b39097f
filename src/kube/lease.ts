import { randomBytes } from 'node:crypto';
import os from 'node:os';
import type { Typed } from '../api/object.ts';
import type { Clock } from '../lib/clock.ts';
import { sleep } from '../lib/clock.ts';
import type { Client } from './client.ts';
import { hasStatus, unlessMissing } from './errors.ts';
import { LEASES, type Named, objectPath } from './paths.ts';

type LeaseObject = Typed<{
  holderIdentity?: string;
  leaseDurationSeconds?: number;
  acquireTime?: string;
  renewTime?: string;
  leaseTransitions?: number;
}>;

/** The share of a lease for which its holder writes. The rest is the margin for what is still in flight. */
const USABLE_SHARE = 2 / 3;

/** Leader election. Times are measured here and never compared between machines, so clocks may disagree. */
export class Lease {
  readonly identity = `${os.hostname()}_${randomBytes(4).toString('hex')}`;
  /** Who held it when it was last seen. */
  holder?: string;
  #seen?: { version?: string; at: number };
  #usableUntil = 0;

  constructor(
    private readonly client: Client,
    private readonly name: Named,
    private readonly durationMs: number,
    private readonly clock: Clock,
  ) {}

  /** By the clock, so that a process which was frozen knows at once that it may no longer write. */
  get leading(): boolean {
    return this.clock.elapsed() < this.#usableUntil;
  }

  /** Waits for the next moment to try. */
  pause(signal: AbortSignal): Promise<void> {
    return sleep(this.clock, this.durationMs / 7.5, signal);
  }

  /** Renews until the lease is lost or `signal` fires. */
  async keep(signal: AbortSignal, onError: (error: unknown) => void): Promise<void> {
    for (;;) {
      await this.pause(signal);
      if (signal.aborted || !this.leading) return;
      await this.claim().catch(onError);
    }
  }

  /** Takes or renews the lease, if it is free, ours or has run out. */
  async claim(): Promise<boolean> {
    const started = this.clock.elapsed();
    const stored = await this.#read();
    const { holderIdentity, leaseDurationSeconds = 0, leaseTransitions = 0 } = stored?.spec ?? {};
    const version = stored?.metadata.resourceVersion;
    if (!this.#seen || this.#seen.version !== version) this.#seen = { version, at: this.clock.elapsed() };
    this.holder = holderIdentity;
    const ours = holderIdentity === this.identity;
    if (holderIdentity && !ours) {
      this.#usableUntil = 0;
      if (started < this.#seen.at + leaseDurationSeconds * 1000) return false;
    }
    const now = new Date(this.clock.now()).toISOString().replace('Z', '000Z');
    const spec = {
      holderIdentity: this.identity,
      leaseDurationSeconds: Math.ceil(this.durationMs / 1000),
      renewTime: now,
      ...(!ours && { acquireTime: now, leaseTransitions: stored ? leaseTransitions + 1 : 0 }),
    };
    try {
      const { apiVersion, kind } = LEASES;
      if (stored) await this.client.merge(LEASES, this.name, { metadata: { resourceVersion: version }, spec });
      else await this.client.create(LEASES, { apiVersion, kind, metadata: { ...this.name }, spec });
    } catch (error) {
      if (hasStatus(error, 409)) return false;
      throw error;
    }
    this.holder = this.identity;
    this.#usableUntil = started + this.durationMs * USABLE_SHARE;
    return true;
  }

  /** Lets the other replica take over without waiting. */
  async release(): Promise<void> {
    this.#usableUntil = 0;
    const stored = await this.#read();
    if (stored?.spec.holderIdentity !== this.identity) return;
    const { resourceVersion } = stored.metadata;
    await this.client.merge(LEASES, this.name, { metadata: { resourceVersion }, spec: { holderIdentity: null } });
  }

  #read(): Promise<LeaseObject | undefined> {
    const timeoutMs = Math.max(2000, this.durationMs / 3);
    const path = objectPath(LEASES, this.name);
    return this.client.send<LeaseObject>({ method: 'GET', path, timeoutMs }).catch(unlessMissing);
  }
}
