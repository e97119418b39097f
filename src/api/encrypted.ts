import { textAt } from './fault.ts';
import { digest, isRecord, type KubeObject } from './object.ts';
import { isSecret } from './roles.ts';
import type { Path } from './yaml/syntax.ts';

export type SopsFormat = 'yaml' | 'json' | 'dotenv' | 'ini' | 'binary';

export interface EncryptedValue {
  readonly ciphertext: string;
  /** The map keys above it. sops binds a value to them, and it decrypts nowhere else. */
  readonly keys: readonly string[];
  /** Whether `${cluster.…}` would change its plain text. Known only with the key. */
  readonly hasPlaceholder?: boolean;
  /** The same for the variables of `postBuild`. */
  readonly hasVariable?: boolean;
}

/** A file that sops encrypted, or those documents of one that it encrypted together. */
export interface EncryptedFile {
  readonly file: string;
  /** A digest of the ciphertext. */
  readonly version: string;
  /** An `entry` is a whole file under one key of a Secret. `variables` reach other objects through `postBuild`. */
  readonly use: 'manifest' | 'values' | 'env' | 'entry' | 'variables';
  readonly format: SopsFormat;
  /** An entry's key. */
  readonly key?: string;
  /** By surrogate. */
  readonly values: Readonly<Record<string, EncryptedValue>>;
  /** What sops keeps beside the values. A dotenv file's is flat. */
  readonly metadata: Readonly<Record<string, unknown>>;
  /** An encrypted field that Berth cannot place an object without, such as `metadata.name`. */
  readonly hides?: string;
  /** The namespaces that its manifests name, before any build. The MAC covers them. */
  readonly namespaces?: readonly { readonly name: string; readonly line?: number }[];
  /** Its decrypted values, for the redactor. Absent when the objects still hold surrogates. */
  readonly plain?: readonly string[];
  /** Why sops did not decrypt it, if it was asked to. */
  readonly failure?: string;
}

/** Flux's own switch, for an object whose controller does the decrypting. */
export const keepsCiphertext = (value: unknown): boolean =>
  /^disabled$/i.test(textAt(value, 'metadata', 'annotations', 'kustomize.toolkit.fluxcd.io/decrypt'));

export const isCiphertext = (value: unknown): value is string =>
  typeof value === 'string' && value.startsWith('ENC[AES256_GCM,data:');

export const hasCiphertext = (content: string | Buffer): boolean => content.includes('ENC[AES256_GCM,');

export const SURROGATE = /encrypted[0-9a-f]{23}/g;

/**
 * What stands for an encrypted value while a build runs, and wherever it is not decrypted. It is valid as a word of
 * YAML and as base64, changes with the ciphertext, and says nothing about the plain text.
 */
export const surrogateFor = (ciphertext: string): string => `encrypted${digest(ciphertext, 23)}`;

export const surrogatesIn = (value: unknown): string[] => (typeof value === 'string' && value.match(SURROGATE)) || [];

/** Every value that is neither a map nor a list. */
export function* leavesOf(value: unknown, path: Path = []): Generator<[leaf: unknown, path: Path]> {
  if (Array.isArray(value)) for (const [index, item] of value.entries()) yield* leavesOf(item, [...path, index]);
  else if (isRecord(value)) for (const [key, item] of Object.entries(value)) yield* leavesOf(item, [...path, key]);
  else if (value !== undefined) yield [value, path];
}

/** A copy with each leaf replaced. One that becomes undefined is left out. */
export function mapLeaves<T>(value: T, replace: (leaf: unknown, path: Path) => unknown, path: Path = []): T {
  if (Array.isArray(value)) {
    return value.map((item, at) => mapLeaves(item, replace, [...path, at])).filter((item) => item !== undefined) as T;
  }
  if (!isRecord(value)) return replace(value, path) as T;
  const entries = Object.entries(value).map(([key, item]) => [key, mapLeaves(item, replace, [...path, key])]);
  return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
}

export const keysOf = (path: Path): string[] => path.filter((step) => typeof step === 'string');

const ENCODED_SURROGATE = /^ZW5jcnlwdGVk[A-Za-z0-9+/]{31}=$/;

/** What an entry of a Secret's `data` holds, or a surrogate that was copied from one. Undefined for any other leaf. */
export function entryAt(object: KubeObject, leaf: unknown, path: Path): Buffer | undefined {
  if (typeof leaf !== 'string') return undefined;
  const isEntry = path.length === 2 && path[0] === 'data' && isSecret(object);
  return isEntry || ENCODED_SURROGATE.test(leaf) ? Buffer.from(leaf, 'base64') : undefined;
}

/** The format that sops and Flux take a file of this name to have. */
export function formatOfName(name: string): SopsFormat {
  if (/\.ya?ml$/.test(name)) return 'yaml';
  if (/\.(dockerconfig)?json$/.test(name)) return 'json';
  return name.endsWith('.env') ? 'dotenv' : name.endsWith('.ini') ? 'ini' : 'binary';
}

/** Without its key, such a file leaves open which objects there are. */
export const leavesObjectsOpen = ({ plain, hides, use }: EncryptedFile): boolean =>
  !plain && (hides !== undefined || use === 'values' || use === 'variables');

export const ENCRYPT_LESS = "Encrypt only its secret values, as --encrypted-regex '^(data|stringData)$' does.";

/** The files that an object's values are still encrypted in. */
export const undecrypted = (files: readonly EncryptedFile[] = []): EncryptedFile[] =>
  files.filter(({ plain }) => !plain);
