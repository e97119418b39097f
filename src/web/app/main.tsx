import { render } from 'preact';
import { useEffect, useLayoutEffect, useMemo } from 'preact/hooks';
import { groupBy, remembered } from '../../lib/collections.ts';
import { printable } from '../../report/document.ts';
import type { PageLabel, PageRow, PageStart } from '../../report/page/data.ts';
import { Details } from './details.tsx';
import { pathOf, type ShownFleet } from './fleet.ts';
import { type LiveFleet, useLiveFleet } from './live.ts';
import { go, linkTo, type PageRoute, useRoute } from './route.ts';
import { NameLinks, StateBadge } from './text.tsx';
import { VIEWS } from './views.tsx';

const CONNECTIONS = {
  connecting: { label: 'Connecting', tone: 'quiet' },
  live: { label: 'Live', tone: 'good' },
  lost: { label: 'Not live', tone: 'bad' },
} as const;

const rowsByName = remembered((rows: readonly PageRow[]) => groupBy(rows, (row) => `${row.kind} ${pathOf(row)}`));

/** An object's name opens its details, and a cluster's shows what it runs. */
function nameLinks({ rows, clusters }: ShownFleet, route: PageRoute) {
  const known = new Set(clusters.map(({ name }) => name));
  return (name: string, before: string) => {
    const kind = /(\w+) $/.exec(before)?.[1];
    const [row, other] = (kind && rowsByName(rows).get(`${kind} ${name}`)) || [];
    if (row) return linkTo(other ? { view: 'objects', q: `${kind}/${name}` } : { ...route, object: row.id });
    return known.has(name) && !kind?.endsWith('Policy') ? linkTo({ view: 'objects', cluster: name }) : undefined;
  };
}

function lossText({ connection, absent, at }: LiveFleet): string | undefined {
  if (connection !== 'lost') return undefined;
  const why = absent ? `The daemon has nothing to show: ${printable(absent)}` : 'The connection to the daemon is lost.';
  return `${why} This is how things stood at ${new Date(at).toLocaleString()}. Trying again.`;
}

/** `/` goes to the search box, and a digit to the view in that place. */
function useShortcuts(views: readonly { name?: string }[]): void {
  useLayoutEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      const isTaken = (event.target as Element).closest('input, select') || document.querySelector('dialog');
      if (isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
      const view = views[Number(event.key) - 1];
      if (view) location.hash = linkTo({ view: view.name });
      if (event.key !== '/') return;
      event.preventDefault();
      const box = () => document.querySelector('input');
      if (!box()) go({ view: 'objects' });
      // After the view has been drawn.
      queueMicrotask(() => box()?.focus());
      box()?.focus();
    };
    document.addEventListener('keydown', onKeyDown);
    return () => document.removeEventListener('keydown', onKeyDown);
  });
}

/** Away from the overview only the worst is named. Old good news is left out. */
function Findings({
  findings,
  isBrief,
  isStale,
}: {
  findings: readonly PageLabel[];
  isBrief: boolean;
  isStale: boolean;
}) {
  const all = findings.filter(({ tone }) => !isStale || tone !== 'good');
  const shown = isBrief ? all.slice(0, 1) : all;
  return (
    <p class="findings" aria-live="polite">
      {shown.map((finding) => (
        <StateBadge key={finding.label} {...finding} />
      ))}
      {all.length > shown.length && <a href={linkTo({})}>and {all.length - shown.length} more</a>}
    </p>
  );
}

function App({ start }: { start: PageStart }) {
  const live = useLiveFleet(start);
  const route = useRoute();
  const { fleet, connection } = live;
  const views = VIEWS.filter(({ isEmpty }) => !isEmpty?.(fleet));
  const view = views.find(({ name }) => name === route.view) ?? VIEWS[0];
  const links = useMemo(() => nameLinks(fleet, route), [fleet.rows, fleet.clusters, route]);
  const loss = lossText(live);
  const headline = loss ? CONNECTIONS.lost : connection === 'live' ? fleet.findings[0] : undefined;
  useEffect(() => {
    document.title = `${headline && headline.tone !== 'good' ? headline.label : start.title} · Berth`;
  });
  useLayoutEffect(() => scrollTo(0, 0), [view]);
  useShortcuts(views);
  return (
    <NameLinks.Provider value={links}>
      <header>
        <h1>
          Berth <span>{start.title}</span>
        </h1>
        <nav aria-label="Views">
          {views.map((one) => (
            <a key={one.label} href={linkTo({ view: one.name })} aria-current={one === view ? 'page' : undefined}>
              {one.label}
            </a>
          ))}
        </nav>
        <div class="connection">{connection !== 'file' && <StateBadge {...CONNECTIONS[connection]} />}</div>
      </header>
      {loss && (
        <p role="alert" class="lost">
          {loss}
        </p>
      )}
      <main class={loss ? 'stale' : undefined}>
        <Findings findings={fleet.findings} isBrief={view !== VIEWS[0]} isStale={!!loss} />
        <view.View fleet={fleet} route={route} />
      </main>
      {route.object && (
        <Details
          key={route.object}
          row={fleet.rows.find(({ id }) => id === route.object)}
          carried={start.details}
          at={live.at}
          warning={loss}
        />
      )}
    </NameLinks.Provider>
  );
}

const elementOf = (id: string) => document.getElementById(id) as HTMLElement;
render(<App start={JSON.parse(elementOf('data').textContent ?? '')} />, elementOf('app'));
