import { EventEmitter, once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { sleep } from '../lib/clock.ts';
import type { Ambient } from '../lib/runtime.ts';
import { runYielding, yieldIfDue } from '../lib/yield.ts';
import { HEARTBEAT_MS, type PageSnapshot } from '../report/page/data.ts';
import { type FleetView, fleetSnapshot } from '../report/page/page.ts';
import { updatesBetween } from '../report/page/updates.ts';
import { pageBuild } from '../web/html.ts';
import { PageTimeline } from './timeline.ts';

/** After each snapshot the daemon gets twice as long for itself, within these bounds. */
const SHORTEST_REST_MS = 200;
const LONGEST_REST_MS = 2000;
const MOST_WATCHERS = 100;

/** Keeps open pages up to date. All share each snapshot, and none is made unless someone asks. */
export class LivePage {
  readonly timeline: PageTimeline;
  readonly #changes = new EventEmitter().setMaxListeners(MOST_WATCHERS);
  #version = 0;
  #watchers = 0;
  /** The snapshot that has been asked for and not begun. */
  #next?: Promise<PageSnapshot | string>;
  #ended: Promise<void> = Promise.resolve();
  #restsUntil = 0;
  #cancelHeartbeat?: () => void;

  constructor(
    private readonly ambient: Pick<Ambient, 'clock' | 'log'>,
    /** Gives what there is to show, or why there is nothing. */
    readonly view: () => FleetView | string,
  ) {
    this.timeline = new PageTimeline(ambient);
  }

  /** Says that something may have changed. */
  wake(): void {
    this.#version++;
    this.#changes.emit('change');
  }

  get isFull(): boolean {
    return this.#watchers >= MOST_WATCHERS;
  }

  /** One that is begun after this call, so it is never out of date. */
  snapshot(): Promise<PageSnapshot | string> {
    if (this.#next) return this.#next;
    const next = this.#ended.then(() => this.#make());
    this.#next = next;
    this.#ended = next.then(
      () => {},
      () => {},
    );
    return next;
  }

  async #make(): Promise<PageSnapshot | string> {
    const { clock } = this.ambient;
    const rest = this.#restsUntil - clock.elapsed();
    if (rest > 0) await sleep(clock, rest);
    // Not inside the work that woke it.
    await yieldIfDue();
    this.#next = undefined;
    const start = clock.elapsed();
    try {
      const view = this.view();
      if (typeof view === 'string') return view;
      // Asked for at once, so that the timeline sees reports in the order that they were made.
      const timeline = this.timeline.see(view.report);
      const { parts, rows } = await runYielding(fleetSnapshot(view));
      return { parts: { ...parts, timeline: await timeline }, rows };
    } finally {
      const now = clock.elapsed();
      this.#restsUntil = now + Math.min(LONGEST_REST_MS, Math.max(SHORTEST_REST_MS, 2 * (now - start)));
    }
  }

  /** Sends server-sent events until the browser leaves. One that reads slowly skips snapshots, so nothing piles up. */
  async stream(response: ServerResponse): Promise<void> {
    const left = new AbortController();
    const { signal } = left;
    response.once('close', () => left.abort());
    const send = async (text: string) => {
      signal.throwIfAborted();
      if (!response.write(`${text}\n\n`)) await once(response, 'drain', { signal });
      await yieldIfDue();
    };
    if (this.#watchers++ === 0) this.#beat();
    try {
      await send(`event: build\ndata: ${await pageBuild()}`);
      let sent: PageSnapshot | undefined;
      for (;;) {
        const version = this.#version;
        const now = await this.snapshot();
        const updates = typeof now === 'string' ? [{ absent: now }] : updatesBetween(sent, now);
        for (const update of updates) await send(`data: ${JSON.stringify(update)}`);
        if (typeof now !== 'string') sent = now;
        if (version === this.#version) await once(this.#changes, 'change', { signal });
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      if (--this.#watchers === 0) this.#cancelHeartbeat?.();
    }
  }

  /** Shows the browser that the daemon lives, and catches what changes by time alone. */
  #beat(): void {
    this.#cancelHeartbeat = this.ambient.clock.after(HEARTBEAT_MS, () => {
      this.wake();
      this.#beat();
    });
  }
}
