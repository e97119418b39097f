import { type EncryptedValue, isCiphertext, keysOf, leavesOf, mapLeaves, surrogateFor } from '../../api/encrypted.ts';
import { formatFault, textAt } from '../../api/fault.ts';
import { isRecord, valueAt } from '../../api/object.ts';
import type { Path } from '../../api/yaml/syntax.ts';
import { sortedSet } from '../../lib/collections.ts';
import { classify } from '../check/object.ts';

/** What an object is selected, placed and recorded by. */
const PLACED_BY = /^(apiVersion$|kind$|metadata:(name$|namespace$|labels:|annotations:berth\.dev\/))/;
const PAYLOAD = new Set<unknown>(['data', 'stringData', 'binaryData', 'type']);

export const isManifestLike = (document: unknown): boolean =>
  isRecord(document) && 'kind' in document && ('metadata' in document || 'items' in document);

export const isText = (ciphertext: string): boolean => /type:(str|time)\]$/.test(ciphertext);

export const isPlacedBy = (path: Path): boolean => PLACED_BY.test(path.join(':'));

/** kustomize passes these on unread, except that it hashes them into a generated object's name. */
export const isPayload = (document: unknown, path: Path): boolean =>
  PAYLOAD.has(path[0]) && ['Secret', 'ConfigMap'].includes(valueAt(document, ['kind']) as string);

/** Each encrypted value by its surrogate, with its plain text if `plain` has the decrypted documents. */
export function* valuesOf(documents: readonly unknown[], plain?: readonly unknown[]) {
  for (const [leaf, path] of leavesOf(documents)) {
    if (!isCiphertext(leaf)) continue;
    const decrypted = valueAt(plain, path);
    const text = typeof decrypted === 'string' ? decrypted : '';
    const [hasPlaceholder, hasVariable] = [/\$\{cluster\.|\$\$\{/.test(text), /\$[{$]/.test(text)];
    const value: EncryptedValue = { ciphertext: leaf, keys: keysOf(path), hasPlaceholder, hasVariable };
    yield { surrogate: surrogateFor(leaf), value, decrypted, path: path.slice(1) };
  }
}

/** The first encrypted field that a plan would have to read. */
export function hiddenField(document: unknown): string | undefined {
  if (!isManifestLike(document)) return undefined;
  const items = valueAt(document, ['items']);
  const inItems = Array.isArray(items) ? items.map(hiddenField).find(Boolean) : undefined;
  const isHidden = (path: Path) => isCiphertext(valueAt(document, path));
  const encrypted = [...leavesOf(document)].map(([, path]) => path).filter(isHidden);
  // Such as a count or a quantity, for which no surrogate will do.
  const checked = classify(mapLeaves(document, (leaf) => (isCiphertext(leaf) ? surrogateFor(leaf) : leaf)));
  const faulty = checked.is === 'invalid' ? checked.faults.map(({ path }) => path) : [];
  const path = encrypted.find(isPlacedBy) ?? faulty.find(isHidden);
  return path ? formatFault({ path, text: '' }).trim() : inItems;
}

/** The namespaces that manifests name, each with its line in `text`. One that is encrypted is read from `plain`. */
export function namespacesIn(documents: readonly unknown[], plain: () => readonly unknown[], text: string) {
  const namedBy = (document: unknown): string[] => {
    if (!isManifestLike(document)) return [];
    const items = valueAt(document, ['items']);
    return [textAt(document, 'metadata', 'namespace'), ...(Array.isArray(items) ? items.flatMap(namedBy) : [])];
  };
  const written = documents.flatMap(namedBy);
  const names = written.some(isCiphertext) ? plain().flatMap(namedBy) : written;
  const lines = names.some(Boolean) ? text.split('\n') : [];
  return sortedSet(names.filter(Boolean)).map((name) => {
    const spelt = written[names.indexOf(name)] ?? name;
    const index = lines.findIndex((line) => /^[\s"]*namespace"?:/.test(line) && line.includes(spelt));
    return index < 0 ? { name } : { name, line: index + 1 };
  });
}
