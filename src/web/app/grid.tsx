import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { printable } from '../../report/document.ts';
import type { CellMark, PageCluster, PageRow } from '../../report/page/data.ts';
import { cellsOf, type GridCell, titleOf } from './fleet.ts';
import { go, linkTo, type PageRoute } from './route.ts';
import { StateBadge } from './text.tsx';

/** Each has a sign of its own, so that none is told by colour alone. */
export const MARKS: Record<CellMark, { sign: string; meaning: string }> = {
  healthy: { sign: '✓', meaning: 'healthy' },
  placed: { sign: '•', meaning: 'placed' },
  unknown: { sign: '?', meaning: 'health not known' },
  failed: { sign: '!', meaning: 'failing' },
  leaving: { sign: '→', meaning: 'leaving' },
  held: { sign: '‖', meaning: 'held for approval' },
};

const PHONE_WIDTH = 640;
const SPARE_ROWS = 6;

/** In pixels. Where the columns do not fit at full width, they are narrow and their heads stand upright. */
function sizesOf(width: number, clusters: readonly PageCluster[]) {
  const isPhone = width < PHONE_WIDTH;
  const name = Math.round(isPhone ? width * 0.6 : Math.min(480, width * 0.42));
  const isDense = name + clusters.length * 128 > width;
  const longest = Math.max(0, ...clusters.map((cluster) => cluster.name.length));
  // A long name takes a second line, and a third where it breaks badly.
  const upright = 20 + 7.5 * Math.min(longest, Math.max(20, longest * 0.55));
  const head = Math.round(isDense ? upright : 22 + 15 * Math.ceil(longest / 14));
  return { isDense, name, column: isDense ? 46 : 128, row: isPhone ? 48 : 34, head: Math.max(head, 36) };
}

function cellText({ mark, replicas }: GridCell): string {
  const isPlain = mark === 'healthy' || mark === 'placed';
  return replicas === undefined ? MARKS[mark].sign : `${isPlain ? '' : `${MARKS[mark].sign} `}${replicas}`;
}

interface GridProps {
  readonly rows: readonly PageRow[];
  readonly clusters: readonly PageCluster[];
  /** These columns come first, and are marked. */
  readonly chosen: ReadonlySet<number>;
  readonly route: PageRoute;
}

