import { isWordForKind } from '../../api/kind-words.ts';
import { remembered } from '../../lib/collections.ts';
import type { PageCluster, PageRow } from '../../report/page/data.ts';
import { cellsOf, pathOf, titleOf } from './fleet.ts';
import type { PageRoute } from './route.ts';

type RowTest = (row: PageRow) => boolean;

export const wordsOf = (query = ''): string[] => query.toLowerCase().split(/\s+/).filter(Boolean);

const textOf = remembered((row: PageRow) => `${titleOf(row)} ${row.state?.label ?? ''}`.toLowerCase());

/** The columns that a word names. A whole name wins, so that `edge-1` does not bring `edge-10`. */
function columnsNamed(word: string, clusters: readonly PageCluster[]): Set<number> {
  const columnsWhere = (test: (name: string) => boolean) =>
    clusters.flatMap(({ name, provider = '', region = '', zones }, column) =>
      [name, provider, region, ...zones].some((text) => test(text.toLowerCase())) ? column : [],
    );
  const whole = columnsWhere((name) => name === word);
  return new Set(whole.length > 0 ? whole : columnsWhere((name) => name.includes(word)));
}

const isOn = (columns: ReadonlySet<number>): RowTest => {
  return (row) => columns.size > 0 && cellsOf(row).some(({ column }) => columns.has(column));
};

function wordTest(word: string, clusters: readonly PageCluster[]): RowTest {
  const isThere = isOn(columnsNamed(word, clusters));
  // As kubectl takes it: `deploy/web`, or `deployments.apps/web`.
  const [, noun = '', name = ''] = /^([^/.]+)[^/]*\/(.*)/.exec(word) ?? [];
  const isNamed: RowTest = (row) => !!noun && pathOf(row).toLowerCase().includes(name) && isWordForKind(noun, row.kind);
  return (row) => textOf(row).includes(word) || isNamed(row) || isThere(row);
}

export function matchingRows(
  rows: readonly PageRow[],
  clusters: readonly PageCluster[],
  { q, state, cluster, source }: PageRoute,
): readonly PageRow[] {
  const tests = wordsOf(q).map((word) => wordTest(word, clusters));
  if (state) tests.push((row) => row.state?.label === state);
  if (source) tests.push((row) => row.source === source);
  if (cluster) tests.push(isOn(new Set([clusters.findIndex(({ name }) => name === cluster)])));
  return tests.length > 0 ? rows.filter((row) => tests.every((test) => test(row))) : rows;
}

/** The columns that the reader has asked for, by choosing a cluster or else by searching. */
export function chosenColumns(clusters: readonly PageCluster[], { q, cluster }: PageRoute): Set<number> {
  if (cluster) return new Set(clusters.flatMap(({ name }, column) => (name === cluster ? column : [])));
  // A letter or two are in nearly every name, and the columns would jump about as one types.
  const isTelling = (word: string) => word.length > 2 || clusters.some(({ name }) => name === word);
  return new Set(wordsOf(q).flatMap((word) => (isTelling(word) ? [...columnsNamed(word, clusters)] : [])));
}
