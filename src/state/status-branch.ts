import pLimit from 'p-limit';
import { z } from 'zod';
import { messageOf } from '../api/problem.ts';
import type { Live } from '../api/repository.ts';
import type { FleetState } from '../api/state.ts';
import { FORMAT, formatNumberFault, parseStored } from '../api/stored.ts';
import type { Store } from '../git/store.ts';
import type { Runtime } from '../lib/runtime.ts';
import { runYielding } from '../lib/yield.ts';
import { nextArrivals } from '../report/arrival/arrivals.ts';
import type { Arrivals } from '../report/arrival/format.ts';
import { arrivalFiles } from '../report/arrival/format.ts';
import { eventsBetween, reportedOf } from '../report/events/events.ts';
import type { FleetEvent, Reported } from '../report/events/types.ts';
import type { Outbox } from '../report/outbox.ts';
import { OUTBOX_FILE, outboxJson } from '../report/outbox.ts';
import { statusOf } from '../report/status.ts';
import { recordMessage, remarkMessage, reportMessage } from '../report/status-commit.ts';
import { ownsRecordFile, ownsStatusFile, prepareBindings, recordFiles, statusFiles } from '../report/status-files.ts';
import { STATE_FILE, STATUS_FILE, STATUS_FORMAT } from '../report/status-format.ts';
import type { Report } from '../report/types.ts';
import { readCarried } from './carried.ts';
import { type Published, readPublished, textAt } from './published.ts';

const numbered = z.object({ format: z.int().min(1) });

/** Keeps notifications in step with the branch, so that each is stored by the commit that reports its cause. */
export interface OutboxKeeper {
  outboxWith(events: readonly FleetEvent[]): Outbox;
  stored(outbox: Outbox): void;
}

/** What the branch was last known to hold. */
interface BranchMemory {
  /** The last report, for the message of the next. */
  readonly reported?: Reported;
  /** The same, with any record that has followed it. */
  readonly recorded?: Reported;
  readonly arrivals?: Arrivals;
}

/** The branch that Berth reports to. Under `--deliver git` it is also Berth's record of the placement. */
export class StatusBranch {
  /** How long the last report took to print. */
  printMs = 0;
  /** When time alone changes the report. */
  wakeAt?: number;
  /** A report that was read before a record must not be pushed after it. */
  readonly #inTurn = pLimit(1);
  #files?: ReadonlyMap<string, string>;
  #memory?: BranchMemory;
  #formatChecked = false;

  constructor(
    private readonly git: Store,
    readonly name: string,
    private readonly runtime: Pick<Runtime, 'log' | 'clock' | 'writer'>,
    private readonly keeper?: OutboxKeeper,
  ) {}

  /** Undefined when there is no such branch. */
  async read(): Promise<Published | undefined> {
    const tip = await this.git.fetch(this.name);
    const tree = tip ? this.git.tree(tip) : undefined;
    const carried = tree && !this.#memory ? await readCarried(tree) : undefined;
    let published: Published | undefined;
    try {
      published = tree && (await readPublished(tree, this.name));
      return published;
    } finally {
      if (!this.#memory) {
        const { status, live, state } = published ?? {};
        const reported = live && {
          ...status,
          ...live,
          records: state?.rollouts,
          versions: carried?.arrivals?.versions,
        };
        this.#memory = { reported, recorded: reported, arrivals: carried?.arrivals };
        if (carried) this.keeper?.stored(carried.outbox);
      }
    }
  }

