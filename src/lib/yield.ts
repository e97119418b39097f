import { setImmediate } from 'node:timers/promises';

export const SLICE_MS = 20;
let sliceStart = performance.now();

/** For loops so tight that an await on each turn would show. */
export const shouldYield = () => performance.now() - sliceStart >= SLICE_MS;

/** Awaited between steps of long work, so that the daemon goes on answering probes and renewing its lease. */
export async function yieldIfDue(): Promise<void> {
  if (!shouldYield()) return;
  await setImmediate();
  sliceStart = performance.now();
}

/** Runs work that is written as steps, so that it needs no clock of its own. */
export async function runYielding<T>(steps: Generator<void, T>): Promise<T> {
  for (let step = steps.next(); ; step = steps.next()) {
    if (step.done) return step.value;
    if (shouldYield()) await yieldIfDue();
  }
}
