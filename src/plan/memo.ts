import { sameItems } from '../lib/collections.ts';

/** Keeps the last result for as long as the inputs are the same objects. */
export class Memo<T> {
  #last?: { readonly inputs: readonly unknown[]; readonly result: T };

  for(inputs: readonly unknown[], compute: () => T): T {
    if (!this.#last || !sameItems(this.#last.inputs, inputs)) this.#last = { inputs, result: compute() };
    return this.#last.result;
  }
}
