import { groupBy, remembered } from '../../lib/collections.ts';
import { printable } from '../../report/document.ts';
import { counted, percent } from '../../report/figures.ts';
import type { PageCluster, PageRow } from '../../report/page/data.ts';
import { cellsOf, type ShownFleet } from './fleet.ts';
import { linkTo } from './route.ts';
import { RichText, StateBadge } from './text.tsx';

type Tally = Record<'all' | 'replicas' | 'held' | 'leaving' | 'failed', number>;

/** By column. They are counted from the grid's own rows, so a tile and its filter agree. */
const talliesOf = remembered((rows: readonly PageRow[]) => {
  const tallies: Tally[] = [];
  for (const [cells, alike] of groupBy(rows, cellsOf)) {
    for (const { column, mark, replicas = 0 } of cells) {
      tallies[column] ??= { all: 0, replicas: 0, held: 0, leaving: 0, failed: 0 };
      tallies[column].all += alike.length;
      tallies[column].replicas += Number(replicas) * alike.length;
      if (mark === 'held' || mark === 'leaving' || mark === 'failed') tallies[column][mark] += alike.length;
    }
  }
  return tallies;
});

function Tile({ cluster, tally }: { cluster: PageCluster; tally?: Tally }) {
  const { name, states, notes, load } = cluster;
  const amiss = (['failed', 'held', 'leaving'] as const).filter((mark) => tally?.[mark]);
  return (
    <a class={`tile ${states[0]?.tone ?? ''}`} href={linkTo({ view: 'objects', cluster: name })}>
      <strong>{printable(name)}</strong>
      {states.map((state) => (
        <StateBadge key={state.label} {...state} />
      ))}
      <small>
        {counted(tally?.all ?? 0, 'object')}, {counted(tally?.replicas ?? 0, 'replica')}
      </small>
      {amiss.map((mark) => (
        <small key={mark} class={mark === 'failed' ? 'toned bad' : 'toned warn'}>
          {counted(tally?.[mark] ?? 0, 'object')} {mark === 'failed' ? 'failing' : mark}
        </small>
      ))}
      {notes.map((note, index) => (
        <small key={index}>
          <RichText text={note} />
        </small>
      ))}
      {load !== undefined && (
        <small class={`load ${load > 1 ? 'bad' : load >= 0.85 ? 'warn' : 'calm'}`}>
          <progress value={load} aria-label="Load" />
          {percent(load)}
        </small>
      )}
    </a>
  );
}

/** By provider and region. */
export function ClusterTiles({ fleet, only }: { fleet: ShownFleet; only?: ReadonlySet<number> }) {
  const tallies = talliesOf(fleet.rows);
  const shown = [...fleet.clusters.entries()].filter(([column]) => !only || only.has(column));
  const groups = groupBy(shown, ([, { provider, region }]) => JSON.stringify([provider, region]));
  return (
    <div class="clusters">
      {Array.from(groups, ([place, group]) => (
        <section key={place}>
          <h3>
            {printable(group[0][1].provider ?? 'No provider')} <span>{printable(group[0][1].region ?? '')}</span>
          </h3>
          <div class="tiles">
            {group.map(([column, cluster]) => (
              <Tile key={cluster.name} cluster={cluster} tally={tallies[column]} />
            ))}
          </div>
        </section>
      ))}
    </div>
  );
}
