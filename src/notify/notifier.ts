import { messageOf } from '../api/problem.ts';
import { within } from '../lib/clock.ts';
import { WorkQueue } from '../lib/queue.ts';
import { retryOf } from '../lib/retry.ts';
import type { Runtime } from '../lib/runtime.ts';
import type { FleetEvent } from '../report/events/types.ts';
import type { Mailbox, Notice, Outbox } from '../report/outbox.ts';
import { noticesFor } from './notices.ts';
import { post } from './post.ts';
import type { NoticeReceiver } from './receivers.ts';

const MOST_UNSENT = 100;
const MOST_TOLD = 500;
const LONGEST_RETRY_MS = 300_000;
const GIVE_UP_MS = 24 * 3_600_000;
const EMPTY: Mailbox = { unsent: [], told: [] };
const SAVE = 'save';

/**
 * Sends each receiver its notices in order. A notice is stored with the report that it comes from before it is sent,
 * and taken out after, so a crash between the two repeats it and none is lost.
 */
export class Notifier {
  /** As it was last stored. */
  #stored: Outbox = new Map();
  /** The stored notices that have been sent or given up since, as `receiver id`. */
  readonly #done = new Set<string>();
  readonly #sends: WorkQueue<NoticeReceiver>;
  readonly #saves: WorkQueue;
  readonly #stopping = new AbortController();

  constructor(
    private readonly runtime: Pick<Runtime, 'log' | 'clock' | 'redactor' | 'writer'>,
    private readonly receivers: readonly NoticeReceiver[],
    /** Has the outbox stored again. */
    private readonly save: () => Promise<void>,
  ) {
    const { log, clock } = runtime;
    // Apart from the runtime's activity, so that no pass or report waits for a receiver.
    this.#sends = new WorkQueue(
      { clock },
      {
        concurrency: Math.max(1, receivers.length),
        longestRetryMs: LONGEST_RETRY_MS,
        run: (receiver) => this.#send(receiver),
        onFailure: ({ name }, error, repeated) =>
          log[repeated ? 'debug' : 'warn']({ receiver: name, error: messageOf(error) }, 'notification not sent'),
      },
    );
    this.#saves = new WorkQueue(
      { clock },
      {
        run: save,
        onFailure: (_key, error, repeated) => this.#unsaved(error, repeated),
      },
    );
  }

  /** The outbox to store, with these events in it. Nothing changes until it has been. */
  outboxWith(events: readonly FleetEvent[]): Outbox {
    const { clock, redactor, log } = this.runtime;
    const next = this.receivers.map((receiver): [string, Mailbox] => {
      const { told } = this.#stored.get(receiver.name) ?? EMPTY;
      const fresh = noticesFor(receiver, events, clock.now(), redactor).filter(({ id }) => !told.includes(id));
      const unsent = [...this.#unsent(receiver), ...fresh];
      const dropped = unsent.length - MOST_UNSENT;
      if (dropped > 0) log.warn({ receiver: receiver.name, dropped }, 'too many notifications wait');
      const ids = [...told, ...fresh.map(({ id }) => id)];
      return [receiver.name, { unsent: unsent.slice(-MOST_UNSENT), told: ids.slice(-MOST_TOLD) }];
    });
    return new Map(next);
  }

  /** Takes in what the branch now holds. */
  stored(outbox: Outbox): void {
    this.#stored = outbox;
    const waiting = new Set([...outbox].flatMap(([name, { unsent }]) => unsent.map(({ id }) => `${name} ${id}`)));
    for (const entry of this.#done) if (!waiting.has(entry)) this.#done.delete(entry);
    for (const receiver of this.receivers) if (this.#unsent(receiver).length > 0) this.#sends.add(receiver);
  }

  /** Lets what is being sent end, and notes what has been, so that the next process repeats nothing. */
  async finish(patienceMs: number): Promise<void> {
    await within(this.runtime.clock, patienceMs, this.#sends.stop());
    await this.stop();
    if (this.#done.size > 0) await this.save().catch((error) => this.#unsaved(error, false));
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all([this.#sends.stop(), this.#saves.stop()]);
  }

  #unsaved(error: unknown, repeated: boolean): void {
    this.runtime.log[repeated ? 'debug' : 'warn']({ error: messageOf(error) }, 'cannot note what was sent');
  }

  #unsent({ name }: NoticeReceiver): Notice[] {
    return (this.#stored.get(name) ?? EMPTY).unsent.filter(({ id }) => !this.#done.has(`${name} ${id}`));
  }

  async #send(receiver: NoticeReceiver): Promise<void> {
    const { log, clock, writer } = this.runtime;
    for (let [notice] = this.#unsent(receiver); notice; [notice] = this.#unsent(receiver)) {
      const fields = { receiver: receiver.name, event: notice.type, id: notice.id };
      try {
        writer.check();
        await post(receiver, notice, clock, this.#stopping.signal);
        log.info(fields, 'notified');
      } catch (error) {
        const isHopeless = retryOf(error) === 'never' || clock.now() > Date.parse(notice.time) + GIVE_UP_MS;
        if (!isHopeless || this.#stopping.signal.aborted) throw error;
        log.error({ ...fields, error: messageOf(error) }, 'notification given up');
      }
      this.#done.add(`${receiver.name} ${notice.id}`);
      this.#saves.add(SAVE);
    }
  }
}
