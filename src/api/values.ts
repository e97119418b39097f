import { isRecord, valueAt } from './object.ts';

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
