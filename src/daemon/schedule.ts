import cron from 'node-cron';

/** Calls `tick` on a cron schedule, until the function that it returns is called. */
export function onSchedule(expression: string, timezone: string, tick: () => void): () => void {
  const task = cron.schedule(expression, tick, { timezone, noOverlap: true });
  // A tick is dropped while the event loop is busy. Late is better than never.
  task.on('execution:missed', tick);
  return () => void task.destroy();
}
