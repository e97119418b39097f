import { Option } from 'commander';
import yoctoSpinner from 'yocto-spinner';
import { type Block, printable } from '../report/document.ts';
import { toTerminal } from '../report/terminal.ts';
import { number } from '../report/words.ts';

const SPINNER_DELAY_MS = 300;
const SPINNER_UPDATE_MS = 80;

/** `-o`, whose default is the first format. */
export function outputOption<Format extends string>(...formats: [Format, ...Format[]]) {
  return new Option('-o, --output <format>', 'the form of the result').choices(formats).default(formats[0]);
}

export function documentText(blocks: readonly Block[], stream: NodeJS.WriteStream = process.stdout): string {
  const { NO_COLOR, FORCE_COLOR } = process.env;
  const color = !NO_COLOR && (FORCE_COLOR ? FORCE_COLOR !== '0' : stream.isTTY && stream.hasColors());
  return toTerminal(blocks, !!color, stream.columns || Infinity);
}

export function printDocument(blocks: readonly Block[], stream: NodeJS.WriteStream = process.stdout): void {
  stream.write(documentText(blocks, stream));
}

export function printJson(value: unknown): void {
  process.stdout.write(`${inertJson(JSON.stringify(value, null, 2))}\n`);
}

/** An object of lists, with one item a line: a third of the size of indented JSON, and open to grep. */
export function listsJson(lists: Readonly<Record<string, readonly unknown[] | undefined>>): string {
  const fields = Object.entries(lists).flatMap(([name, items]) => {
    if (!items) return [];
    const lines = items.map((item) => `\n    ${inertJson(JSON.stringify(item))}`);
    return `  "${name}": [${lines.join(',')}${lines.length ? '\n  ' : ''}]`;
  });
  return `{\n${fields.join(',\n')}\n}\n`;
}

/** JSON leaves some characters bare that a terminal acts on. Escaped, they parse to the same value. */
function inertJson(json: string): string {
  return json.replace(/[\u007f-\u009f]/g, printable);
}

/** Shows a spinner on a terminal while some work takes long. The work says how far it has come. */
export async function withProgress<T>(
  label: string,
  work: (onProgress: (done: number, total: number) => void) => Promise<T>,
): Promise<T> {
  if (!process.stderr.isTTY) return work(() => {});
  const spinner = yoctoSpinner({ text: label });
  let shownAt = 0;
  // Most work ends before a spinner would do more than flicker.
  const timer = setTimeout(() => spinner.start(), SPINNER_DELAY_MS);
  try {
    return await work((done, total) => {
      // Setting the text draws it, even before the start, and then nothing would wipe it.
      if (!spinner.isSpinning || Date.now() - shownAt < SPINNER_UPDATE_MS) return;
      shownAt = Date.now();
      spinner.text = `${label}: ${number(done)} of ${number(total)}`;
    });
  } finally {
    clearTimeout(timer);
    spinner.stop();
  }
}

/** A remark for the person at the terminal, which is no part of the result. */
export function tell(message: string): void {
  process.stderr.write(`${printable(message)}\n`);
}
