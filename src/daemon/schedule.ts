import cron from 'node-cron';

/** A cron schedule that can be replaced. */
export class Schedule {
  #current?: { text: string; task: { destroy(): unknown } };

  /** True when that changed it. With no schedule, it stops. */
  set(when: { schedule: string; timezone: string } | undefined, tick = () => {}): boolean {
    const text = when && `${when.schedule} ${when.timezone}`;
    if (text === this.#current?.text) return false;
    this.#current?.task.destroy();
    this.#current = undefined;
    if (when && text) {
      const task = cron.schedule(when.schedule, tick, { timezone: when.timezone, noOverlap: true });
      // A tick is dropped while the event loop is busy. Late is better than never.
      task.on('execution:missed', tick);
      this.#current = { text, task };
    }
    return true;
  }
}
