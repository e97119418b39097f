import {
  ENCRYPT_LESS,
  type EncryptedFile,
  formatOfName,
  isCiphertext,
  keepsCiphertext,
  leavesOf,
  mapLeaves,
  type SopsFormat,
  surrogateFor,
} from '../../api/encrypted.ts';
import { textAt } from '../../api/fault.ts';
import { karmadaKindOf } from '../../api/kinds.ts';
import { errorIn, type Problem } from '../../api/problem.ts';
import { headingOf } from '../check/object.ts';
import type { Decryptor } from './decryptor.ts';
import { hiddenField, isManifestLike, isPayload, isPlacedBy, isText, namespacesIn, valuesOf } from './documents.ts';
import { plainDocuments, type SopsText, sopsTextsIn, withoutMetadata } from './formats.ts';

/** Gives a document as a tool or the checks should see it. Undefined leaves it out. */
type DocumentOpener = (document: unknown) => unknown;

const SHOWN_IN_PLANS = 'cannot be encrypted, since plans and the status show it. Keep secret values in a Secret.';
const asBinary = (format: SopsFormat) =>
  `was encrypted as one binary value, so its keys cannot be read. Encrypt it with --input-type ${format}.`;

/**
 * The encrypted input of one file or build. A Secret's values go through a build as surrogates and are filled in
 * afterwards, so a generated name is the same with and without the key, and is no hash of the plain text.
 */
export class EncryptedInputs {
  readonly files: EncryptedFile[] = [];
  /** Those whose plain text the tool or the checks were given. */
  readonly handedOver = new Set<EncryptedFile>();
  /** By surrogate. */
  readonly plain = new Map<string, unknown>();
  readonly problems: Problem[] = [];
  transient = false;
  /** Whether a document was left out for want of the key. */
  isIncomplete = false;

  constructor(private readonly decryptor: Decryptor) {}

  /** Undefined when nothing in the file is encrypted. */
  async openYaml(file: string, text: string, { manifestsOnly = false } = {}): Promise<DocumentOpener | undefined> {
    const opened = new Map<unknown, EncryptedFile>();
    for (const part of sopsTextsIn(text)) {
      const isManifest = part.documents.some(isManifestLike);
      if (part.documents.every(keepsCiphertext) || (manifestsOnly && !isManifest)) continue;
      if (part.format === 'binary') this.problems.push(errorIn(file, asBinary('yaml')));
      if (part.format !== 'yaml' && part.format !== 'json') continue;
      opened.set(
        part.metadata.mac,
        (await this.#open(file, part, isManifest ? 'manifest' : 'values', { text })).source,
      );
    }
    if (opened.size === 0) return undefined;
    return (document) => {
      // The items of a List have no metadata of their own.
      const [first] = [...leavesOf(document)].map(([leaf]) => leaf).filter(isCiphertext);
      const source =
        opened.get(textAt(document, 'sops', 'mac')) ??
        [...opened.values()].find(({ values }) => first && surrogateFor(first) in values);
      return source && !keepsCiphertext(document) ? this.#openDocument(withoutMetadata(document), source) : document;
    };
  }

  /** A generator's `envs` file, with surrogates. Undefined when it is not encrypted. */
  async openEnv(file: string, text: string): Promise<string | undefined> {
    const [part] = sopsTextsIn(text);
    if (part?.format === 'binary') this.problems.push(errorIn(file, asBinary('dotenv')));
    if (part?.format !== 'dotenv') return undefined;
    await this.#open(file, part, 'env');
    return Object.entries(part.documents[0] as Record<string, string>)
      .map(([name, value]) => `${name}=${isCiphertext(value) ? surrogateFor(value) : value}\n`)
      .join('');
  }

  /** A whole file under one key of a Secret. As in Flux, the key's ending says which format is wanted. */
  async openEntry(file: string, text: string, key: string) {
    const [part] = sopsTextsIn(text);
    if (!part || part.isWhole) return part && this.#open(file, part, 'entry', { key });
    const message = `The Secret's key ${key} holds documents that were not encrypted together. Encrypt the file as a whole.`;
    return void this.problems.push(errorIn(file, message));
  }

  async #open(
    file: string,
    part: SopsText,
    use: EncryptedFile['use'],
    { key, text = '' }: { key?: string; text?: string } = {},
  ) {
    const { version, format, metadata, documents } = part;
    const named = formatOfName(key ?? '');
    const output = named === 'binary' || (format === 'binary' && !key?.endsWith('.json')) ? format : named;
    const { mode } = this.decryptor;
    const result = mode && (await this.decryptor.decrypt(part, output));
    const failed = result && 'failure' in result ? result : undefined;
    const decrypted = result && 'bytes' in result ? result.bytes : undefined;
    // Whoever has no key still learns something from a plan. A file that is broken is broken for all.
    if (failed && !(failed.transient && mode === 'try'))
      this.problems.push(errorIn(file, `cannot be decrypted: ${failed.failure}`));
    this.transient ||= failed?.transient === true;

    const bytes = mode === 'verify' ? undefined : decrypted;
    const values = use === 'entry' ? [] : [...valuesOf(documents, decrypted && plainDocuments(format, `${decrypted}`))];
    if (bytes) for (const { surrogate, decrypted } of values) this.plain.set(surrogate, decrypted);
    const secret = values.filter(({ path }) => use !== 'manifest' || !isPlacedBy(path));
    const hides = use === 'manifest' ? documents.map(hiddenField).find(Boolean) : undefined;
    const namespaces = namespacesIn(documents, () => (decrypted ? plainDocuments(output, `${decrypted}`) : []), text);
    const source: EncryptedFile = {
      ...{ file, version, use, format, metadata },
      values: Object.fromEntries(values.map(({ surrogate, value }) => [surrogate, value])),
      ...(key && { key }),
      ...(hides && { hides }),
      ...(namespaces.length > 0 && { namespaces }),
      ...(bytes && { plain: secret.map(({ decrypted }) => String(decrypted)) }),
      ...(failed && { failure: failed.failure }),
    };
    this.files.push(source);
    return { source, bytes };
  }

  #openDocument(document: unknown, source: EncryptedFile): unknown {
    const { file, plain, use } = source;
    const opened = mapLeaves(document, (leaf, path) => {
      if (!isCiphertext(leaf)) return leaf;
      const surrogate = surrogateFor(leaf);
      // A value that is not text is refused by its type, which needs no key.
      if (use === 'manifest' && isPayload(document, path)) return isText(leaf) ? surrogate : anyOfType(leaf);
      if (plain) this.handedOver.add(source);
      if (plain) return this.plain.get(surrogate);
      // A chart's default is a better guess at a number or a switch than any surrogate.
      return use === 'values' && !isText(leaf) ? undefined : surrogate;
    });
    if (karmadaKindOf({ apiVersion: textAt(opened, 'apiVersion'), kind: textAt(opened, 'kind') })) {
      if (![...leavesOf(document)].some(([leaf]) => isCiphertext(leaf))) return opened;
      return void this.problems.push(errorIn(file, headingOf(document) + SHOWN_IN_PLANS));
    }
    const hidden = !plain && source.hides && hiddenField(document);
    if (!hidden) return opened;
    this.isIncomplete = true;
    if (this.decryptor.mode === 'verify' || this.decryptor.mode === 'decrypt') return undefined;
    const message = `${headingOf(document)}${hidden} is encrypted, so without the key this object is left out. ${ENCRYPT_LESS}`;
    return void this.problems.push({ severity: 'warning', file, message });
  }
}

const anyOfType = (ciphertext: string) => (ciphertext.endsWith('type:bool]') ? false : 0);
