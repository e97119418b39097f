import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 20;
let sliceStart = performance.now();

/** For loops so tight that an await on each turn would show. */
export const isDue = () => performance.now() - sliceStart >= SLICE_MS;

/** Awaited between steps of long work, so that the daemon goes on answering probes and renewing its lease. */
export async function pace(): Promise<void> {
  if (!isDue()) return;
  await setImmediate();
  sliceStart = performance.now();
}

/** Runs work that is written as steps, so that it needs no clock of its own. */
export async function paced<T>(steps: Generator<void, T>): Promise<T> {
  for (let step = steps.next(); ; step = steps.next()) {
    if (step.done) return step.value;
    if (isDue()) await pace();
  }
}
