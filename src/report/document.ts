/**
 * What a report says, apart from how it is drawn. No string here is markup: the Markdown and terminal renderers
 * treat every one as text, so a name or a message from a repository cannot format, link or notify.
 */

export type Tone = 'good' | 'warn' | 'bad' | 'quiet';

export type Span =
  | string
  | { readonly code: string }
  | { readonly strong: string }
  /** A state: coloured on a terminal, and led by a coloured mark in Markdown. */
  | { readonly state: string; readonly tone: Tone }
  /** A file beside the document. */
  | { readonly file: string; readonly label: string };

/** The end of a long list. It is drawn as `omitted`, such as " and 3 more", which on the fleet page opens to `rest`. */
export interface Omission {
  readonly omitted: string;
  readonly rest: Text;
}

export type Text = Span | Omission | readonly Text[];

export interface Series<Item> {
  readonly items: readonly Item[];
  /** What one item is, for saying how many were left out. */
  readonly noun: string;
  /** How many there are, when `items` has only the first ones. */
  readonly total?: number;
}

export interface Fold {
  readonly summary: string;
  /** Unified diff hunks. */
  readonly patch: string;
}

export type Block =
  | { readonly type: 'title' | 'heading' | 'paragraph' | 'note'; readonly text: Text }
  | { readonly type: 'command'; readonly text: string }
  | ({ readonly type: 'list' } & Series<Text>)
  | ({ readonly type: 'table'; readonly header: readonly string[] } & Series<readonly Text[]>)
  | ({ readonly type: 'folds' } & Series<Fold>);

export const code = (text: string): Span => ({ code: text });
export const strong = (text: string): Span => ({ strong: text });
export const state = (tone: Tone, text: string): Span => ({ state: text, tone });

export const title = (...text: Text[]): Block => ({ type: 'title', text });
export const paragraph = (...text: Text[]): Block => ({ type: 'paragraph', text });
export const note = (...text: Text[]): Block => ({ type: 'note', text });
export const command = (text: string): Block => ({ type: 'command', text });

export function list<T>(noun: string, values: readonly T[], item: (value: T) => Text, most = Infinity): Block[] {
  return values.length ? [{ type: 'list', noun, total: values.length, items: values.slice(0, most).map(item) }] : [];
}

export type Columns<T> = Readonly<Record<string, (value: T) => Text>>;

/** A table of the first `most` values. A column with nothing in it is left out, and so is a table with no rows. */
export function table<T>(noun: string, values: readonly T[], columns: Columns<T>, most = Infinity): Block[] {
  const shown = values.slice(0, most);
  const filled = Object.entries(columns)
    .map(([name, cell]) => ({ name, cells: shown.map((value) => cell(value)) }))
    .filter(({ cells }) => cells.some((cell) => spansOf(cell).length));
  if (!filled.length) return [];
  const items = shown.map((_, row) => filled.map(({ cells }) => cells[row] ?? ''));
  return [{ type: 'table', noun, total: values.length, header: filled.map(({ name }) => name), items }];
}

/** Blocks under a heading, or nothing when there are none. */
export function section(heading: string, ...content: (Block | readonly Block[])[]): Block[] {
  const blocks = content.flat();
  return blocks.length ? [{ type: 'heading', text: heading }, ...blocks] : [];
}

export function joined(parts: readonly Text[], separator = ', '): Text {
  return parts.flatMap((part, index) => (index ? [separator, part] : [part]));
}

/** The spans of a text in order, with neighbouring strings made one and empty ones dropped. */
export function spansOf(text: Text, spans: Span[] = []): Span[] {
  const last = spans.at(-1);
  if (Array.isArray(text)) for (const part of text) spansOf(part, spans);
  else if (typeof text === 'object' && 'omitted' in text) spansOf(text.omitted, spans);
  else if (typeof text === 'string' && typeof last === 'string') spans[spans.length - 1] = last + text;
  else if (text !== '') spans.push(text as Span);
  return spans;
}

export function wordsOf(span: Span): string {
  if (typeof span === 'string') return span;
  return 'code' in span ? span.code : 'strong' in span ? span.strong : 'state' in span ? span.state : span.label;
}

/** Spells out whatever could move a cursor, recolour a terminal or reorder the text around it. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, (character) =>
    '\t\n\r'.includes(character) ? ' ' : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
