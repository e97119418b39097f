import { remembered } from '../lib/collections.ts';
import type { Sourced } from './repository.ts';
import { type ClusterFacts, type Labels, labelOf } from './selectors.ts';

export const SUBSTITUTE_ANNOTATION = 'berth.dev/substitute';

/** What `${cluster.…}` can name. */
export interface ClusterValues extends Pick<ClusterFacts, 'name' | 'provider' | 'region' | 'labels'> {
  readonly annotations?: Labels;
}

/** A placeholder names a value that its cluster lacks, and gives no default. */
export class MissingValue extends Error {
  constructor(readonly variable: string) {
    const [field, key] = partsOfVariable(variable);
    super(`the cluster has no ${key ? `${field.slice(0, -1)} ${key}` : field}`);
  }
}

const PLACEHOLDER = /\$\$\{|\$\{cluster\.(name|provider|region|(?:labels|annotations)\.[\w./-]+)(?::-([^{}]*))?\}/g;

function partsOfVariable(variable: string): [field: string, key?: string] {
  const dot = variable.indexOf('.');
  return dot < 0 ? [variable] : [variable.slice(0, dot), variable.slice(dot + 1)];
}

export function valueOfVariable(variable: string, cluster: ClusterValues): string | undefined {
  const [field, key] = partsOfVariable(variable);
  return key ? labelOf(cluster[field as 'labels' | 'annotations'], key) : cluster[field as 'name'];
}

/** An object's own annotation outranks its source's setting. */
export function substitutes({ object, substitute }: Sourced): boolean {
  const asked = object.metadata.annotations?.[SUBSTITUTE_ANNOTATION];
  return asked === undefined ? substitute === true : asked === 'true';
}

function* stringsIn(value: unknown): Generator<string> {
  if (typeof value === 'string') yield value;
  else if (typeof value === 'object' && value !== null) for (const item of Object.values(value)) yield* stringsIn(item);
}

export interface Placeholders {
  /** Such as `labels.env`. */
  readonly variables: readonly string[];
  /** What begins like a placeholder, is none, and so stays. */
  readonly misspelt: readonly string[];
}

export const placeholdersIn = remembered((value: object): Placeholders => {
  const [variables, misspelt] = [new Set<string>(), new Set<string>()];
  for (const text of stringsIn(value)) {
    if (!text.includes('${')) continue;
    for (const [, variable] of text.matchAll(PLACEHOLDER)) if (variable) variables.add(variable);
    for (const [stray] of text.replace(PLACEHOLDER, ' ').matchAll(/\$\{cluster\.[\w./-]{0,80}/g)) misspelt.add(stray);
  }
  return { variables: [...variables], misspelt: [...misspelt] };
});

/**
 * Fills in the string values of what has been parsed, in one go, so that no text of a cluster's becomes structure or
 * another placeholder. What does not change is shared with the original. `quote` is for a text with a syntax of its own.
 * Throws MissingValue.
 */
export function substituted<T>(value: T, cluster: ClusterValues, quote: (text: string) => string = String): T {
  if (typeof value === 'string') return filled(value, cluster, quote) as T;
  if (typeof value !== 'object' || value === null) return value;
  const before = Object.entries(value);
  const after = before.map(([key, item]) => [key, substituted(item, cluster, quote)] as const);
  if (after.every(([, item], index) => Object.is(item, before[index]?.[1]))) return value;
  return (Array.isArray(value) ? after.map(([, item]) => item) : Object.fromEntries(after)) as T;
}

function filled(text: string, cluster: ClusterValues, quote: (text: string) => string): string {
  return text.replace(PLACEHOLDER, (escaped, variable?: string, fallback?: string) => {
    if (!variable) return escaped.slice(1);
    const value = valueOfVariable(variable, cluster);
    // As in a shell, a default stands in for an empty value too.
    if (!value && fallback !== undefined) return fallback;
    if (value === undefined) throw new MissingValue(variable);
    return quote(value);
  });
}
