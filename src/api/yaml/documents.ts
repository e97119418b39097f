import type { Node } from 'yaml';
import { AliasBudget, MAX_NESTING, MAX_TOKENS, tooDeep, tooManyTokens, YamlError } from './limits.ts';
import { parseSimple } from './simple.ts';
import { type Fragment, lineAt, offsetOf, type Path, syntaxTree } from './syntax.ts';
import { type Doubt, INEXACT, isInexact, ValueBuilder } from './values.ts';

interface Parsed {
  readonly value: unknown;
  readonly doubts: readonly Doubt[];
}

/** Where a value was written: its document, and for an item of a List the path to it. */
export interface Position {
  readonly fragment: Fragment;
  readonly base: Path;
}

const SEPARATOR = /(?<=^|\n)\ufeff?(?:---(?![^\s#])|\.\.\.(?=[ \t]*(?:#|\n|$)))/g;
/** Finds the first line that is not blank, a comment or a directive. */
const CONTENT = /(?<=^|\n)\ufeff?(?:[^\s#%]|[ \t]+[^\s#])/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters that YAML forbids
const CONTROL = /[\u0000-\u0008\u000b\u000c\u000e-\u001f]/;
const LARGE_LIST = 100_000;

/** In pieces, because one replacement keeps all its matches in memory. */
export const withUnixLines = (text: string) =>
  text.includes('\r') ? text.replace(/.{1,65536}\n?/gs, (piece) => piece.split(/\r\n?/).join('\n')) : text;

/** Cuts a file at its `---` lines, as kubectl does, so that each document is parsed, and fails, alone. */
export function* splitDocuments(source: string): Generator<Fragment> {
  const file = { text: withUnixLines(source), line: 1 };
  for (const piece of cut(file, SEPARATOR)) {
    const start = piece.text.search(CONTENT);
    if (start >= 0) yield { text: piece.text.slice(start).replace(/^\ufeff/, ''), line: lineAt(piece, start) };
  }
}

/** As `splitDocuments`, and also cuts up a stream of JSON objects, and a List too large to parse in one go. */
export function* splitObjects(source: string): Generator<Fragment> {
  for (const document of splitDocuments(source)) {
    if (document.text.startsWith('{')) yield* splitJsonStream(document);
    else if (document.text.length > LARGE_LIST && /^kind: *["']?List["']? *$/m.test(document.text)) {
      yield* splitList(document);
    } else yield document;
  }
}

export function parseFragment(fragment: Fragment, budget = new AliasBudget()): Parsed {
  const control = fragment.text.search(CONTROL);
  if (control >= 0) {
    throw new YamlError(lineAt(fragment, control), 'There is a control character here. Remove it, or escape it.');
  }
  const json = fragment.text.startsWith('{') ? parseJson(fragment) : undefined;
  if (json) return json;
  const simple = parseSimple(fragment.text);
  return simple ? { value: simple, doubts: [] } : parseInFull(fragment, budget);
}

export function parseInFull(fragment: Fragment, budget: AliasBudget): Parsed {
  const builder = new ValueBuilder(fragment, budget);
  return { value: builder.build(syntaxTree(fragment)), doubts: builder.doubts };
}

/** Problems come in runs, so a tree is kept until the collector wants the room. */
const recentTrees = new WeakMap<Fragment, WeakRef<Node> | 'too large'>();

/** The line of a field, or of its nearest parent that was written. Parses the document again. */
export function lineIn({ fragment, base }: Position, field: Path = []): number {
  const recent = recentTrees.get(fragment);
  const path = [...base, ...field];
  // Minified JSON has one line, however long it is.
  if (path.length === 0 || recent === 'too large' || !/\n./.test(fragment.text)) return fragment.line;
  try {
    const root = recent?.deref() ?? syntaxTree(fragment);
    if (root) recentTrees.set(fragment, new WeakRef(root));
    return lineAt(fragment, offsetOf(root, path));
  } catch {
    // JSON can be read at sizes at which it cannot be located.
    recentTrees.set(fragment, 'too large');
    return fragment.line;
  }
}

function* cut({ text, line }: Fragment, separator: RegExp): Generator<Fragment> {
  let start = 0;
  let next = line;
  for (const match of text.matchAll(separator)) {
    const piece = { text: text.slice(start, match.index), line: next };
    yield piece;
    next = lineAt(piece, Infinity);
    start = match.index + match[0].length;
  }
  yield { text: text.slice(start), line: next };
}

function splitJsonStream(document: Fragment): Iterable<Fragment> {
  // Inside one object, a closing brace is never followed by an opening one without a comma.
  return /^\{\s*"/.test(document.text) ? cut(document, /(?=\{)(?<=\}[ \t]*\n\s*)/g) : [document];
}

function* splitList(list: Fragment): Generator<Fragment> {
  const head = /^items: *\n(?=( *)- )/m.exec(list.text);
  // An alias may reach from one item into another.
  if (!head || /[:-] +\*[\w-]+ *$/m.test(list.text)) return yield list;
  const start = head.index + head[0].length;
  const length = list.text.slice(start).search(/\n[^\s#-]/);
  const end = length < 0 ? list.text.length : start + length + 1;
  const items = { text: list.text.slice(start, end), line: lineAt(list, start) };
  const gap = '\n'.repeat(lineAt(items, Infinity) - items.line);
  yield { text: list.text.slice(0, start) + gap + list.text.slice(end), line: list.line };
  for (const item of cut(items, new RegExp(`(?<=^|\\n)${head[1]}-(?=\\s)`, 'g'))) {
    if (item.text) yield { text: `${head[1]} ${item.text}`, line: item.line };
  }
}

/** Undefined when the text is not strict JSON: it may still be YAML. */
function parseJson(fragment: Fragment): Parsed | undefined {
  if (fragment.text.length > MAX_TOKENS) {
    let collections = 0;
    for (const _ of fragment.text.matchAll(/[[{]/g)) if (++collections > MAX_TOKENS) throw tooManyTokens(fragment.line);
  }
  let value: unknown;
  try {
    value = JSON.parse(fragment.text);
  } catch {
    return undefined;
  }
  const doubts: Doubt[] = [];
  const inspect = (item: unknown, key: string, depth: number): void => {
    if (item === Infinity || item === -Infinity) throw new YamlError(fragment.line, 'A number here is out of range.');
    if (isInexact(key, item)) doubts[0] = { line: fragment.line, reason: INEXACT };
    if (typeof item !== 'object' || item === null) return;
    if (depth >= MAX_NESTING) throw tooDeep(fragment.line);
    if (Array.isArray(item)) for (const child of item) inspect(child, '', depth + 1);
    else for (const [name, child] of Object.entries(item)) inspect(child, name, depth + 1);
  };
  inspect(value, '', 0);
  return { value, doubts };
}
