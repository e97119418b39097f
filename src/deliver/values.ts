import { isRecord, valueAt } from '../api/object.ts';

/** A copy with one value set. Undefined leaves the field out of the JSON. */
export function withValue<T>(root: T, [key, ...rest]: readonly string[], value: unknown): T {
  if (key === undefined) return value as T;
  const inner = withValue(valueAt(root, [key]), rest, value);
  return (Array.isArray(root) ? root.with(Number(key), inner) : { ...root, [key]: inner }) as T;
}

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
