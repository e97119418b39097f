import pLimit from 'p-limit';
import { z } from 'zod';
import { messageOf } from '../api/problem.ts';
import type { Live } from '../api/repository.ts';
import type { FleetState } from '../api/state.ts';
import { FORMAT, formatNumberFault, parseStored } from '../api/stored.ts';
import type { Store } from '../git/store.ts';
import type { Runtime } from '../lib/runtime.ts';
import { runYielding } from '../lib/yield.ts';
import type { Reported } from '../report/events/types.ts';
import { statusCommitMessage } from '../report/status-commit.ts';
import { ownsRecordFile, ownsStatusFile, prepareBindings, recordFiles, statusFiles } from '../report/status-files.ts';
import { STATE_FILE, STATUS_FILE, STATUS_FORMAT } from '../report/status-format.ts';
import type { Report } from '../report/types.ts';
import { shortRevision } from '../report/words.ts';
import { type Published, readPublished, textAt } from './published.ts';

const numbered = z.object({ format: z.int().min(1) });

/** The branch that Berth reports to. Under `--deliver git` it is also Berth's record of the placement. */
export class StatusBranch {
  /** How long the last report took to print. */
  printMs = 0;
  /** A report that was read before a record must not be pushed after it. */
  readonly #inTurn = pLimit(1);
  #files?: ReadonlyMap<string, string>;
  /** What the last report showed, for the message of the next. */
  #reported?: { live?: Reported };
  #formatChecked = false;

  constructor(
    private readonly git: Store,
    readonly name: string,
    private readonly runtime: Pick<Runtime, 'log' | 'clock' | 'writer'>,
  ) {}

  /** Undefined when there is no such branch. */
  async read(): Promise<Published | undefined> {
    const tip = await this.git.fetch(this.name);
    const published = tip ? await readPublished(this.git.tree(tip), this.name) : undefined;
    this.#reported ??= { live: published && { ...published.live, rollouts: published.status?.rollouts } };
    return published;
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
      const message = `Record the placement at ${shortRevision(revision)}\n\nSource-Revision: ${revision}\n`;
      this.#files = undefined;
      await this.#push(recordFiles(live, state, 'git'), message, ownsRecordFile).catch((error) => {
        throw new Error(`Cannot record the placement on ${this.name}, so nothing is delivered: ${messageOf(error)}`);
      });
    });
  }

  /** Gives the report if it made a commit. */
  publish(reportOf: () => Report | undefined): Promise<Report | undefined> {
    const { clock, log } = this.runtime;
    return this.#inTurn(async () => {
      const report = reportOf();
      if (!report) return undefined;
      await runYielding(prepareBindings(report.live, report.mode));
      const started = clock.elapsed();
      const files = statusFiles(report);
      this.printMs = clock.elapsed() - started;
      const earlier = this.#files;
      if (earlier?.size === files.size && [...files].every(([path, text]) => earlier.get(path) === text)) return;

      // Only the message depends on it, so a report that cannot be read is written afresh.
      if (!this.#reported) await this.read().catch(() => {});
      const message = statusCommitMessage(this.#reported?.live, report);
      const pushed = await this.#push(files, message, ownsStatusFile);
      [this.#files, this.#reported] = [files, { live: { ...report.live, rollouts: report.rollouts } }];
      if (!pushed?.committed) return undefined;
      log.info({ commit: pushed.tip, subject: message.split('\n', 1)[0] }, 'status committed');
      return report;
    });
  }

  #push(files: ReadonlyMap<string, string>, message: string, owns: (path: string) => boolean) {
    return this.runtime.writer.write(undefined, async () => {
      if (!this.#formatChecked) await this.#checkFormat();
      return this.git.publish(this.name, files, { message, owns });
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
