import { isRecord, sameJson, valueAt } from '../api/object.ts';
import { isBlank } from '../api/values.ts';

/** A set of fields as `managedFields` spells it: `f:` before a name, `k:` before a list item's key, `v:` a value. */
export interface Fields {
  readonly [step: string]: Fields;
}

/** Charts write these as empty text, for the volume binder or a certificate injector to fill in. */
const FILLED_IN = new Set(['volumeName', 'caBundle']);

const isLeaf = (fields: Fields): boolean => Object.keys(fields).length === 0;
const childOf = (fields: Fields | undefined, step: string) => valueAt(fields, [step]) as Fields | undefined;

/**
 * Whether a manager still owns all of a value. Whoever changes or deletes a field takes it from its owner, whereas
 * defaults and mutating webhooks do not, so this finds drift and nothing else.
 */
export function covers(fields: Fields | undefined, value: unknown): boolean {
  if (!fields) return isBlank(value);
  if (isLeaf(fields)) return true;
  if (Array.isArray(value)) return value.every((item) => coversItem(fields, item));
  if (!isRecord(value)) return true;
  return Object.entries(value).every(
    ([key, inner]) => (inner === '' && FILLED_IN.has(key)) || covers(childOf(fields, `f:${key}`), inner),
  );
}

function coversItem(list: Fields, item: unknown): boolean {
  return Object.entries(list).some(([step, fields]) => {
    if (step.startsWith('v:')) return sameJson(JSON.parse(step.slice(2)), item);
    return step.startsWith('k:') && hasKey(item, step) && covers(fields, item);
  });
}

export function union(a: Fields, b: Fields): Fields {
  const steps = [...new Set([...Object.keys(a), ...Object.keys(b)])];
  return Object.fromEntries(steps.map((step) => [step, union(childOf(a, step) ?? {}, childOf(b, step) ?? {})]));
}

/** Splits a set by a test on the path of each of its members. */
export function partition(
  fields: Fields,
  isTaken: (path: readonly string[]) => boolean,
  path: readonly string[] = [],
): { taken?: Fields; left?: Fields } {
  if (isLeaf(fields)) return isTaken(path) ? { taken: {} } : { left: {} };
  const parts = Object.entries(fields).map(([step, inner]) => ({
    step,
    ...partition(inner, isTaken, [...path, step]),
  }));
  const gather = (side: 'taken' | 'left'): Fields | undefined => {
    const entries = parts.flatMap((part) => (part[side] ? [[part.step, part[side]] as const] : []));
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  };
  return { taken: gather('taken'), left: gather('left') };
}

/** Whether a value has every field of a set. */
export function isWithin(fields: Fields, value: unknown): boolean {
  return Object.entries(fields).every(([step, inner]) => {
    if (step.startsWith('k:'))
      return Array.isArray(value) && value.some((item) => hasKey(item, step) && isWithin(inner, item));
    const child = valueAt(value, [step.slice(2)]);
    return !step.startsWith('f:') || (child !== undefined && isWithin(inner, child));
  });
}

/** Part of a key may be a default, such as a port's protocol. */
function hasKey(item: unknown, step: string): boolean {
  return Object.entries(JSON.parse(step.slice(2))).every(([name, value]) => (valueAt(item, [name]) ?? value) === value);
}
