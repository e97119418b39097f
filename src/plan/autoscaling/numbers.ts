import { type KubeObject, valueAt } from '../../api/object.ts';
import type { Sourced } from '../../api/repository.ts';
import { withValue } from '../../api/values.ts';
import { obtain, remembered } from '../../lib/collections.ts';

const versionsOf = remembered((_: Sourced) => new Map<string, Sourced>());

/** An object as if Git had this number. The same number gives the very same object, which later steps cache by. */
export function withNumber<T extends KubeObject>(
  sourced: Sourced<T>,
  path: readonly string[],
  value: number,
): Sourced<T> {
  if (valueAt(sourced.object, path) === value) return sourced;
  return obtain(versionsOf(sourced), `${path} ${value}`, () =>
    inEveryForm(sourced, (form) => withValue(form, path, value)),
  ) as Sourced<T>;
}

/** Edits an object, and each other form that its chart gives it. */
export function inEveryForm(sourced: Sourced, edit: (form: KubeObject) => KubeObject): Sourced {
  const forms = Object.entries(sourced.renditions ?? {}).map(([id, form]) => [id, form && edit(form)]);
  return {
    ...sourced,
    object: edit(sourced.object),
    ...(sourced.renditions && { renditions: Object.fromEntries(forms) }),
  };
}
