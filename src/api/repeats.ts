import { NONE } from '../lib/collections.ts';
import { formatFault, quoted } from './fault.ts';
import type { ListKey, ListSchema } from './list-keys.ts';
import { canonicalJson, isRecord, valueAt } from './object.ts';
import type { Path } from './yaml/syntax.ts';

/** For one object. */
const MAX_REPEATS = 200;

/** An item of a list that an API server takes for an earlier one, and so refuses. */
export interface Repeat {
  readonly path: Path;
  /** Such as `the name "A" of env[0]`. */
  readonly repeated: string;
  /** Stays the same when items are added or reordered around it. */
  readonly id: string;
}

export function repeatsIn(object: unknown, schema: ListSchema): readonly Repeat[] {
  const search = new Search(object);
  search.visit(object, schema);
  return search.found.length > 0 ? search.found : NONE;
}

/** This runs over every object, so it keeps one path and builds nothing until it finds a repeat. */
class Search {
  readonly found: Repeat[] = [];
  readonly #path: (string | number)[] = [];

  constructor(private readonly root: unknown) {}

  visit(value: unknown, schema: ListSchema): void {
    if (Array.isArray(value)) {
      if (value.length > 1) this.#compareItems(value, schema.keys ?? NONE);
      if (schema.items)
        for (let index = 0; index < value.length; index++) this.#enter(index, value[index], schema.items);
    } else if (isRecord(value)) {
      for (const [name, inner] of schema.fields ?? NONE) this.#enter(name, value[name], inner);
      if (schema.values) for (const name in value) this.#enter(name, value[name], schema.values);
      if (schema.sharedNames) this.#compareSiblings(value, schema.sharedNames, namesOf);
      if (schema.sharedKeys) this.#compareSiblings(value, schema.sharedKeys, keysOf);
    }
  }

  #enter(step: string | number, value: unknown, schema: ListSchema): void {
    if (typeof value !== 'object') return;
    this.#path.push(step);
    this.visit(value, schema);
    this.#path.pop();
  }

  #compareItems(items: readonly unknown[], keys: readonly ListKey[]): void {
    let named: Set<number> | undefined;
    for (const key of keys) {
      const firsts = new Map<string, number>();
      for (const [index, item] of items.entries()) {
        const identity = identityOf(item, key);
        if (identity === undefined) continue;
        const first = firsts.get(identity);
        if (first === undefined) firsts.set(identity, index);
        // An item that was pasted twice repeats every key, and is one mistake.
        else if (!named?.has(index)) {
          named = (named ?? new Set<number>()).add(index);
          this.#report([index], [...this.#path.slice(-1), first], describeKey(item, key), identity);
        }
      }
    }
  }

  #compareSiblings(parent: Record<string, unknown>, [one = '', other = '']: readonly string[], read: typeof keysOf) {
    if (!parent[one] || !parent[other]) return;
    const firsts = read(parent[one]);
    for (const [name, step] of read(parent[other])) {
      const first = firsts.get(name);
      if (first !== undefined) this.#report([other, step], [one, first], `the name ${quoted(name)} of `, name);
    }
  }

  #report(steps: Path, first: Path, what: string, identity: string): void {
    if (this.found.length >= MAX_REPEATS) return;
    const stable = this.#path.map((step, depth) =>
      typeof step === 'string' ? step : valueAt(this.root, [...this.#path.slice(0, depth + 1), 'name']),
    );
    const repeated = what + formatFault({ path: first, text: '' }).trimEnd();
    this.found.push({ path: [...this.#path, ...steps], repeated, id: JSON.stringify([stable, identity]) });
  }
}

type Steps = ReadonlyMap<string, string | number>;

const keysOf = (map: unknown): Steps => new Map(Object.keys(isRecord(map) ? map : {}).map((key) => [key, key]));

function namesOf(list: unknown): Steps {
  const items = Array.isArray(list) ? list : [];
  return new Map(items.flatMap((item, index) => (typeof item?.name === 'string' ? [[item.name, index]] : [])));
}

function fieldOf(item: unknown, field: string, { defaults }: ListKey): unknown {
  const value = valueAt(item, [field]);
  return value === undefined ? valueAt(defaults, [field]) : value;
}

function identityOf(item: unknown, key: ListKey): string | undefined {
  if (key.fields.length === 0) return canonicalJson(item);
  const values = key.fields.map((field) => fieldOf(item, field, key));
  if (values.includes(undefined) || (key.optional && !values[0])) return undefined;
  return JSON.stringify(values);
}

/** The items of a set go unquoted, since nothing says that they are names and not secrets. */
function describeKey(item: unknown, key: ListKey): string {
  const parts = key.fields.flatMap((field, index) => {
    const value = fieldOf(item, field, key);
    if (index > 0 && value === '') return [];
    return typeof value === 'object' ? field : `${field} ${typeof value === 'string' ? quoted(value) : value}`;
  });
  return parts.length > 0 ? `the ${parts.join(' and ')} of ` : '';
}
