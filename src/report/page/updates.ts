import { obtain, remembered } from '../../lib/collections.ts';
import type { Block } from '../document.ts';
import type { CarriedDetails, PageParts, PageRow, PageSnapshot, PageUpdate } from './data.ts';

/** So that no message takes long to print or to parse. */
const ROWS_A_MESSAGE = 500;

/** Numbers texts in the order in which they first come. */
class Pool {
  readonly #indexes = new Map<string, number>();

  indexOf(text: string): number {
    return obtain(this.#indexes, text, () => this.#indexes.size);
  }

  get texts(): string[] {
    return [...this.#indexes.keys()];
  }
}

const textsOf = remembered(
  (parts: PageParts) => new Map(Object.entries(parts).map(([name, part]) => [name, JSON.stringify(part)])),
);

/** An id settles the other fields. */
const isSameRow = (before: PageRow | undefined, now: PageRow) =>
  before?.cells === now.cells && before.state?.label === now.state?.label;

/** The messages that take a browser from one snapshot to another. There is always one, if only an empty one. */
export function* updatesBetween(before: PageSnapshot | undefined, now: PageSnapshot): Generator<PageUpdate> {
  const changed = [...now.rows.values()].filter((row) => !isSameRow(before?.rows.get(row.id), row));
  const removed = [...(before?.rows.keys() ?? [])].filter((id) => !now.rows.has(id));
  const parts = Object.entries(now.parts).filter(
    ([name]) => !before || textsOf(before.parts).get(name) !== textsOf(now.parts).get(name),
  );
  yield {
    ...(!before && { reset: true }),
    ...(parts.length > 0 && { parts: Object.fromEntries(parts) }),
    ...(removed.length > 0 && { removed }),
    ...(changed.length > 0 && { more: true }),
  };
  while (changed.length > 0) {
    const pool = new Pool();
    const rows = changed.splice(0, ROWS_A_MESSAGE).map((row) => ({ ...row, cells: pool.indexOf(row.cells) }));
    yield { placements: pool.texts, rows, ...(changed.length > 0 && { more: true }) };
  }
}

export function carriedDetails(ids: Iterable<string>, detailsOf: (id: string) => readonly Block[]): CarriedDetails {
  const pool = new Pool();
  const indexOf = (piece: unknown) => pool.indexOf(JSON.stringify(piece));
  const packed = (block: Block) =>
    'items' in block ? [indexOf({ ...block, items: [] }), ...block.items.map(indexOf)] : [indexOf(block)];
  const rows = Object.fromEntries(Array.from(ids, (id) => [id, detailsOf(id).map(packed)]));
  return { pieces: pool.texts.map((text) => JSON.parse(text)), rows };
}
