import { obtain, remembered } from '../../lib/collections.ts';
import type { CellMark, PageParts, PageRow, PageUpdate } from '../../report/page/data.ts';

export interface GridCell {
  readonly column: number;
  readonly mark: CellMark;
  readonly replicas?: string;
}

/** What is on the screen. `rows` and each part keep their identity until they change. */
export interface ShownFleet extends PageParts {
  readonly rows: readonly PageRow[];
}

export const pathOf = ({ namespace, name }: PageRow): string => (namespace ? `${namespace}/${name}` : name);
export const titleOf = (row: PageRow): string => `${row.kind} ${pathOf(row)}${row.source ? ` (${row.source})` : ''}`;

const MOST_PARSED = 20_000;
const parsed = new Map<string, readonly GridCell[]>();

export const cellsOf = remembered(({ cells }: PageRow): readonly GridCell[] => {
  if (parsed.size > MOST_PARSED) parsed.clear();
  return obtain(parsed, cells, () =>
    (cells ? cells.split(' ') : []).map((cell) => {
      const [column, mark, replicas] = cell.split(':');
      return { column: Number(column), mark: mark as CellMark, replicas: replicas || undefined };
    }),
  );
});

/** Puts the stream's messages together. */
export class FleetAssembler {
  #parts: Partial<PageParts> = {};
  readonly #rows = new Map<string, PageRow>();
  #sorted?: readonly PageRow[];

  /** Gives the fleet once a message completes it. */
  take({ reset, more, parts, placements = [], rows = [], removed = [] }: PageUpdate): ShownFleet | undefined {
    if (reset) this.#rows.clear();
    if (reset || rows.length > 0 || removed.length > 0) this.#sorted = undefined;
    this.#parts = { ...(!reset && this.#parts), ...parts };
    for (const id of removed) this.#rows.delete(id);
    for (const row of rows) this.#rows.set(row.id, { ...row, cells: placements[row.cells] ?? '' });
    if (more) return undefined;
    this.#sorted ??= [...this.#rows.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
    return { ...(this.#parts as PageParts), rows: this.#sorted };
  }
}
