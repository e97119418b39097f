import os from 'node:os';
import type { EncryptedFile, SopsFormat } from '../../api/encrypted.ts';
import { YamlError } from '../../api/yaml/limits.ts';
import { obtain } from '../../lib/collections.ts';
import { Redactor } from '../../lib/redact.ts';
import { runTool, ToolFailure, withScratch, writeInto } from '../build/tool.ts';
import { RecentCache } from '../cache.ts';
import type { ReaderOptions } from '../options.ts';
import type { SopsText } from './formats.ts';
import { trustedMetadata } from './metadata.ts';

/** `transient` when the fault lies with the key or the program, and not in the file. */
export type Decrypted = { readonly bytes: Buffer } | { readonly failure: string; readonly transient: boolean };

const NO_KEY = 128;
const TAMPERED = 'It was edited or merged without sops. Restore it, and change it with sops edit.';
/** By sops' exit status. Its own words are not passed on here, since they quote values. */
const FILE_FAULTS: Record<number, string> = {
  4: 'it cannot be written in the format that its name asks for.',
  24: `its MAC cannot be read. ${TAMPERED}`,
  25: `a value is not the ciphertext that belongs in its place. ${TAMPERED}`,
  51: `its MAC is wrong. ${TAMPERED}`,
  52: `it has no MAC. ${TAMPERED}`,
};
const UNREADABLE = 'sops cannot read it. Run sops decrypt on it to see why.';

/** Runs sops, and keeps in memory what it gave for the files that recent reads used. */
export class Decryptor {
  readonly #decrypted = new RecentCache<Map<SopsFormat, Promise<Decrypted>>>();
  /** A key service that does not answer is waited for once in a read, and not once for each file. */
  #broken?: Decrypted;

  constructor(readonly mode: ReaderOptions['sops']) {}

  async decrypt(text: SopsText, output: SopsFormat): Promise<Decrypted> {
    const outputs = this.#decrypted.keep(text.version, '', new Map());
    const result = await obtain(outputs, output, () => this.#run(text, output));
    if ('failure' in result && result.transient) outputs.delete(output);
    return result;
  }

  /** A build that came from a cache asked for nothing, and will want its files when it next runs. */
  keepUsed(files: readonly EncryptedFile[]): void {
    for (const { version } of files) this.#decrypted.get(version, '');
  }

  finishRead(): void {
    this.#decrypted.finishRead();
    this.#broken = undefined;
  }

  async #run(text: SopsText, output: SopsFormat): Promise<Decrypted> {
    try {
      return this.#broken ?? (await withScratch((scratch) => runSops(text, output, scratch)));
    } catch (error) {
      if (error instanceof YamlError) return { failure: UNREADABLE, transient: false };
      if (!(error instanceof ToolFailure)) throw error;
      this.#broken = { failure: error.message, transient: true };
      return this.#broken;
    }
  }
}

async function runSops(text: SopsText, output: SopsFormat, scratch: string): Promise<Decrypted> {
  const { metadata, refusals } = trustedMetadata(text.metadata);
  await writeInto(scratch, [['encrypted', text.withMetadata(metadata)]]);
  // Without --config, sops would look for a .sops.yaml in the folders above.
  const args = ['--config', os.devNull, '--decrypt', '--input-type', text.format, '--output-type', output, 'encrypted'];
  // A cloud's credentials, or the command that prints a key, may need any variable.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('BERTH_')));
  const { status, stdout, stderr } = await runTool('sops', args, scratch, undefined, { env, encoding: 'latin1' });
  if (status === 0) return { bytes: Buffer.from(stdout, 'latin1') };
  if (status === NO_KEY) return { failure: [noKey(stderr), ...refusals].join(' '), transient: true };
  const fault = FILE_FAULTS[status];
  // sops takes a file that has no key left for unreadable.
  if (!fault && refusals.length > 0) return { failure: ['no key opens it.', ...refusals].join(' '), transient: true };
  return { failure: fault ?? UNREADABLE, transient: false };
}

/** What sops says of each key, without what differs from one try to the next, which would rewrite the status. */
function noKey(stderr: string): string {
  const redactor = new Redactor();
  for (const [name, value] of Object.entries(process.env)) {
    if (/(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS)$/.test(name)) redactor.learn(value);
  }
  const [, keys = ''] = /^Group 0: \w+$(.*?)^Recovery failed/ms.exec(stderr) ?? [];
  const said = redactor
    .text(keys.replace(/\s*^ +(- )?\| ?/gm, ' '))
    .replace(/AGE-(SECRET-KEY|PLUGIN)-\S+/gi, '…')
    .replace(/: FAILED|Did not find keys in locations? .*|[0-9a-f]{8}-[0-9a-f-]{27}(?=[,\s])|:\d+(?=->)/g, '')
    .replace(/[\s\p{C}]+/gu, ' ')
    .trim();
  const advice = 'no key opens it. Give sops one, as with SOPS_AGE_KEY_FILE.';
  return said ? `${advice} sops says: ${said.length > 500 ? `${said.slice(0, 500)}…` : said}` : advice;
}
