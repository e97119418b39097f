import { type Alias, isAlias, isMap, isNode, isScalar, isSeq, type Node, type Scalar, type YAMLMap } from 'yaml';
import { isRecord } from '../object.ts';
import { type AliasBudget, MAX_NESTING, tooDeep, YamlError } from './limits.ts';
import { resolvePlain } from './scalars.ts';
import { type Fragment, lineAt, NO_BREAK_SPACE } from './syntax.ts';

/** Something that kubectl accepts but that its author is unlikely to have meant. */
export interface Doubt {
  readonly line: number;
  readonly reason: string;
}

const STANDARD_TAG = 'tag:yaml.org,2002:';
/** Roughly what one more value costs in memory. */
const VALUE_BYTES = 64;
const MAX_DOUBTS = 20;

export const INEXACT = 'A whole number here is too large to be kept exactly, and is rounded. Quote it if it is text.';

/** Schemas often give the ends of int64 as bounds, which the API server rounds in the same way. */
export function isInexact(key: string, value: unknown): boolean {
  if (typeof value !== 'number' || key === 'maximum' || key === 'minimum') return false;
  return Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) <= 2 ** 63;
}

/** Turns one document's syntax tree into JSON values, as kubectl does. Aliases become copies. */
export class ValueBuilder {
  readonly doubts: Doubt[] = [];
  readonly #anchors = new Map<string, unknown>();

  constructor(
    private readonly fragment: Fragment,
    private readonly budget: AliasBudget,
  ) {}

  build(node: unknown, depth = 0): unknown {
    if (!isNode(node)) return null;
    if (isAlias(node)) return this.#expand(node, depth);
    if (depth >= MAX_NESTING && !isScalar(node)) throw tooDeep(this.#line(node));
    if (node.anchor) this.#anchors.delete(node.anchor);
    let value: unknown;
    if (isMap(node)) value = this.#map(node, depth + 1);
    else if (isSeq(node)) value = node.items.map((item) => this.build(item, depth + 1));
    else value = this.#scalar(node);
    if (node.anchor) this.#anchors.set(node.anchor, value);
    return value;
  }

  #scalar(node: Scalar): unknown {
    const text = node.source ?? '';
    const value = node.tag ? this.#tagged(node, node.tag, text) : node.type === 'PLAIN' ? resolvePlain(text) : text;
    if (typeof value !== 'number' || Number.isFinite(value)) return value;
    throw new YamlError(this.#line(node), 'Kubernetes has no infinity and no NaN. Quote the value if it is text.');
  }

  #tagged(node: Scalar, tag: string, text: string): unknown {
    if (!tag.startsWith(STANDARD_TAG)) {
      this.#doubt(node, 'A word that starts with ! is a YAML tag, and is dropped. Quote the value to keep it.');
      return text;
    }
    const type = tag.slice(STANDARD_TAG.length);
    if (type === 'binary') return Buffer.from(text, 'base64').toString();
    if (!['int', 'float', 'bool', 'null'].includes(type)) return text;
    const value = resolvePlain(text);
    const fits = { int: Number.isInteger(value), float: typeof value === 'number', bool: typeof value === 'boolean' };
    if (type === 'null' ? value === null : fits[type as keyof typeof fits]) return value;
    throw new YamlError(this.#line(node), `The value does not fit its tag !!${type}.`);
  }

  #map(node: YAMLMap, depth: number): Record<string, unknown> {
    const map: Record<string, unknown> = {};
    let merged: Set<string> | undefined;
    for (const pair of node.items) {
      const at = isNode(pair.key) ? pair.key : node;
      if (isScalar(at) && at.value === '<<' && at.type === 'PLAIN') {
        merged = this.#merge(map, this.build(pair.value, depth - 1), at);
        continue;
      }
      const key = this.#key(pair.key, at, depth);
      if (Object.hasOwn(map, key) && !merged?.delete(key)) this.#repeated(key, at, depth);
      const value = this.build(pair.value, depth);
      if (isInexact(key, value)) this.#doubt(at, INEXACT);
      setKey(map, key, value);
    }
    return map;
  }

  #key(node: unknown, at: Node, depth: number): string {
    const key = this.build(node, depth);
    if (typeof key === 'string') {
      // As indentation it parses, and moves the field out of its parent.
      if (isScalar(node) && node.type === 'PLAIN' && /^-?\u00a0/.test(key)) {
        throw new YamlError(this.#line(at), `This line is not indented as it looks: ${NO_BREAK_SPACE}.`);
      }
      return key;
    }
    if (typeof key === 'object') {
      const hint = key ? 'Quote a value that starts with {{, or render the template first.' : 'Quote it.';
      throw new YamlError(this.#line(at), `A key here is not text. ${hint}`);
    }
    if (isScalar(node) && node.value !== String(key)) {
      this.#doubt(at, `An unquoted key here is read as a ${typeof key} and respelled, as kubectl does. Quote it.`);
    }
    return String(key);
  }

  #repeated(key: string, at: Node, depth: number): void {
    if (depth === 1 && key === 'kind') {
      throw new YamlError(this.#line(at), 'kind is given twice in one document. Put a --- line between two objects.');
    }
    this.#doubt(at, 'This key is a duplicate of one above it. The last value is used, as kubectl does.');
  }

  /** Unlike the YAML specification, kubectl lets a merge overwrite the keys that stand above it. */
  #merge(map: Record<string, unknown>, value: unknown, at: Node): Set<string> {
    const sources = Array.isArray(value) ? value : [value];
    if (!sources.every(isRecord)) throw new YamlError(this.#line(at), '<< can merge only a map or a list of maps.');
    const entries = sources.toReversed().flatMap((source) => Object.entries(source));
    if (entries.some(([key]) => Object.hasOwn(map, key))) {
      this.#doubt(at, 'This << overwrites a key above it, as it does in kubectl. Put << first to keep that key.');
    }
    for (const [key, item] of entries) setKey(map, key, item);
    return new Set(entries.map(([key]) => key));
  }

  #expand(alias: Alias, depth: number): unknown {
    const line = () => this.#line(alias);
    if (!this.#anchors.has(alias.source)) {
      const reason =
        'An alias here has no finished anchor above it in this document. Quote a value that starts with *.';
      throw new YamlError(line(), reason);
    }
    const copy = (value: unknown, level: number): unknown => {
      this.budget.spend(VALUE_BYTES + (typeof value === 'string' ? value.length : 0), line);
      if (typeof value !== 'object' || value === null) return value;
      if (level >= MAX_NESTING) throw tooDeep(line());
      if (Array.isArray(value)) return value.map((item) => copy(item, level + 1));
      this.budget.spend(Object.keys(value).join('').length, line);
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copy(item, level + 1)]));
    };
    return copy(this.#anchors.get(alias.source), depth);
  }

  #doubt(node: Node, reason: string): void {
    if (this.doubts.length < MAX_DOUBTS) this.doubts.push({ line: this.#line(node), reason });
  }

  #line(node: Node): number {
    return lineAt(this.fragment, node.range?.[0] ?? 0);
  }
}

function setKey(map: Record<string, unknown>, key: string, value: unknown): void {
  if (key !== '__proto__') map[key] = value;
  else Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}
