import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../api/problem.ts';
import { systemClock, within } from '../lib/clock.ts';

const POLL_MS = 50;

type Falsy = false | 0 | '' | null | undefined;
export type Poll<T> = () => T | Falsy | Promise<T | Falsy>;

/** Asks until the probe gives something truthy. A probe that throws is asked again; one that hangs times out. */
export async function until<T>(what: string, probe: Poll<T>, timeoutMs = 30_000): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  const left = () => deadline - performance.now();
  let failure: unknown;
  while (left() > 0) {
    try {
      const answer = await within(systemClock, left(), Promise.all([probe()]));
      if (answer?.[0]) return answer[0];
      if (answer) failure = undefined;
    } catch (error) {
      failure = error;
    }
    await sleep(POLL_MS);
  }
  throw new Error(`Timed out waiting for ${what}${failure ? `: ${messageOf(failure)}` : ''}`, { cause: failure });
}
