import { messageOf } from '../api/problem.ts';
import type { Reason } from './types.ts';

/** Why an object cannot be placed. A value, since not fitting is an ordinary outcome. */
export class FitError {
  constructor(
    readonly reason: Exclude<Reason, 'Success'>,
    readonly message: string,
  ) {}
}

/** Runs code that a plugin supplied, and turns its failure into that of one binding. */
export function guarded<T>(who: string, call: () => T): T | FitError {
  try {
    const answer = call();
    if (!(answer instanceof Promise)) return answer;
    // Left alone, its rejection would end the process.
    answer.catch(() => undefined);
    throw new Error('it returned a promise, and has to answer at once');
  } catch (error) {
    return new FitError('SchedulerError', `${who} failed: ${messageOf(error).slice(0, 500).replace(/\.$/, '')}.`);
  }
}
