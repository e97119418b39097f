import stringWidth from 'string-width';
import { sumOf } from '../lib/collections.ts';

type Rows = readonly (readonly string[])[];

const GAP = '  ';
/** Where nothing wraps, one long cell overflows its column rather than widening every row. */
const WIDEST_COLUMN = 64;
/** A count stays beside the name that it belongs to. */
const BREAK = / (?!\d)/;

const widthOf = (text: string) => (/^[ -~]*$/.test(text) ? text.length : stringWidth(text));

export function wrapped(text: string, width: number): string[] {
  if (width === Infinity || widthOf(text) <= width) return [text];
  const lines: string[] = [];
  let used = Infinity;
  for (const word of text.split(BREAK)) {
    used += 1 + widthOf(word);
    if (used <= width) lines.push(`${lines.pop()} ${word}`);
    else {
      lines.push(word);
      used = widthOf(word);
    }
  }
  return lines;
}

/** Lines up cells, which may contain colour codes, and wraps them so that a row fits `width`. */
export function tableLines(rows: Rows, width: number): string[] {
  const lines = width === Infinity ? rows : wrappedRows(rows, width);
  const widths = widest(lines, widthOf).map((wanted) => Math.min(wanted, width === Infinity ? WIDEST_COLUMN : width));
  const padded = (text: string, column: number) =>
    column === widths.length - 1 ? text : text + ' '.repeat(Math.max(0, (widths[column] ?? 0) - widthOf(text)));
  return lines.map((cells) => cells.map(padded).join(GAP).trimEnd());
}

function widest(rows: Rows, measure: (cell: string) => number): number[] {
  return (rows[0] ?? []).map((_, column) => rows.reduce((most, row) => Math.max(most, measure(row[column] ?? '')), 0));
}

function wrappedRows(rows: Rows, width: number): Rows {
  const widths = columnWidths(rows, width);
  return rows.flatMap((row) => {
    const cells = row.map((cell, column) => wrapped(cell, widths[column] ?? 0));
    const length = Math.max(...cells.map((lines) => lines.length));
    return Array.from({ length }, (_, line) => cells.map((lines) => lines[line] ?? ''));
  });
}

function columnWidths(rows: Rows, width: number): number[] {
  const natural = widest(rows, widthOf);
  // No word is broken, so that a name can be copied. Above that, the widest columns give way first.
  const least = widest(rows, (cell) => cell.split(BREAK).reduce((most, word) => Math.max(most, widthOf(word)), 0));
  // A row's name stays on one line where it can, which shows where each row begins.
  least[0] = Math.max(least[0] ?? 0, Math.min(natural[0] ?? 0, Math.floor(width * 0.4)));
  const capped = (cap: number) => natural.map((wanted, column) => Math.max(least[column] ?? 0, Math.min(wanted, cap)));
  let cap = width;
  while (cap > 0 && sumOf(capped(cap), (each) => each + GAP.length) - GAP.length > width) cap--;
  return capped(cap);
}
