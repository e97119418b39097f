import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 10;
let sliceStart = 0;

/** True when work that never waits for I/O has had its share of the event loop. */
export function isDue(): boolean {
  return performance.now() - sliceStart > SLICE_MS;
}

/** Lets timers and sockets run, if they have waited long enough. */
export async function pace(): Promise<void> {
  if (!isDue()) return;
  await setImmediate();
  sliceStart = performance.now();
}