/** Only the rows and columns in sight are in the document, so the grid costs the same at any size. */
export function Grid({ rows, clusters, chosen, route }: GridProps) {
  const frame = useRef<HTMLDivElement>(null);
  const [sight, setSight] = useState({ top: 0, left: 0, width: innerWidth });
  // By id, so that it stays on its object as rows come and go.
  const [cursorId, setCursorId] = useState<string>();
  const element = () => frame.current as HTMLDivElement;
  const look = () => setSight({ top: element().scrollTop, left: element().scrollLeft, width: element().clientWidth });
  useLayoutEffect(() => {
    look();
    addEventListener('resize', look);
    return () => removeEventListener('resize', look);
  }, []);
  useLayoutEffect(() => {
    element().scrollTo(0, 0);
    look();
  }, [route.q, route.state, route.cluster, route.source]);

  const sizes = sizesOf(sight.width, clusters);
  const order = [...chosen, ...[...clusters.keys()].filter((column) => !chosen.has(column))];
  const places = new Map(order.map((column, place) => [column, place]));
  const first = Math.max(0, Math.min(rows.length, Math.floor(sight.top / sizes.row)) - SPARE_ROWS);
  const inSight = rows.slice(first, first + Math.ceil(innerHeight / sizes.row) + 2 * SPARE_ROWS);
  const isInSight = (place: number) =>
    (place + 2) * sizes.column > sight.left && (place - 1) * sizes.column < sight.left + sight.width - sizes.name;

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.target !== element() || event.altKey || event.metaKey) return;
    const room = element().clientHeight - sizes.head;
    const page = Math.max(1, Math.floor(room / sizes.row) - 1);
    const steps = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      Home: -Infinity,
      End: Infinity,
      Enter: 0,
    };
    if (!Object.hasOwn(steps, event.key)) return;
    const from = rows.findIndex(({ id }) => id === cursorId);
    const to = Math.max(0, Math.min(rows.length - 1, from + steps[event.key as keyof typeof steps]));
    event.preventDefault();
    setCursorId(rows[to]?.id);
    element().scrollTop = Math.min(to * sizes.row, Math.max(element().scrollTop, (to + 1) * sizes.row - room));
    look();
    if (event.key === 'Enter' && rows[to]) go({ object: rows[to].id });
  };

  const drawCell = (cell: GridCell) => {
    const place = places.get(cell.column) ?? 0;
    if (!isInSight(place)) return null;
    const title = `${printable(clusters[cell.column]?.name ?? '')}: ${cell.replicas ? `${cell.replicas}, ` : ''}${MARKS[cell.mark].meaning}`;
    const style = { left: `${sizes.name + place * sizes.column}px` };
    return (
      <div
        role="gridcell"
        aria-colindex={place + 2}
        aria-label={title}
        title={title}
        class={`cell ${cell.mark}`}
        style={style}
      >
        {cellText(cell)}
      </div>
    );
  };

  const drawRow = (row: PageRow, offset: number) => (
    // biome-ignore lint/a11y/useKeyWithClickEvents: The grid takes the keys for all its rows.
    <div
      key={row.id}
      id={row.id === cursorId ? 'cursor' : undefined}
      role="row"
      class="row"
      aria-rowindex={first + offset + 2}
      aria-selected={row.id === cursorId}
      style={{ top: `${(first + offset) * sizes.row}px` }}
      onClick={({ target }) => {
        setCursorId(row.id);
        element().focus({ preventScroll: true });
        if (!(target instanceof HTMLAnchorElement)) go({ object: row.id });
      }}
    >
      <div role="rowheader" class="name" title={printable(titleOf(row))}>
        <a class="title" tabIndex={-1} href={linkTo({ ...route, object: row.id })}>
          {printable(row.name)}
        </a>
        <span class="kind">{printable([row.kind, row.namespace, row.source].filter(Boolean).join(' · '))}</span>
        {row.state && <StateBadge {...row.state} />}
      </div>
      {cellsOf(row).map(drawCell)}
    </div>
  );

  const drawHead = (column: number) => {
    const { name, states } = clusters[column] as PageCluster;
    return (
      <div
        key={name}
        role="columnheader"
        class={`column ${states[0]?.tone ?? ''}`}
        aria-selected={chosen.has(column)}
        title={printable([name, ...states.map(({ label }) => label)].join(', '))}
      >
        <a tabIndex={-1} href={linkTo({ ...route, cluster: route.cluster === name ? undefined : name })}>
          {printable(name)}
        </a>
      </div>
    );
  };

  const style = {
    '--name': `${sizes.name}px`,
    '--column': `${sizes.column}px`,
    '--row': `${sizes.row}px`,
    '--head': `${sizes.head}px`,
    '--columns': String(clusters.length),
    '--chosen': String(chosen.size),
  };
  return (
    <div
      ref={frame}
      role="grid"
      tabIndex={0}
      class={`grid${sizes.isDense ? ' dense' : ''}${sight.width < PHONE_WIDTH ? ' stacked' : ''}`}
      style={style}
      aria-label="Replicas by object and cluster"
      aria-rowcount={rows.length + 1}
      aria-colcount={clusters.length + 1}
      aria-activedescendant={inSight.some(({ id }) => id === cursorId) ? 'cursor' : undefined}
      onScroll={look}
      onKeyDown={onKeyDown}
    >
      <div role="row" class="head">
        <div role="columnheader" class="name">
          Object
        </div>
        {order.map(drawHead)}
      </div>
      <div role="rowgroup" class="rows" style={{ height: `${rows.length * sizes.row}px` }}>
        {inSight.map(drawRow)}
      </div>
    </div>
  );
}
