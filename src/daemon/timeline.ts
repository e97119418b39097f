import { messageOf } from '../api/problem.ts';
import type { Ambient } from '../lib/runtime.ts';
import { runYielding } from '../lib/yield.ts';
import { reportedOf } from '../report/events/events.ts';
import type { Reported } from '../report/events/types.ts';
import type { PageEvent } from '../report/page/data.ts';
import { judgeBindings, timelineBetween } from '../report/page/timeline.ts';
import type { Report } from '../report/types.ts';

const MOST_EVENTS = 300;

/** The latest events. It asks for no report itself, and compares those that are made for a page or for the branch. */
export class PageTimeline {
  #last?: Reported;
  #events: Promise<readonly PageEvent[]> = Promise.resolve([]);

  constructor(private readonly ambient: Pick<Ambient, 'clock' | 'log'>) {}

  /** Gives the events up to this report, the newest first. */
  see(report: Report): Promise<readonly PageEvent[]> {
    const { clock, log } = this.ambient;
    const time = clock.now();
    this.#events = this.#events.then(async (events) => {
      try {
        await runYielding(judgeBindings(report));
        const before = this.#last;
        this.#last = reportedOf(report);
        const news = before ? await runYielding(timelineBetween(before, this.#last, time)) : [];
        return [...news, ...events].slice(0, MOST_EVENTS);
      } catch (error) {
        log.error({ error: messageOf(error) }, 'cannot add to the timeline');
        return events;
      }
    });
    return this.#events;
  }
}
