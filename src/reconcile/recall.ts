import { type Binding, bindingsByKey } from '../api/binding.ts';
import { keyOf } from '../api/object.ts';
import { placedAt } from '../api/stored.ts';
import type { Decision } from '../decide/types.ts';
import { faultOf } from '../gates/stored-format.ts';
import { NONE, remembered } from '../lib/collections.ts';

/** Bindings that may be newer than the store's, until a pass has stored what came of them. */
export class Recall {
  readonly #bindings: Map<string, Binding>;

  constructor(published: readonly Binding[] = NONE) {
    this.#bindings = bindingsByKey(published);
  }

  all(): Binding[] {
    return [...this.#bindings.values()];
  }

  /** Takes in a change to the store. */
  saw(now: Binding | undefined, before: Binding | undefined, decided: Decision | undefined): void {
    const key = keyOf(((now ?? before) as Binding).spec.resource);
    const isAsNew = (binding: Binding) => !faultOf(binding) && placedAt(binding) >= placedAt(this.#bindings.get(key));
    if (before && isSetBack(now, before, decided)) {
      if (isAsNew(before)) this.#bindings.set(key, before);
    } else if (now && isAsNew(now)) this.#bindings.delete(key);
  }

  /** What was `recalled` for a decision is needed until its binding is written, which a frozen one's is not. */
  forget(recalled: readonly Binding[], { changes }: Decision, owed: readonly string[]): void {
    if (recalled.length === 0) return;
    const needed = new Set([...owed, ...changes.bindings.filter(({ frozen }) => frozen).map(({ key }) => key)]);
    for (const binding of recalled) {
      const key = keyOf(binding.spec.resource);
      if (!needed.has(key) && this.#bindings.get(key) === binding) this.#bindings.delete(key);
    }
  }
}

const keysToRecord = remembered(
  ({ changes }: Decision) => new Set(changes.bindings.filter(({ record }) => record).map(({ key }) => key)),
);

/** Whether someone has deleted a binding that is in use, or put an older one in its place. */
function isSetBack(now: Binding | undefined, before: Binding, decided: Decision | undefined): boolean {
  if (now) return placedAt(now) < placedAt(before);
  const { resource, clusters, gracefulEvictionTasks } = before.spec;
  if (clusters?.length) return true;
  // Berth itself deletes one whose last copies have gone.
  return Boolean(gracefulEvictionTasks?.length && decided && keysToRecord(decided).has(keyOf(resource)));
}
