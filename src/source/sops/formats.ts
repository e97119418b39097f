import { isMap, isNode, isScalar } from 'yaml';
import { hasCiphertext, isCiphertext, mapLeaves, type SopsFormat } from '../../api/encrypted.ts';
import { textAt } from '../../api/fault.ts';
import { digest, isRecord, valueAt } from '../../api/object.ts';
import { parseFragment, splitDocuments, withUnixLines } from '../../api/yaml/documents.ts';
import { AliasBudget, YamlError } from '../../api/yaml/limits.ts';
import { jsonAsYaml } from '../../api/yaml/print.ts';
import { type Fragment, syntaxTree } from '../../api/yaml/syntax.ts';
import { groupBy } from '../../lib/collections.ts';
import { folded } from '../build/references.ts';

/** What sops encrypted in one go, under one MAC. */
export interface SopsText {
  readonly format: SopsFormat;
  readonly version: string;
  /** Whether its file has nothing else. */
  readonly isWhole: boolean;
  readonly metadata: Readonly<Record<string, unknown>>;
  /** Without metadata and comments. A dotenv file is one map, and an INI file has none. */
  readonly documents: readonly unknown[];
  /**
   * The text for sops, with metadata that Berth has printed itself. sops then cannot read a key's address in some
   * other way than the check did. The rest stays as written, since the MAC covers its order and types.
   */
  readonly withMetadata: (metadata: SopsText['metadata']) => string;
}

/** The encrypted parts of a file, known by its content. Names such as `secret.enc` say nothing. */
export function sopsTextsIn(saved: string): SopsText[] {
  if (!hasCiphertext(saved)) return [];
  const text = withUnixLines(saved);
  if (/^sops_mac=ENC\[/m.test(text)) return [dotenvText(text)];
  return /^\[sops\] *$/m.test(text) && /^mac *= *ENC\[/m.test(text) ? [iniText(text)] : yamlTexts(text);
}

/** Up to the first that cannot be read. Whoever reads the file as YAML says why. */
function documentsOf(text: string): { fragment: Fragment; value: unknown }[] {
  const aliases = new AliasBudget();
  const documents: ReturnType<typeof documentsOf> = [];
  try {
    for (const fragment of splitDocuments(text)) {
      documents.push({ fragment, value: parseFragment(fragment, aliases).value });
    }
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
  }
  return documents;
}

/** What sops printed, in the shape of `SopsText.documents`. */
export function plainDocuments(format: SopsFormat, output: string): unknown[] {
  if (format === 'dotenv') return [Object.fromEntries(assignmentsIn(withUnixLines(output)))];
  return documentsOf(output).map(({ value }) => value);
}

/** Files that were encrypted one by one and then joined have a MAC each. */
function yamlTexts(text: string): SopsText[] {
  const all = documentsOf(text);
  const encrypted = all.filter(({ value }) => isCiphertext(valueAt(value, ['sops', 'mac'])));
  const lines = text.split('\n');
  return [...groupBy(encrypted, ({ value }) => textAt(value, 'sops', 'mac')).values()].map((group) => {
    const [first, ...rest] = group;
    const documents = group.map(({ value }) => withoutMetadata(value));
    const isJson = /^\{\s*"/.test(first.fragment.text);
    const isEnvelope = isJson && Object.keys(documents[0] as object).join() === 'data';
    const joined = (head: string) =>
      [{ ...first.fragment, text: head }, ...rest.map(({ fragment }) => fragment)]
        .map((fragment) => (isJson ? '' : commentsAbove(lines, fragment.line)) + fragment.text)
        .join('\n---\n');
    return {
      format: isEnvelope && isCiphertext(valueAt(documents[0], ['data'])) ? 'binary' : isJson ? 'json' : 'yaml',
      version: digest(joined(first.fragment.text), 40),
      isWhole: group.length === all.length,
      metadata: valueAt(first.value, ['sops']) as SopsText['metadata'],
      documents,
      withMetadata: (metadata) => joined(replaceMetadata(first.fragment, metadata)),
    };
  });
}

/** A comment may decide whether the value below it is encrypted. */
function commentsAbove(lines: readonly string[], line: number): string {
  let start = line - 1;
  while (lines[start - 1]?.startsWith('#')) start--;
  return lines
    .slice(start, line - 1)
    .map((comment) => `${comment}\n`)
    .join('');
}

/** sops saves a comment inside a list as an item. */
export function withoutMetadata(document: unknown): unknown {
  const body = isRecord(document) ? { ...document, sops: undefined } : document;
  return mapLeaves(body, (leaf) => (isCiphertext(leaf) && leaf.endsWith('type:comment]') ? undefined : leaf));
}

function replaceMetadata(fragment: Fragment, metadata: SopsText['metadata']): string {
  const root = syntaxTree(fragment);
  const pairs = isMap(root) ? root.items : [];
  const [pair, second] = pairs.filter(({ key }) => isScalar(key) && folded(String(key.value)) === 'sops');
  const [start, end] = [isNode(pair?.key) && pair.key.range?.[0], isNode(pair?.value) && pair.value.range?.[1]];
  if (second || typeof start !== 'number' || typeof end !== 'number') {
    throw new YamlError(fragment.line, 'it has to have exactly one sops field');
  }
  return `${fragment.text.slice(0, start)}"sops": ${jsonAsYaml(metadata)}\n${fragment.text.slice(end)}`;
}

function assignmentsIn(text: string): [name: string, value: string][] {
  return text
    .split('\n')
    .filter((line) => line.includes('=') && !line.trimStart().startsWith('#'))
    .map((line) => [line.slice(0, line.indexOf('=')), line.slice(line.indexOf('=') + 1)]);
}

function dotenvText(text: string): SopsText {
  const isMetadata = (line: string) => line.startsWith('sops_');
  const lines = text.split('\n');
  const body = lines.filter((line) => !isMetadata(line)).join('\n');
  const flat = assignmentsIn(lines.filter(isMetadata).join('\n'));
  return {
    format: 'dotenv',
    isWhole: true,
    version: digest(text, 40),
    metadata: Object.fromEntries(flat.map(([name, value]) => [name.slice('sops_'.length), value])),
    documents: [Object.fromEntries(assignmentsIn(body))],
    withMetadata: (metadata) =>
      [body, ...Object.entries(metadata).map(([name, value]) => `sops_${name}=${value}`), ''].join('\n'),
  };
}

function iniText(text: string): SopsText {
  const start = text.search(/\[\s*sops\s*\]/i);
  const fields = text.slice(start).matchAll(/^(\w+) *= *(?:"""([^"]*)"""|`([^`"\n]*)`|([^"\n]*?)) *$/gm);
  return {
    format: 'ini',
    isWhole: true,
    version: digest(text, 40),
    metadata: Object.fromEntries(Array.from(fields, ([, name, long, ticked, bare]) => [name, long ?? ticked ?? bare])),
    documents: [],
    withMetadata(metadata) {
      const lines = Object.entries(metadata).map(([name, value]) => `${name} = """${value}"""\n`);
      return `${text.slice(0, start)}[sops]\n${lines.join('')}`;
    },
  };
}
