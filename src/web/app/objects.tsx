import { useMemo } from 'preact/hooks';
import { remembered, sortedSet } from '../../lib/collections.ts';
import { printable } from '../../report/document.ts';
import { counted, number } from '../../report/figures.ts';
import type { PageRow } from '../../report/page/data.ts';
import { ClusterTiles } from './clusters.tsx';
import { Choice, SearchBox } from './filters.tsx';
import type { ShownFleet } from './fleet.ts';
import { Grid, MARKS } from './grid.tsx';
import type { PageRoute } from './route.ts';
import { chosenColumns, matchingRows } from './search.ts';

/** More tiles than this would push the grid out of sight. */
const MOST_TILES = 4;

const choicesIn = remembered((rows: readonly PageRow[]) => {
  const placements = [...new Set(rows.map(({ cells }) => cells))];
  return {
    states: sortedSet(rows.flatMap(({ state }) => state?.label ?? [])),
    sources: sortedSet(rows.flatMap(({ source }) => source ?? [])),
    marks: Object.entries(MARKS).filter(([mark]) => placements.some((cells) => cells.includes(mark))),
  };
});

/** The placement grid, with its filters. */
export function Objects({ fleet, route }: { fleet: ShownFleet; route: PageRoute }) {
  const { rows, clusters } = fleet;
  const shown = useMemo(() => matchingRows(rows, clusters, route), [rows, clusters, route]);
  const chosen = chosenColumns(clusters, route);
  const { states, sources, marks } = choicesIn(rows);
  return (
    <>
      <div class="tools">
        <SearchBox route={route} hint="Name, kind/name, cluster or provider" />
        <Choice route={route} field="state" options={states} />
        <Choice route={route} field="cluster" options={sortedSet(clusters.map(({ name }) => name))} />
        <Choice route={route} field="source" options={sources} />
        <output>
          {shown === rows ? '' : `${number(shown.length)} of `}
          {counted(rows.length, 'object')}
          {route.cluster && ` on ${printable(route.cluster)}`}
        </output>
      </div>
      {route.view && chosen.size > 0 && chosen.size <= MOST_TILES && <ClusterTiles fleet={fleet} only={chosen} />}
      <Grid rows={shown} clusters={clusters} chosen={chosen} route={route} />
      {shown.length === 0 && <p class="note">{rows.length > 0 ? 'No object matches.' : 'Nothing is placed.'}</p>}
      <p class="legend note">
        {marks.map(([mark, { sign, meaning }]) => (
          <span key={mark}>
            <span class={`cell ${mark}`}>{sign}</span> {meaning}
          </span>
        ))}
        <span>Numbers are replicas.</span>
      </p>
    </>
  );
}
