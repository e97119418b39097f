import { isRecord } from '../api/object.ts';
import { rolloutRecordSchema, rolloutStatusSchema } from '../api/rollout-record.ts';
import { remembered } from '../lib/collections.ts';
import { withoutPasswords } from './stored.ts';

const INDENT = '  ';
const STAGE_FIELDS = Object.keys(rolloutStatusSchema.shape.stages.element.shape);

/** Indented JSON, except that a list of names or a small record takes one line. Keys that `order` lacks come sorted. */
function printed(value: unknown, indent: string, order: readonly string[]): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(withoutPasswords('', value));
  const inner = indent + INDENT;
  const entries = isRecord(value)
    ? [...new Set([...order, ...Object.keys(value).sort()])]
        .filter((key) => Object.hasOwn(value, key) && value[key] !== undefined)
        .map((key) => `${JSON.stringify(key)}: ${printed(value[key], inner, [])}`)
    : Object.values(value).map((item) => printed(item, inner, STAGE_FIELDS));
  const [open, close] = isRecord(value) ? '{}' : '[]';
  const isFlat = order.length === 0 && Object.values(value).every((item) => typeof item !== 'object');
  return isFlat
    ? `${open}${entries.join(', ')}${close}`
    : `${open}\n${inner}${entries.join(`,\n${inner}`)}\n${indent}${close}`;
}

/** Prints a file that has a list `rollouts`. Each is printed once, since there are many and few of them change. */
function filePrinter(fields: readonly string[]): (file: { readonly rollouts?: readonly object[] }) => string {
  const indent = INDENT.repeat(2);
  const textOf = remembered((rollout: object) => indent + printed(rollout, indent, fields));
  return (file) => {
    const { rollouts } = file;
    const text = `${JSON.stringify({ ...file, rollouts: rollouts && [] }, withoutPasswords, INDENT)}\n`;
    if (!rollouts?.length) return text;
    // No string holds a line break, so only the field itself can match.
    const start = `\n${INDENT}"rollouts": [`;
    return text.replace(start, () => `${start}\n${rollouts.map(textOf).join(',\n')}\n${INDENT}`);
  };
}

export const stateJson = filePrinter(Object.keys(rolloutRecordSchema.shape));
export const statusJson = filePrinter(Object.keys(rolloutStatusSchema.shape));
