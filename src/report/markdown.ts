import { sumOf } from '../lib/collections.ts';
import { type Block, type Fold, printable, type Series, type Span, spansOf, type Text, type Tone } from './document.ts';
import { counted, number } from './words.ts';

const MARKS: Record<Tone, string> = { good: '🟢', warn: '🟡', bad: '🔴', quiet: '⚪' };
const LONGEST_SPAN = 1000;
const LONGEST_PATCH = 8000;
/** So that a long table early on does not crowd a later one out altogether. */
const FIRST_ITEMS = 3;
const NOTE_ROOM = 100;

/** Words and numbers with ordinary punctuation around them, which no forge reads as anything else. */
const PLAIN_WORD = /^[("']*(\p{L}+(['’-]\p{L}+)*|\d+([,./]\d+)*%?|[→·…])?[)"']*[,.;:?]?$/u;
const COMMIT_ID = /[0-9a-f]{7}/i;

function clipped(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).replace(/\p{Surrogate}$/u, '')}…` : text;
}

function codeSpan(text: string): string {
  const fence = '`'.repeat(longestBacktickRun(text) + 1);
  return fence.length > 1 ? `${fence} ${text} ${fence}` : `\`${text}\``;
}

function longestBacktickRun(text: string): number {
  return (text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 0);
}

/**
 * A backslash does not stop a forge from acting on `@name`, `#1` or a bare URL, but a code span does. So any word
 * that is not plainly a word is set as code.
 */
function prose(text: string): Span[] {
  return text.split(/( +)/).flatMap((word): Span[] => {
    if (word.trim() === '' || (PLAIN_WORD.test(word) && !COMMIT_ID.test(word))) return [word];
    const [, inner = word, punctuation = ''] = /^(.+?)([,.;:]?)$/.exec(word) ?? [];
    return [{ code: inner }, punctuation];
  });
}

function inline(text: Text): string {
  const clean = (value: string) => clipped(printable(value), LONGEST_SPAN);
  const pieces = spansOf(spansOf(text).map((span) => (typeof span === 'string' ? prose(clean(span)) : span)));
  const drawn = pieces.map((span) => {
    if (typeof span === 'string') return span;
    if ('code' in span) return span.code.trim() ? codeSpan(clean(span.code)) : '';
    if ('strong' in span) return `**${inline(span.strong)}**`;
    if ('state' in span) return `${MARKS[span.tone]}\u00a0${inline(span.state)}`;
    return `[${inline({ code: span.label })}](${span.file.replace(/[^\w/.-]/g, percentEncoded)})`;
  });
  // Two code spans that touch would read as one with a longer fence, and a leading "1." would start a list.
  return drawn
    .reduce((line, piece) => (line.endsWith('`') && piece.startsWith('`') ? `${line} ${piece}` : line + piece), '')
    .trim()
    .replace(/^(\d+)([.)])(?= |$)/, '$1\\$2');
}

function percentEncoded(character: string): string {
  return Buffer.from(character).toString('hex').replace(/../g, '%$&');
}

function row(cells: readonly Text[]): string {
  // Parsers disagree about a pipe after two backslashes; a word joiner keeps the user's backslash away from ours.
  return `| ${cells.map((cell) => inline(cell).replaceAll('\\|', '\\\u2060|').replaceAll('|', '\\|')).join(' | ')} |`;
}

function fenced(language: string, lines: readonly string[]): string {
  const body = lines.map(printable).join('\n');
  const fence = '`'.repeat(Math.max(3, longestBacktickRun(body) + 1));
  return `${fence}${language}\n${body}\n${fence}`;
}

function fold({ summary, patch }: Fold): string {
  const lines = clipped(patch, LONGEST_PATCH).split('\n');
  if (patch.length > LONGEST_PATCH) lines.push(`@@ cut here, of ${counted(patch.split('\n').length, 'line')} @@`);
  const label = clipped(printable(summary), LONGEST_SPAN).replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);
  return `<details><summary><code>${label}</code></summary>\n\n${fenced('diff', lines)}\n\n</details>\n`;
}

/** A block as far as it has been drawn: a head that is always there, and as many items as have fitted. */
interface Part {
  readonly head: string;
  readonly lines: string[];
  readonly series?: { readonly noun: string; readonly total: number; readonly first: number };
  readonly draw?: (index: number) => string | undefined;
}

function partOf(block: Block): Part {
  const fixed = (head: string): Part => ({ head, lines: [] });
  const cuttable = <T>(head: string, of: Series<T>, draw: (item: T) => string): Part => ({
    head,
    lines: [],
    series: { noun: of.noun, total: of.total ?? of.items.length, first: block.type === 'folds' ? 0 : FIRST_ITEMS },
    draw: (index) => (index < of.items.length ? draw(of.items[index] as T) : undefined),
  });
  switch (block.type) {
    case 'title':
      return fixed(`## ${inline(block.text)}`);
    case 'heading':
      return fixed(`### ${inline(block.text)}`);
    case 'paragraph':
      return fixed(inline(block.text));
    case 'note':
      return fixed(`> ${inline(block.text)}`);
    case 'command':
      return fixed(fenced('sh', [block.text]));
    case 'list':
      return cuttable('', block, (item) => `- ${inline(item)}`);
    case 'table':
      return cuttable(`${row(block.header)}\n${'|---'.repeat(block.header.length)}|`, block, row);
    case 'folds':
      return cuttable('', block, fold);
  }
}

function finished({ head, lines, series }: Part): string {
  if (!series) return head;
  const left = series.total - lines.length;
  const body = lines.length ? [head, ...lines].join('\n').trim() : '';
  const cut = left ? `_Cut to fit: ${number(left)} of ${counted(series.total, series.noun)} not shown._` : '';
  return [body, cut].filter(Boolean).join('\n\n');
}

/** Markdown of at most `limit` bytes. Earlier blocks get the room first, and each says what it lost. */
export function toMarkdown(blocks: readonly Block[], limit = Infinity): string {
  const parts = blocks.map(partOf);
  const cost = (part: Part) => Buffer.byteLength(part.head) + 2 + (part.series ? NOTE_ROOM : 0);
  const ending: Part = { head: '_The rest was cut to fit._', lines: [] };
  let room = limit - sumOf(parts, cost);
  if (room < 0) {
    room -= cost(ending);
    while (room < 0 && parts.length) room += cost(parts.pop() as Part);
    if (room >= 0) parts.push(ending);
  }
  const fill = ({ lines, draw }: Part, most: number) => {
    while (lines.length < most) {
      const line = draw?.(lines.length);
      if (line === undefined || Buffer.byteLength(line) >= room) return;
      room -= Buffer.byteLength(line) + 1;
      lines.push(line);
    }
  };
  for (const part of parts) fill(part, part.series?.first ?? 0);
  for (const part of parts) fill(part, Infinity);
  return parts.map((part) => `${finished(part)}\n`).join('\n');
}
