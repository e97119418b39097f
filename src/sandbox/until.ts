import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../api/problem.ts';

const POLL_MS = 50;

type Falsy = false | 0 | '' | null | undefined;
export type Poll<T> = () => T | Falsy | Promise<T | Falsy>;

/** Asks until the probe gives something truthy. A probe that throws is asked again; one that hangs times out. */
export async function until<T>(what: string, probe: Poll<T>, timeoutMs = 30_000): Promise<T> {
  let expired = false;
  let timer: NodeJS.Timeout | undefined;
  const deadline = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => {
      expired = true;
      resolve(undefined);
    }, timeoutMs);
  });
  let failure: unknown;
  while (!expired) {
    try {
      const value = await Promise.race([probe(), deadline]);
      if (value) {
        clearTimeout(timer);
        return value;
      }
      if (!expired) failure = undefined;
    } catch (error) {
      failure = error;
    }
    await sleep(POLL_MS);
  }
  throw new Error(`Timed out waiting for ${what}${failure ? `: ${messageOf(failure)}` : ''}`, { cause: failure });
}
