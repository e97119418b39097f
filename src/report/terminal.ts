import picocolors from 'picocolors';
import stringWidth from 'string-width';
import { type Block, type Fold, printable, type Span, spansOf, type Text } from './document.ts';
import { notShown } from './words.ts';

type Colors = ReturnType<typeof picocolors.createColors>;

/** One long cell overflows its column, rather than pushing every row's later columns off the screen. */
const WIDEST_COLUMN = 64;
const TONES = { good: 'green', warn: 'yellow', bad: 'red', quiet: 'dim' } as const;

function wordsOf(span: Span): string {
  if (typeof span === 'string') return printable(span);
  return printable(
    'code' in span ? span.code : 'strong' in span ? span.strong : 'state' in span ? span.state : span.label,
  );
}

/** A text with no styling and no control characters. */
export function plainText(text: Text): string {
  return spansOf(text).map(wordsOf).join('');
}

function styled(text: Text, colors: Colors): string {
  const paint = (span: Span) => {
    if (typeof span === 'string') return wordsOf(span);
    return colors['strong' in span ? 'bold' : 'state' in span ? TONES[span.tone] : 'cyan'](wordsOf(span));
  };
  return spansOf(text).map(paint).join('');
}

function tableLines(header: readonly string[], rows: readonly (readonly Text[])[], colors: Colors): string[] {
  const cells = [
    header.map((name) => colors.dim(name.toUpperCase())),
    ...rows.map((row) => row.map((cell) => styled(cell, colors))),
  ].map((row) => row.map((text, column) => ({ text, width: column < row.length - 1 ? stringWidth(text) : 0 })));
  const widths = header.map((_, column) =>
    cells.reduce((widest, row) => Math.min(WIDEST_COLUMN, Math.max(widest, row[column]?.width ?? 0)), 0),
  );
  const padded = ({ text, width }: { text: string; width: number }, column: number) =>
    text + ' '.repeat(Math.max(0, (widths[column] ?? 0) - width));
  return cells.map((row) => row.map(padded).join('  ').trimEnd());
}

function foldLines({ summary, patch }: Fold, colors: Colors): string[] {
  const paint = (line: string) =>
    line[0] === '+'
      ? colors.green(line)
      : line[0] === '-'
        ? colors.red(line)
        : line[0] === '@'
          ? colors.dim(line)
          : line;
  return [colors.cyan(printable(summary)), ...patch.split('\n').map((line) => `  ${paint(printable(line))}`)];
}

function linesOf(block: Block, colors: Colors): string[] {
  switch (block.type) {
    case 'title':
    case 'heading':
      return [colors.bold(styled(block.text, colors))];
    case 'paragraph':
      return [styled(block.text, colors)];
    case 'note':
      return [colors.dim(plainText(block.text))];
    case 'command':
      return [`  ${colors.cyan(printable(block.text))}`];
    case 'list':
      return block.items.map((item) => `- ${styled(item, colors)}`);
    case 'table':
      return tableLines(block.header, block.items, colors);
    case 'folds':
      return block.items.flatMap((item) => foldLines(item, colors));
  }
}

export function toTerminal(blocks: readonly Block[], color: boolean): string {
  const colors = picocolors.createColors(color);
  const drawn = blocks.map((block) => {
    const lines = linesOf(block, colors);
    const cut = notShown(block);
    if (cut) lines.push(colors.dim(cut));
    return lines.join('\n') + (block.type === 'heading' ? '\n' : '\n\n');
  });
  return drawn.join('').replace(/\n$/, '');
}
