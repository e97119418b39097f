import { z } from 'zod';
import { type Fault, formatFault, quoted, wrongType } from '../../api/fault.ts';
import { isRecord, valueAt } from '../../api/object.ts';
import { didYouMean, nearest } from '../../api/suggest.ts';
import type { Path } from '../../api/yaml/syntax.ts';

const TYPE_NAMES: Record<string, string> = {
  string: 'a string',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map',
  record: 'a map',
};

/**
 * Reads empty fields as the API server does, in place: null is absent, as is '' where one of several words is
 * expected, and null in a map of strings is ''. Free-form values, such as an override's, keep their nulls.
 */
export function dropEmptyFields(schema: z.ZodType, value: unknown): void {
  const inner = unwrap(schema);
  if (inner instanceof z.ZodArray && Array.isArray(value)) {
    for (const item of value) dropEmptyFields(inner.element as z.ZodType, item);
  } else if (inner instanceof z.ZodRecord && isRecord(value)) {
    for (const key of Object.keys(value)) value[key] ??= '';
  } else if (inner instanceof z.ZodObject && isRecord(value)) {
    for (const key of Object.keys(value)) {
      const field = childOf(inner, key);
      if (!field || field instanceof z.ZodUnknown) continue;
      if (value[key] === null || (value[key] === '' && field instanceof z.ZodEnum)) delete value[key];
      else dropEmptyFields(field, value[key]);
    }
  }
}

/** Checks a value. `lenient` passes over fields and words that a newer version of the API may have added. */
export function schemaFaults(schema: z.ZodType, value: unknown, lenient = false): Fault[] {
  const issues = schema.safeParse(value).error?.issues ?? [];
  const faults: Fault[] = [];
  const misspelt = new Set<string>();
  for (const issue of issues) {
    const path = issue.path as Path;
    if (issue.code === 'unrecognized_keys') {
      for (const key of lenient ? [] : issue.keys) {
        const meant = meantField(schema, path, key);
        if (meant) misspelt.add(JSON.stringify(meant.path));
        faults.push({ path: [...path, key], text: `is not a field.${meant?.hint ?? ''}` });
      }
    } else if (!(lenient && issue.code === 'invalid_value')) {
      faults.push({ path, text: explain(issue, valueAt(value, path)) });
    }
  }
  // A required field that was only misspelt is one mistake, not two.
  return faults.filter(({ path, text }) => text !== 'is required.' || !misspelt.has(JSON.stringify(path)));
}

function explain(issue: z.core.$ZodIssue, value: unknown): string {
  if (value === undefined) return 'is required.';
  switch (issue.code) {
    case 'invalid_type':
      if (issue.expected === 'int') return 'has to be a whole number.';
      return wrongType(TYPE_NAMES[issue.expected] ?? issue.expected, value);
    case 'invalid_value': {
      const words = issue.values.map(String).filter(Boolean);
      if (typeof value !== 'string') return `${wrongType('a string', value)} It is one of ${words.join(', ')}.`;
      return `cannot be ${quoted(value)}.${didYouMean(value, words) || ` Use one of ${words.join(', ')}.`}`;
    }
    case 'too_small':
      return issue.origin === 'array' ? 'cannot be an empty list.' : `has to be at least ${issue.minimum}.`;
    case 'too_big':
      return `has to be at most ${issue.maximum}.`;
    case 'invalid_union':
      return wrongType('a string or a number', value);
    case 'invalid_format':
      return 'prefix' in issue ? `has to start with ${issue.prefix}.` : 'is not well formed.';
    default:
      return 'is not valid.';
  }
}

/** The field that an unknown one was meant to be: another spelling, or the same one a level up or down. */
function meantField(root: z.ZodType, path: Path, key: string): { path: Path; hint: string } | undefined {
  const fieldsAt = (at: Path) => {
    const schema = at.reduce<z.ZodType | undefined>((parent, step) => parent && childOf(parent, step), unwrap(root));
    return schema instanceof z.ZodObject ? Object.keys(schema.shape) : [];
  };
  const fields = fieldsAt(path);
  const spelling = nearest(key, fields);
  if (spelling) return { path: [...path, spelling], hint: ` Did you mean ${spelling}?` };
  const above = path.slice(0, typeof path.at(-1) === 'number' ? -2 : -1);
  const home = [above, ...fields.map((field) => [...path, field])].find((at) => fieldsAt(at).includes(key));
  if (!home) return undefined;
  const moved = [...home, key];
  return { path: moved, hint: ` Check its indentation: ${formatFault({ path: moved, text: 'is one.' })}` };
}

function childOf(parent: z.ZodType, step: string | number): z.ZodType | undefined {
  if (parent instanceof z.ZodArray) return unwrap(parent.element as z.ZodType);
  return parent instanceof z.ZodObject && Object.hasOwn(parent.shape, step) ? unwrap(parent.shape[step]) : undefined;
}

function unwrap(schema: z.ZodType): z.ZodType {
  return 'innerType' in schema.def ? unwrap(schema.def.innerType as z.ZodType) : schema;
}
