import type { ResourceRef } from '../../api/object.ts';
import { obtain } from '../../lib/collections.ts';
import type { Tone } from '../document.ts';
import type { StateLabel } from '../health.ts';

export interface Row {
  readonly key: string;
  readonly resource: ResourceRef;
  readonly source?: string;
  readonly state?: StateLabel;
  readonly cells: readonly { readonly name: string; readonly replicas?: number; readonly tone?: Tone }[];
}

/** What the page's script reads. Placements and pieces of HTML repeat across a fleet, so each is sent once. */
interface GridData {
  readonly clusters: readonly string[];
  readonly states: readonly Partial<StateLabel>[];
  readonly placements: readonly (readonly [column: number, replicas: number | null, tone?: Tone])[][];
  readonly pieces: readonly string[];
  readonly rows: readonly [key: string, kind: string, title: string, state: number, placement: number, number[]?][];
}

/** Numbers values in the order in which they first come. */
class Pool<T> {
  readonly values: T[] = [];
  readonly #indexes = new Map<string, number>();

  indexOf(id: string, value: T): number {
    return obtain(this.#indexes, id, () => this.values.push(value) - 1);
  }
}

/** Without `details`, the script asks the server for each row's. */
export function gridData(
  clusters: readonly string[],
  rows: readonly Row[],
  details?: (key: string) => string[],
): GridData {
  const columns = new Map(clusters.map((name, column) => [name, column]));
  const states = new Pool<Partial<StateLabel>>();
  const placements = new Pool<GridData['placements'][number]>();
  const pieces = new Pool<string>();
  const packed = rows.map((row): GridData['rows'][number] => {
    const { kind, namespace, name } = row.resource;
    const cells: GridData['placements'][number] = [];
    for (const { name, replicas = null, tone } of row.cells) {
      const column = columns.get(name);
      if (column !== undefined) cells.push(tone ? [column, replicas, tone] : [column, replicas]);
    }
    return [
      row.key,
      kind,
      `${namespace ? `${namespace}/` : ''}${name}${row.source ? ` (${row.source})` : ''}`,
      states.indexOf(row.state?.label ?? '', row.state ?? {}),
      placements.indexOf(JSON.stringify(cells), cells),
      details?.(row.key).map((piece) => pieces.indexOf(piece, piece)),
    ];
  });
  return { clusters, states: states.values, placements: placements.values, pieces: pieces.values, rows: packed };
}
