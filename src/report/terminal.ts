import picocolors from 'picocolors';
import { tableLines, wrapped } from './columns.ts';
import { type Block, type Fold, printable, type Span, spansOf, state, type Text, wordsOf } from './document.ts';
import { notShown } from './words.ts';

type Colors = ReturnType<typeof picocolors.createColors>;

const TONES = { good: 'green', warn: 'yellow', bad: 'red', quiet: 'dim' } as const;

/** A text with no styling and no control characters. */
export function plainText(text: Text): string {
  return printable(spansOf(text).map(wordsOf).join(''));
}

/** Each word is painted on its own, so that a line may break between any two. */
function styled(text: Text, colors: Colors): string {
  if (!colors.isColorSupported) return plainText(text);
  const paint = (span: Span) => {
    if (typeof span === 'string') return printable(span);
    const color = colors['strong' in span ? 'bold' : 'state' in span ? TONES[span.tone] : 'cyan'];
    return printable(wordsOf(span)).replace(/\S+/g, (word) => color(word));
  };
  return spansOf(text).map(paint).join('');
}

function foldLines({ summary, patch }: Fold, colors: Colors): string[] {
  const painters: Record<string, (line: string) => string> = { '+': colors.green, '-': colors.red, '@': colors.dim };
  const paint = (line: string) => painters[line.charAt(0)]?.(line) ?? line;
  return [colors.cyan(printable(summary)), ...patch.split('\n').map((line) => `  ${paint(printable(line))}`)];
}

function linesOf(block: Block, colors: Colors, width: number): string[] {
  switch (block.type) {
    case 'title':
    case 'heading':
      return [colors.bold(styled(block.text, colors))];
    case 'paragraph':
      return wrapped(styled(block.text, colors), width);
    case 'note':
      return wrapped(plainText(block.text), width).map((line) => colors.dim(line));
    case 'command':
      return [`  ${colors.cyan(printable(block.text))}`];
    case 'list':
      return block.items.map((item) => `- ${wrapped(styled(item, colors), width - 2).join('\n  ')}`);
    case 'table':
      return tableLines(
        [block.header.map((name) => state('quiet', name.toUpperCase())), ...block.items].map((row) =>
          row.map((cell) => styled(cell, colors)),
        ),
        width,
      );
    case 'folds':
      return block.items.flatMap((item) => foldLines(item, colors));
  }
}

/** With a `width`, text wraps to it. Without one, each row and item is one line, as a script would want. */
export function toTerminal(blocks: readonly Block[], color: boolean, width = Infinity): string {
  const colors = picocolors.createColors(color);
  const drawn = blocks.map((block) => {
    const lines = linesOf(block, colors, width);
    const cut = notShown(block);
    if (cut) lines.push(colors.dim(cut));
    return lines.join('\n') + (block.type === 'heading' ? '\n' : '\n\n');
  });
  return drawn.join('').replace(/\n$/, '');
}
