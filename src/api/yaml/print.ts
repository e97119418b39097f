import { resolvePlain } from './scalars.ts';

const PLAIN = /^(?:[A-Za-z_/]|--?[A-Za-z])[\w./@+=,;()'*%$?&!<>~:\- ]*$/;
/** Quantities such as `100m` and `1Gi`, and versions or addresses such as `10.0.0.1`. */
const PLAIN_FROM_DIGIT = /^\d+(?:(?:\.\d+)?(?:[mkMGTsh]|[KMGTP]i|%)|(?:\.\d+){2,})$/;
/** What YAML forbids, or takes for a line break, and JSON leaves bare. */
const UNPRINTABLE = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;
const UNFIT_FOR_BLOCK = /^\s|[ \t]$|[ \t]\n|\n\n$|[^\n\t\P{C}]|[\u2028\u2029]/u;
const LONGEST_IMPLICIT_KEY = 1000;

/**
 * Prints a JSON value so that kubectl, kustomize and Helm all read it back unchanged. They disagree with each
 * other, and with the `yaml` package's printer, on what may go unquoted, so only what is plain to all of them does.
 */
export function toYaml(value: unknown): string {
  return `${typeof value === 'string' ? jsonAsYaml(value) : print(value, '')}\n`;
}

export function toYamlDocuments(values: readonly unknown[]): string {
  return values.map(toYaml).join('---\n');
}

/** The first line carries no indent: the caller has placed it. */
function print(value: unknown, indent: string): string {
  if (typeof value === 'string') return printString(value, indent);
  if (typeof value !== 'object' || value === null) return JSON.stringify(value) ?? 'null';
  const inner = `${indent}  `;
  if (Array.isArray(value)) return value.map((item) => `- ${print(item, inner)}`).join(`\n${indent}`) || '[]';
  const lines: string[] = [];
  for (const [key, item] of Object.entries(value)) {
    if (item === undefined) continue;
    const text = print(item, inner);
    const below = typeof item === 'object' && item !== null && text !== '{}' && text !== '[]';
    lines.push(`${printKey(key, indent)}:${below ? `\n${inner}` : ' '}${text}`);
  }
  return lines.join(`\n${indent}`) || '{}';
}

function printKey(key: string, indent: string): string {
  const text = isPlain(key) ? key : jsonAsYaml(key);
  return text.length > LONGEST_IMPLICIT_KEY ? `? ${text}\n${indent}` : text;
}

function printString(text: string, indent: string): string {
  if (isPlain(text)) return text;
  if (!text.includes('\n') || UNFIT_FOR_BLOCK.test(text)) return jsonAsYaml(text);
  const lines = text.replace(/\n$/, '').split('\n');
  return `${text.endsWith('\n') ? '|' : '|-'}\n${lines.map((line) => line && indent + line).join('\n')}`;
}

function isPlain(text: string): boolean {
  if (!PLAIN.test(text)) return PLAIN_FROM_DIGIT.test(text);
  return !/: |[: ]$/.test(text) && resolvePlain(text) === text;
}

/** JSON that a YAML reader, such as the one behind a server-side apply, takes unchanged. */
export function jsonAsYaml(value: unknown): string {
  return JSON.stringify(value).replace(UNPRINTABLE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
