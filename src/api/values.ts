import { isRecord, valueAt } from './object.ts';
import type { Path } from './yaml/syntax.ts';

/** What a server may store as nothing. */
export function isBlank(value: unknown): boolean {
  return value === undefined || value === null || (typeof value === 'object' && Object.values(value).every(isBlank));
}

/** Whether everything in `wanted` is in `stored`, which may have more: defaults, and others' fields. */
export function contains(stored: unknown, wanted: unknown): boolean {
  if (wanted === undefined || wanted === null) return true;
  if (stored === undefined || stored === null) return isBlank(wanted) || !wanted;
  if (Array.isArray(wanted)) {
    return (
      Array.isArray(stored) &&
      stored.length === wanted.length &&
      wanted.every((item, index) => contains(stored[index], item))
    );
  }
  if (!isRecord(wanted)) return stored === wanted;
  return Object.entries(wanted).every(([key, value]) => contains(valueAt(stored, [key]), value));
}

/** A copy with one value set, and the maps above it made as needed. Undefined leaves the field out of the JSON. */
export function withValue<T>(root: T, [step, ...rest]: readonly string[], value: unknown): T {
  if (step === undefined) return value as T;
  const child = withValue(valueAt(root, [step]), rest, value);
  if (Array.isArray(root)) return Object.assign([...root], { [step]: child }) as T;
  return { ...(isRecord(root) && root), [step]: child } as T;
}

export function without<T extends object>(map: T | undefined, keys: readonly unknown[] = []): T {
  const unwanted = new Set(keys);
  return Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => !unwanted.has(key))) as T;
}

/** Their keys are the user's own, and may be spelt like any field. */
const FREE_FORM = new Set<unknown>(['overriders', 'matchLabels', 'resourceModels', 'proxyHeader']);

/** The fields of these names, at any depth in the spec of one of Karmada's objects. */
export function fieldsNamed<T>(value: unknown, names: readonly string[], path: Path, found: [T, Path][] = []) {
  if (typeof value !== 'object' || value === null) return found;
  for (const [key, child] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    if (names.includes(key as string)) found.push([child, [...path, key]]);
    else if (typeof child === 'object' && !FREE_FORM.has(key)) fieldsNamed(child, names, [...path, key], found);
  }
  return found;
}
