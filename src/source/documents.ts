import { isRecord } from '../api/object.ts';
import { type Position, parseFragment, splitObjects } from '../api/yaml/documents.ts';
import { AliasBudget, LimitError, YamlError } from '../api/yaml/limits.ts';
import type { Path } from '../api/yaml/syntax.ts';
import type { Doubt } from '../api/yaml/values.ts';
import { NONE } from '../lib/collections.ts';
import { MAX_DOCUMENTS } from './limits.ts';

/** A document of a file, or an item of a List. */
export interface YamlDocument {
  readonly value: unknown;
  readonly doubts: readonly Doubt[];
  readonly position: Position;
}

/** The items of a file in order, with an error in place of each document that cannot be read. */
export function* itemsOf(text: string, aliases = new AliasBudget()): Generator<YamlDocument | YamlError> {
  let count = 0;
  for (const fragment of splitObjects(text)) {
    try {
      if (++count > MAX_DOCUMENTS) throw tooManyDocuments(fragment.line);
      const { value, doubts } = parseFragment(fragment, aliases);
      let pending = doubts;
      for (const [item, path] of flatten(value, NONE)) {
        if (path.length > 0 && ++count > MAX_DOCUMENTS) throw tooManyDocuments(fragment.line);
        yield { value: item, doubts: pending, position: { fragment, base: path } };
        pending = [];
      }
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      yield error;
      if (error instanceof LimitError) return;
    }
  }
}

const tooManyDocuments = (line: number) =>
  new LimitError(line, `This file is past the limit of ${MAX_DOCUMENTS.toLocaleString('en')} documents. Split it up.`);

function* flatten(value: unknown, path: Path): Generator<[unknown, Path]> {
  if (value === null) return;
  if (!isList(value)) return yield [value, path];
  for (const [index, item] of (value.items ?? []).entries()) {
    // The API server leaves these out of the items of a typed list, such as a ConfigMapList.
    const typed = isRecord(item) && value.kind !== 'List' && !('kind' in item || 'apiVersion' in item);
    const whole = typed ? { apiVersion: value.apiVersion, kind: value.kind.slice(0, -4), ...item } : item;
    yield* flatten(whole, [...path, 'items', index]);
  }
}

function isList(value: unknown): value is { apiVersion?: unknown; kind: string; items: unknown[] | null } {
  if (!isRecord(value) || typeof value.kind !== 'string' || !value.kind.endsWith('List')) return false;
  return Array.isArray(value.items) || value.items === null;
}