  /** Has the next push look at the branch again, in case someone has changed it. */
  expire(): void {
    [this.#files, this.#formatChecked] = [undefined, false];
  }

  /** Pushes the record alone. The report goes on naming the earlier commit until this one is delivered. */
  record(live: Live, state: FleetState): Promise<void> {
    const { revision = '' } = state;
    return this.#inTurn(async () => {
      await runYielding(prepareBindings(live, 'git'));
      this.#files = undefined;
      try {
        const memory = await this.#recall();
        const recorded = { ...memory.recorded, ...live, revision, causes: undefined };
        const events = eventsBetween(memory.recorded, recorded);
        const outbox = this.keeper?.outboxWith(events);
        const owns = (path: string) => ownsRecordFile(path) || (outbox !== undefined && path === OUTBOX_FILE);
        await this.#push(withOutbox(recordFiles(live, state, 'git'), outbox), recordMessage(events, revision), owns);
        this.#memory = { ...memory, recorded };
        if (outbox) this.keeper?.stored(outbox);
      } catch (error) {
        throw new Error(`Cannot record the placement on ${this.name}, so nothing is delivered: ${messageOf(error)}`);
      }
    });
  }

  /** Gives the report if it made a commit. */
  publish(reportOf: () => Report | undefined): Promise<Report | undefined> {
    const { clock, log } = this.runtime;
    return this.#inTurn(async () => {
      const report = reportOf();
      if (!report) return undefined;
      const memory = await this.#recall();
      const arrivals = await runYielding(nextArrivals(memory.arrivals, report));
      this.wakeAt = arrivals.wakeAt;
      await runYielding(prepareBindings(report.live, report.mode));
      const started = clock.elapsed();
      const status = statusOf(report);
      const files = new Map([...statusFiles(report, status), ...arrivalFiles(arrivals)]);
      this.printMs = clock.elapsed() - started;
      const earlier = this.#files;
      if (earlier?.size === files.size && [...files].every(([path, text]) => earlier.get(path) === text)) return;

      const reported = { ...reportedOf(report, status), versions: arrivals.versions };
      const events = eventsBetween(memory.reported, reported);
      const message = reportMessage(events, reported);
      const isRecordAhead = memory.recorded !== memory.reported;
      const outbox = this.keeper?.outboxWith(isRecordAhead ? eventsBetween(memory.recorded, reported) : events);
      const pushed = await this.#push(withOutbox(files, outbox), message, ownsStatusFile);
      [this.#files, this.#memory] = [files, { reported, recorded: reported, arrivals }];
      if (outbox) this.keeper?.stored(outbox);
      if (!pushed?.committed) return undefined;
      log.info({ commit: pushed.tip, subject: message.split('\n', 1)[0] }, 'status committed');
      return report;
    });
  }

  /** Takes what has been sent out of the outbox. */
  saveOutbox(): Promise<void> {
    return this.#inTurn(async () => {
      const outbox = this.keeper?.outboxWith([]);
      if (!outbox) return;
      const message = remarkMessage('Note the notifications that were sent', this.#memory?.reported?.revision ?? '');
      await this.#push(withOutbox(new Map(), outbox), message, (path) => path === OUTBOX_FILE);
      this.keeper?.stored(outbox);
    });
  }

  /** A report that cannot be read is written afresh. One that cannot be fetched is not, or its outbox would be lost. */
  async #recall(): Promise<BranchMemory> {
    if (!this.#memory) await this.read().catch((error) => this.#memory ?? Promise.reject(error));
    return this.#memory as BranchMemory;
  }

  #push(files: ReadonlyMap<string, string>, message: string, owns: (path: string) => boolean) {
    return this.runtime.writer.write(undefined, async () => {
      if (!this.#formatChecked) await this.#checkFormat();
      // A leader that was replaced meanwhile would put its report on top of its successor's.
      return this.git.publish(this.name, files, { message, owns, check: () => this.runtime.writer.check() });
    });
  }

  async #checkFormat(): Promise<void> {
    const tip = await this.git.fetch(this.name);
    for (const [file, newest] of [
      [STATE_FILE, FORMAT],
      [STATUS_FILE, STATUS_FORMAT],
    ] as const) {
      const format = parseStored(numbered, tip && (await textAt(this.git.tree(tip), file)))?.format;
      const fault = formatNumberFault(format, newest);
      if (fault) throw new Error(`${file} on ${this.name} ${fault}`);
    }
    this.#formatChecked = true;
  }
}

function withOutbox(files: ReadonlyMap<string, string>, outbox: Outbox | undefined): ReadonlyMap<string, string> {
  return outbox ? new Map(files).set(OUTBOX_FILE, outboxJson(outbox)) : files;
}
