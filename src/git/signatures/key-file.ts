import fs from 'node:fs/promises';
import { messageOf } from '../../api/problem.ts';
import { decode } from '../../source/text.ts';

/** A file of keys. It is read on each use, so that keys rotate with no restart, and parsed when it has changed. */
export class KeyFile<Keys> {
  #parsed?: { readonly text: string; readonly keys: Keys };

  constructor(
    private readonly flag: string,
    private readonly file: string,
    private readonly parse: (text: string) => Promise<Keys>,
  ) {}

  /** Never falls back on an earlier version, whose keys the unreadable one may be meant to withdraw. */
  async read(): Promise<Keys> {
    try {
      const text = tidy(decode(await fs.readFile(this.file)));
      if (text.trim() === '') throw new Error('The file is empty.');
      const parsed = this.#parsed?.text === text ? this.#parsed : { text, keys: await this.parse(text) };
      this.#parsed = parsed;
      return parsed.keys;
    } catch (error) {
      throw new Error(`Cannot use ${this.flag} ${this.file}: ${messageOf(error)}`);
    }
  }
}

/** Undoes what editors, YAML and `cat` do to keys. Trimming also drops the byte order marks of joined files. */
function tidy(text: string): string {
  const lines = text.split(/\r\n?|\n/).map((line) => line.trim());
  return `${lines.join('\n').trimEnd()}\n`;
}
