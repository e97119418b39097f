import { describe, refOf } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import { lineOfField, type Sourced } from '../api/repository.ts';
import type { Path } from '../api/yaml/syntax.ts';
import { obtain, remembered } from '../lib/collections.ts';

function pathText(path: Path): string {
  return path.map((step, index) => (typeof step === 'number' ? `[${step}]` : `${index ? '.' : ''}${step}`)).join('');
}

/** With a path, `text` finishes the sentence that the field's name begins. */
export function warning(source: Sourced, text: string, path?: Path): Problem {
  return {
    severity: 'warning',
    file: source.file,
    line: path ? lineOfField(source, path) : source.line,
    message: `${describe(refOf(source.object))}: ${path ? `${pathText(path)} ` : ''}${text}`,
  };
}

/** What a person has to mend. It refuses the commit that brings it. */
export function planError(source: Sourced, text: string, clusters?: string[]): Problem {
  const name = source.sourceName ?? (source.boundBy?.length === 1 ? source.boundBy[0] : undefined);
  return {
    ...warning(source, text),
    severity: 'error',
    resource: refOf(source.object),
    ...(name && { source: name }),
    ...(clusters && { clusters }),
  };
}

const madeFor = remembered((_: Sourced) => new Map<string, Problem>());

/** Finding a field's line parses its file again, so each warning about a field is made once. */
export function fieldWarning(source: Sourced, text: string, path: Path): Problem {
  return obtain(madeFor(source), `${path} ${text}`, () => warning(source, text, path));
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export function someOf(names: readonly string[], most = 5): string {
  return names.length > most ? `${names.slice(0, most).join(', ')} and ${names.length - most} more` : names.join(', ');
}
