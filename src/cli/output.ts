import { Option } from 'commander';
import { type Block, printable } from '../report/document.ts';
import { toTerminal } from '../report/terminal.ts';

/** `-o`, whose default is the first format. */
export function outputOption(...formats: [string, ...string[]]): Option {
  return new Option('-o, --output <format>', 'the form of the result').choices(formats).default(formats[0]);
}

export function printDocument(blocks: readonly Block[], stream: NodeJS.WriteStream = process.stdout): void {
  const { NO_COLOR, FORCE_COLOR } = process.env;
  const color = !NO_COLOR && (FORCE_COLOR ? FORCE_COLOR !== '0' : stream.isTTY && stream.hasColors());
  stream.write(toTerminal(blocks, color));
}

/** JSON leaves some characters bare that a terminal acts on. Escaped, they parse to the same value. */
export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, 2).replace(/[\u007f-\u009f]/g, printable)}\n`);
}

/** A remark for the person at the terminal, which is no part of the result. */
export function tell(message: string): void {
  process.stderr.write(`${printable(message)}\n`);
}
