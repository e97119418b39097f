import { Composer, type CST, type ErrorCode, isMap, isNode, isScalar, isSeq, Lexer, type Node, Parser } from 'yaml';
import {
  LimitError,
  MAX_DOCUMENT_LENGTH,
  MAX_NESTING,
  MAX_TOKENS,
  tooDeep,
  tooLong,
  tooManyTokens,
  YamlError,
} from './limits.ts';

export type Path = readonly (string | number)[];

/** One document's text, and the line of the file on which it starts. */
export interface Fragment {
  readonly text: string;
  readonly line: number;
}

export function lineAt({ text, line }: Fragment, offset: number): number {
  let found = line;
  for (let at = text.indexOf('\n'); at >= 0 && at < offset; at = text.indexOf('\n', at + 1)) found++;
  return found;
}

/** A document's syntax tree, with every scalar still a string. Throws at the first error: the rest are its echoes. */
export function syntaxTree(fragment: Fragment): Node | null {
  if (fragment.text.length > MAX_DOCUMENT_LENGTH) throw tooLong(fragment.line);
  try {
    return compose(fragment, new Lexer());
  } catch (error) {
    if (error instanceof LimitError) throw error;
    try {
      return compose(fragment, lenientLexer());
    } catch (second) {
      // The strict reading stops nearer to an unclosed quote or bracket.
      throw second instanceof LimitError ? second : (pastingError(fragment) ?? error);
    }
  }
}

export const NO_BREAK_SPACE = 'a no-break space, as text from a web page has, stands where YAML needs a plain one';

/** What copying from a page or a chat brings along. The parser stumbles over it only later, and for another reason. */
function pastingError(fragment: Fragment): YamlError | undefined {
  const found = /^(?:(```)|[ -]*(?:[\w./-]+:)?\u00a0)/m.exec(fragment.text);
  const reason = found?.[1] ? 'this is a Markdown code fence. Remove it' : NO_BREAK_SPACE;
  return found ? new YamlError(lineAt(fragment, found.index), `This is not valid YAML: ${reason}.`) : undefined;
}

/** Where the field at a path starts, or its nearest parent that was written. */
export function offsetOf(root: Node | null, path: Path): number {
  let node: unknown = root;
  let offset = root?.range?.[0] ?? 0;
  for (const step of path) {
    const pair = isMap(node) ? node.items.findLast(({ key }) => isScalar(key) && key.value === step) : undefined;
    const start = pair ? pair.key : isSeq(node) ? node.items[Number(step)] : undefined;
    if (!isNode(start)) break;
    offset = start.range?.[0] ?? offset;
    node = pair ? pair.value : start;
  }
  return offset;
}

function compose(fragment: Fragment, lexer: Lexer): Node | null {
  let failure: YamlError | undefined;
  const fail = (offset: number, reason: string) => {
    failure ??= new YamlError(lineAt(fragment, offset), `This is not valid YAML: ${reason}.`);
    throw failure;
  };
  // Left alone, the composer builds an error object for every echo, which takes seconds on a large broken file.
  const composer = new Composer({ schema: 'failsafe', resolveKnownTags: false, uniqueKeys: false });
  Object.assign(composer, {
    onError(at: number | number[] | { offset: number }, code: ErrorCode, message: string, warning?: boolean) {
      if (warning) return;
      fail(typeof at === 'number' ? at : Array.isArray(at) ? (at[0] ?? 0) : at.offset, reasonFor(code, message));
    },
  });
  const documents = [];
  for (const token of tokensOf(fragment, lexer)) {
    if (token.type === 'error' || documents.length > 0) fail(token.offset, STRAY);
    documents.push(...composer.next(token));
  }
  const [document, extra] = [...documents, ...composer.end()];
  if (extra) fail(extra.range[0], STRAY);
  return document?.contents ?? null;
}

function* tokensOf(fragment: Fragment, lexer: Lexer): Generator<CST.Token> {
  const parser = new Parser();
  let count = 0;
  for (const lexeme of lexer.lex(fragment.text)) {
    if (++count > MAX_TOKENS) throw tooManyTokens(fragment.line);
    // The stack also has the document and the scalar being read.
    if (parser.stack.length > MAX_NESTING + 2) throw tooDeep(lineAt(fragment, parser.offset));
    for (const token of parser.next(lexeme)) yield token;
  }
  yield* parser.end();
}

interface LexerInternals {
  indentNext: number;
  parseFlowCollection(): Generator<string, unknown>;
  parseQuotedScalar(): Generator<string, unknown>;
}

/** kubectl lets a quoted string or a flow collection go on at any indent. The package has no option for that. */
function lenientLexer(): Lexer {
  const lexer = new Lexer();
  const internals = lexer as unknown as LexerInternals;
  for (const method of ['parseFlowCollection', 'parseQuotedScalar'] as const) {
    const strict = internals[method].bind(lexer);
    internals[method] = function* () {
      const { indentNext } = internals;
      internals.indentNext = 0;
      const next = yield* strict();
      internals.indentNext = indentNext;
      return next;
    };
  }
  return lexer;
}

const STRAY = 'there is unexpected text here. Check the indentation, and quote a value that starts with punctuation';
const MISALIGNED = 'check the indentation of this line and the next, and quote a value that holds ": "';
const REASONS: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts no known escape. Use single quotes, or double the backslash',
  BAD_SCALAR_START: 'a value that starts with this character has to be quoted',
  BLOCK_AS_IMPLICIT_KEY: MISALIGNED,
  MULTILINE_IMPLICIT_KEY: 'a key here has no ": " after it, or its indentation is wrong',
  TAB_AS_INDENT: 'a tab is used for indentation. Use spaces',
};

/** The package's messages for these two codes are fixed text. Its others may quote the input. */
function reasonFor(code: ErrorCode, message: string): string {
  if (code === 'BAD_INDENT') return `the indentation is wrong (${lowerFirst(message)})`;
  return code === 'MISSING_CHAR' ? lowerFirst(message) : (REASONS[code] ?? STRAY);
}

const lowerFirst = (text: string) => text.charAt(0).toLowerCase() + text.slice(1);
