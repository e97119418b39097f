import { type EncryptedFile, entryAt, hasCiphertext, keysOf, leavesOf, mapLeaves, surrogatesIn } from './encrypted.ts';
import { type Fault, formatFault } from './fault.ts';
import type { KubeObject } from './object.ts';
import { isSecret } from './roles.ts';
import type { Path } from './yaml/syntax.ts';

/**
 * An object as Flux's kustomize-controller decrypts it. Flux checks no MAC, so metadata may be added. It does fail on
 * a value under other keys than it was encrypted under, and on plain text where the `sops` field promises ciphertext.
 */
export interface FluxForm {
  readonly manifest: KubeObject;
  /** Encrypted dotenv files. Flux decrypts one only as the input of a `secretGenerator`. */
  readonly envFiles: readonly string[];
}

interface PlacedValue {
  readonly path: Path;
  readonly source: EncryptedFile;
  readonly ciphertext: string;
}

export const UNDER_GIT = 'Under --deliver git it has to stay encrypted, and Flux could not decrypt it.';
/** Berth and Flux both add plain text under these. */
const NEVER_ENCRYPTED = ['metadata', 'labels', 'annotations', 'name', 'namespace'];
const RULE = /^(un)?encrypted_(suffix|regex|comment_regex)$/;

/** `manifest` has surrogates for the values of `files`. Gives a sentence when there is no such form. */
export function fluxFormOf(manifest: KubeObject, files: readonly EncryptedFile[] = []): FluxForm | string {
  if (files.length === 0) return { manifest, envFiles: [] };
  const refusal = (fault: Fault) => `${formatFault(fault)} ${UNDER_GIT}`;
  const fields: PlacedValue[] = [];
  const variables: PlacedValue[] = [];
  const plainKeys = new Set(NEVER_ENCRYPTED);
  let entry: Path | undefined;
  for (const [leaf, path] of leavesOf(manifest)) {
    const inside = entryAt(manifest, leaf, path)?.toString();
    const placed = placedValue(manifest, leaf, path, files);
    if (typeof placed === 'string') return refusal({ path, text: placed });
    if (placed) (placed.source.use === 'env' ? variables : fields).push(placed);
    else if (leaf !== '' && leaf !== null) for (const key of keysOf(path)) plainKeys.add(key);
    if (inside && hasCiphertext(inside) && files.some(({ use }) => use === 'entry')) entry = path;
  }
  const [first] = fields;
  const other = fields.find(({ source }) => source.version !== first?.source.version);
  if (first && other) {
    const text = `is from ${other.source.file}, and other values are from ${first.source.file}, each with its own data key.`;
    return `${refusal({ path: other.path, text })} Keep them in one file.`;
  }
  const generated = entry ?? variables[0]?.path;
  if (first && generated) {
    return refusal({ path: generated, text: `is from a generator, beside values from ${first.source.file}.` });
  }
  const ruleKeyOf = ({ path }: PlacedValue) => keysOf(path).find((key) => !plainKeys.has(key));
  const mixed = fields.find((field) => ruleKeyOf(field) === undefined);
  if (mixed) return refusal({ path: mixed.path, text: 'has no key that sets it apart from plain values.' });

  const written = new Map(fields.map(({ path, ciphertext }) => [JSON.stringify(path), ciphertext]));
  const moved = new Set(variables.map(({ path }) => JSON.stringify(path)));
  const body = mapLeaves(manifest, (leaf, path) =>
    moved.has(JSON.stringify(path)) ? undefined : (written.get(JSON.stringify(path)) ?? leaf),
  );
  const sops = first && withRule(first.source.metadata, fields.map(ruleKeyOf) as string[]);
  return { manifest: sops ? { ...body, sops } : body, envFiles: files.flatMap((file) => envFile(file, variables)) };
}

/** Undefined for plain text, and the end of a sentence for a value that would not decrypt where it is. */
function placedValue(manifest: KubeObject, leaf: unknown, path: Path, files: readonly EncryptedFile[]) {
  const inside = entryAt(manifest, leaf, path)?.toString();
  const [surrogate] = [...surrogatesIn(leaf), ...surrogatesIn(inside)];
  if (!surrogate) return undefined;
  const source = files.find(({ values }) => surrogate in values);
  const value = source?.values[surrogate];
  if (!source || !value) return 'is encrypted, and an override edits it.';
  const [whole, keys] = source.use === 'env' ? [inside, ['data', ...value.keys]] : [leaf, value.keys];
  if (source.use === 'env' && !isSecret(manifest)) return `is from ${source.file}, and is not in a Secret's data.`;
  if (whole !== surrogate) return `has a value from ${source.file} as a part of its text.`;
  if (keysOf(path).join(':') !== keys.join(':')) return `was encrypted as ${value.keys.join('.')} in ${source.file}.`;
  return { path, source, ciphertext: value.ciphertext };
}

/** The file's own rule may cover a label or a value that was added since. This one names just what is encrypted. */
function withRule(metadata: EncryptedFile['metadata'], keys: readonly string[]) {
  const names = [...new Set(keys)].sort().map((key) => key.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  const kept = Object.entries(metadata).filter(([name]) => !RULE.test(name));
  return { ...Object.fromEntries(kept), encrypted_regex: `^(${names.join('|')})$` };
}

/** The values that the object still takes from a dotenv file. All of them are encrypted, as the rule here says. */
function envFile(file: EncryptedFile, variables: readonly PlacedValue[]): string[] {
  const own = variables.filter(({ source }) => source === file);
  if (own.length === 0) return [];
  const metadata = withRule(
    file.metadata,
    own.map(({ path }) => String(path[1])),
  );
  const lines = [
    ...own.map(({ path, ciphertext }) => `${path[1]}=${ciphertext}\n`),
    ...Object.entries(metadata).map(([name, value]) => `sops_${name}=${value}\n`),
  ];
  return [lines.join('')];
}
