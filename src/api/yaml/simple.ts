import { MAX_NESTING, MAX_TOKENS } from './limits.ts';
import { resolvePlain } from './scalars.ts';

const [NEWLINE, SPACE, QUOTE, HASH, APOSTROPHE, COMMA, DASH, BRACKET, BRACE, BAR] = [...'\n "#\',-[{|'].map((char) =>
  char.charCodeAt(0),
);

const KEY = /(?:[\w./][\w./-]{0,300}|"[\w./: -]{0,300}"|'[\w./: -]{0,300}'):(?=[ \n]|$)/y;
const PLAIN = /(?:[^\s\-?:,[\]{}#&*!|>'"%@`]|-(?=[^\s]))[^\n\t]*/y;
const PLAIN_IN_FLOW = /(?:[\w./$~+=(]|-(?=[\w.-]))[^\n\t,[\]{}#]*/y;
const DOUBLE_QUOTED = /"(?:[^"\\\n\t]|\\["\\nrt]){0,10000}"/y;
const SINGLE_QUOTED = /'(?:[^'\n]|''){0,10000}'(?!')/y;
const LITERAL_HEADER = /\|-?\n/y;
const NOT_SIMPLE = Symbol();

/**
 * Reads the YAML that nearly all manifests are written in, at a fraction of the full parser's cost: block maps and
 * lists, scalars and flow collections of one line, literal blocks and comments. It gives undefined for anything
 * else, and for anything wrong or doubtful, and the full parser then decides.
 */
export function parseSimple(text: string): unknown {
  if (text.includes('\ufeff')) return undefined;
  try {
    return new SimpleParser(text).document();
  } catch (error) {
    if (error === NOT_SIMPLE) return undefined;
    throw error;
  }
}

class SimpleParser {
  #at = 0;
  /** The column of `#at` after moving to a new line or past a dash; -1 at the end. */
  #column = 0;
  #values = 0;

  constructor(private readonly text: string) {}

  document(): unknown {
    this.#nextLine();
    const value = this.#map(0);
    if (this.#column >= 0) throw NOT_SIMPLE;
    return value;
  }

  #map(depth: number): unknown {
    const column = this.#column;
    const map: Record<string, unknown> = {};
    do {
      const key = this.#key(map);
      if (this.#peek() !== HASH && !this.#atLineEnd()) map[key] = this.#inline(column, depth + 1);
      else {
        this.#endLine();
        if (this.#column >= column && this.#atDash()) map[key] = this.#list(depth + 1);
        else map[key] = this.#column > column ? this.#map(depth + 1) : null;
      }
      this.#count(depth);
    } while (this.#column === column);
    if (this.#column > column) throw NOT_SIMPLE;
    return map;
  }

  #list(depth: number): unknown {
    const column = this.#column;
    const list: unknown[] = [];
    do {
      const dash = this.#at++;
      this.#skipSpaces();
      this.#column += this.#at - dash;
      this.#count(depth);
      KEY.lastIndex = this.#at;
      list.push(KEY.test(this.text) ? this.#map(depth + 1) : this.#inline(column, depth + 1));
    } while (this.#column === column && this.#atDash());
    if (this.#column > column) throw NOT_SIMPLE;
    return list;
  }

  /** A value that starts on the line of its key or dash. */
  #inline(column: number, depth: number): unknown {
    if (this.#peek() === BAR) return this.#literal(column);
    const value = this.#value(PLAIN, depth);
    this.#skipSpaces();
    this.#endLine();
    return value;
  }

  #value(plain: RegExp, depth: number): unknown {
    const first = this.#peek();
    if (first === BRACE || first === BRACKET) return this.#flow(first === BRACE ? {} : [], depth);
    if (first === APOSTROPHE) return this.#take(SINGLE_QUOTED).slice(1, -1).replaceAll("''", "'");
    if (first === QUOTE) return JSON.parse(this.#take(DOUBLE_QUOTED));
    const start = this.#at;
    const rest = this.#take(plain);
    const comment = rest.indexOf(' #');
    let length = comment < 0 ? rest.length : comment;
    while (rest.charCodeAt(length - 1) === SPACE) length--;
    const text = rest.slice(0, length);
    this.#at = start + length;
    const value = resolvePlain(text);
    const doubtful = typeof value === 'number' && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER);
    if (doubtful || text.includes(': ') || text.endsWith(':')) throw NOT_SIMPLE;
    return value;
  }

  #flow(into: Record<string, unknown> | unknown[], depth: number): unknown {
    const closer = this.#peek() + 2;
    this.#at++;
    this.#skipSpaces();
    this.#count(depth);
    while (this.#peek() !== closer) {
      if (Array.isArray(into)) into.push(this.#value(PLAIN_IN_FLOW, depth + 1));
      else into[this.#key(into)] = this.#value(PLAIN_IN_FLOW, depth + 1);
      this.#count(depth);
      this.#skipSpaces();
      if (this.#peek() === COMMA) this.#at++;
      else if (this.#peek() !== closer) throw NOT_SIMPLE;
      this.#skipSpaces();
    }
    this.#at++;
    return into;
  }

  #literal(column: number): string {
    const { text } = this;
    const end = this.#take(LITERAL_HEADER) === '|\n' ? '\n' : '';
    const first = this.#at;
    this.#skipSpaces();
    const indent = text.slice(first, this.#at);
    if (indent.length <= column || this.#atLineEnd() || text[this.#at] === '\t') throw NOT_SIMPLE;
    const lines: string[] = [];
    for (this.#at = first; text.startsWith(indent, this.#at) || this.#peek() === NEWLINE; ) {
      const newline = text.indexOf('\n', this.#at);
      if (newline < 0) throw NOT_SIMPLE;
      lines.push(text.slice(Math.min(newline, this.#at + indent.length), newline));
      this.#at = newline + 1;
    }
    while (lines.at(-1) === '') lines.pop();
    if (lines.at(-1)?.trim() === '') throw NOT_SIMPLE;
    // A line of too few spaces, or a comment, may be followed by more of the block.
    const after = this.#at;
    this.#skipSpaces();
    if (this.#peek() === NEWLINE || this.#peek() === HASH) throw NOT_SIMPLE;
    this.#at = after;
    this.#nextLine();
    return lines.join('\n') + end;
  }

  #key(map: object): string {
    const first = this.#peek();
    const quoted = first === QUOTE || first === APOSTROPHE;
    const key = quoted ? this.#take(KEY).slice(1, -2) : this.#take(KEY).slice(0, -1);
    if ((!quoted && resolvePlain(key) !== key) || key === '__proto__' || Object.hasOwn(map, key)) throw NOT_SIMPLE;
    this.#skipSpaces();
    return key;
  }

  #take(pattern: RegExp): string {
    const start = this.#at;
    pattern.lastIndex = start;
    if (!pattern.test(this.text)) throw NOT_SIMPLE;
    this.#at = pattern.lastIndex;
    return this.text.slice(start, this.#at);
  }

  #endLine(): void {
    const comment = this.#peek() === HASH && this.text.charCodeAt(this.#at - 1) === SPACE;
    if (!comment && !this.#atLineEnd()) throw NOT_SIMPLE;
    this.#nextLine();
  }

  /** Moves past blank lines and comments. */
  #nextLine(): void {
    for (;;) {
      const start = this.#at;
      this.#skipSpaces();
      this.#column = this.#at < this.text.length ? this.#at - start : -1;
      if (this.#peek() !== NEWLINE && this.#peek() !== HASH) return;
      this.#at = this.text.indexOf('\n', this.#at) + 1 || this.text.length;
    }
  }

  #count(depth: number): void {
    if (depth >= MAX_NESTING - 2 || ++this.#values > MAX_TOKENS / 2) throw NOT_SIMPLE;
  }

  #peek(): number {
    return this.text.charCodeAt(this.#at);
  }

  #skipSpaces(): void {
    while (this.#peek() === SPACE) this.#at++;
  }

  #atLineEnd(): boolean {
    return this.#peek() === NEWLINE || this.#at >= this.text.length;
  }

  #atDash(): boolean {
    return this.#peek() === DASH && this.text.charCodeAt(this.#at + 1) === SPACE;
  }
}
