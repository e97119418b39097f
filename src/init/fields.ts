import { isRecord, valueAt } from '../api/object.ts';

export const listAt = (root: unknown, ...path: string[]): unknown[] => [valueAt(root, path) ?? []].flat();

export function mapAt(root: unknown, ...path: string[]): Record<string, unknown> {
  const value = valueAt(root, path);
  return isRecord(value) ? value : {};
}

/** Whether a field asks for anything. */
export const isSet = (value: unknown): boolean =>
  typeof value === 'object' && value !== null ? Object.keys(value).length > 0 : !!value;

/** The fields that ask for anything, or undefined if none does. Trying the source checks their shape. */
export function setFields<T>(fields: { [Field in keyof T]: unknown }): T | undefined {
  const entries = Object.entries(fields).filter(([, value]) => isSet(value));
  return entries.length > 0 ? (Object.fromEntries(entries) as T) : undefined;
}

/** The names of the fields that ask for something, other than those that were dealt with. */
export const otherFields = (fields: Record<string, unknown>, known: string): string[] =>
  Object.keys(fields).filter((field) => isSet(fields[field]) && !known.split(/\s+/).includes(field));
