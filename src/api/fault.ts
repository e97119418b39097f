import { isRecord, valueAt } from './object.ts';
import type { Path } from './yaml/syntax.ts';

/** Something wrong with one field. `text` finishes the sentence that the field's path begins. */
export interface Fault {
  readonly path: Path;
  readonly text: string;
}

export function formatFault({ path, text }: Fault): string {
  const steps = path.map((step, index) => {
    if (typeof step === 'number') return `[${step}]`;
    return /^[\w-]{1,100}$/.test(step) ? `${index ? '.' : ''}${step}` : `[${quoted(step)}]`;
  });
  return steps.length ? `${steps.join('')} ${text}` : text;
}

/** A name or keyword as its author typed it, on one line and of bounded length. Never for a Secret's values. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 100 ? `${text.slice(0, 100)}…` : text);
}

export function cannotBe(path: Path, value: unknown, advice: string): Fault {
  return { path, text: `cannot be ${quoted(String(value))}. ${advice}` };
}

/** Says what was found by its type alone. */
export function wrongType(wanted: string, value: unknown): string {
  if (value === undefined) return 'is required.';
  if (value === null) return `has to be ${wanted}, but is empty.`;
  const found = Array.isArray(value) ? 'a list' : isRecord(value) ? 'a map' : `a ${typeof value}`;
  let hint = '';
  if (wanted === 'a string' && typeof value !== 'object') hint = ' Put it in quotes.';
  else if (wanted === 'a list') hint = ' Start each item with "- ".';
  else if (typeof value === 'string' && /^(-?\d+|true|false)$/.test(value)) hint = ' Remove the quotes.';
  return `has to be ${wanted}, but is ${found}.${hint}`;
}

/** The string at a path, or '' for whatever else its author put there. */
export function textAt(root: unknown, ...path: Path): string {
  const value = valueAt(root, path);
  return typeof value === 'string' ? value : '';
}

/** The values at a dotted pattern, in which `*` stands for every item of a list or value of a map. */
export function each(root: unknown, pattern: string, from: Path = []): [value: unknown, path: Path][] {
  let found: [unknown, Path][] = [[valueAt(root, from), from]];
  for (const step of pattern.split('.')) {
    const next: [unknown, Path][] = [];
    for (const [value, path] of found) {
      if (typeof value !== 'object' || value === null) continue;
      const keys = step !== '*' ? [step] : Array.isArray(value) ? value.keys() : Object.keys(value);
      for (const key of keys) {
        const child = Object.hasOwn(value, key) ? (value as Record<string, unknown>)[key] : undefined;
        if (child !== undefined && child !== null) next.push([child, [...path, key]]);
      }
    }
    found = next;
  }
  return found;
}

export function stringMapFaults(map: unknown, path: Path): Fault[] {
  if (map === undefined || map === null) return [];
  if (!isRecord(map)) return [{ path, text: wrongType('a map', map) }];
  return Object.entries(map)
    .filter(([, value]) => typeof value !== 'string' && value !== null)
    .map(([key, value]) => ({ path: [...path, key], text: wrongType('a string', value) }));
}
