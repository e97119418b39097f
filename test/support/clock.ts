import { setImmediate } from 'node:timers/promises';
import { pino } from 'pino';
import { Activity } from '../../src/lib/activity.ts';
import { systemClock } from '../../src/lib/clock.ts';
import { Redactor } from '../../src/lib/redact.ts';
import { liveWriter } from '../../src/lib/writer.ts';
import { SLICE_MS } from '../../src/lib/yield.ts';

export const START = Date.parse('2030-01-01T00:00:00Z');

/** A clock that moves only when it is told to. */
export function manualClock() {
  let elapsed = 0;
  const timers = new Set();
  // Long work yields to the event loop after each slice of real time, so turns are taken until a few pass in less.
  const drain = async () => {
    for (let started = -Infinity; performance.now() - started >= SLICE_MS; ) {
      started = performance.now();
      for (let turn = 0; turn < 6; turn++) await setImmediate();
    }
  };
  return {
    now: () => START + elapsed,
    elapsed: () => elapsed,
    random: () => 0.5,
    after(ms, call) {
      const timer = { at: elapsed + Math.max(ms, 0), call };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    async advance(ms) {
      const end = elapsed + ms;
      for (;;) {
        await drain();
        const [next] = [...timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
        if (!next) break;
        timers.delete(next);
        elapsed = next.at;
        next.call();
      }
      elapsed = end;
    },
  };
}

export const runtimeOf = (parts = {}) => ({
  log: pino({ level: 'silent' }),
  redactor: new Redactor(),
  clock: systemClock,
  writer: liveWriter(() => {}),
  activity: new Activity(),
  intervalMs: 30_000,
  installation: () => 'test',
  replan() {},
  refreshReport() {},
  ...parts,
});
