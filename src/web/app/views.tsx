import type { ComponentChildren } from 'preact';
import { groupBy } from '../../lib/collections.ts';
import type { PageEvent } from '../../report/page/data.ts';
import { Blocks, Folded } from './blocks.tsx';
import { ClusterTiles } from './clusters.tsx';
import { Choice, SearchBox } from './filters.tsx';
import type { ShownFleet } from './fleet.ts';
import { Objects } from './objects.tsx';
import { RolloutCards } from './rollouts.tsx';
import type { PageRoute } from './route.ts';
import { wordsOf } from './search.ts';
import { RichText, wordsIn } from './text.tsx';

interface ViewProps {
  readonly fleet: ShownFleet;
  readonly route: PageRoute;
}

function Overview({ fleet, route }: ViewProps) {
  const unfinished = fleet.rollouts.filter(({ isComplete }) => !isComplete);
  return (
    <>
      <Blocks blocks={fleet.summary} />
      <Blocks blocks={fleet.attention} />
      {unfinished.length > 0 && <h2>Rollouts</h2>}
      <RolloutCards rollouts={unfinished} first={3} />
      {fleet.clusters.length > 0 && <h2>Clusters</h2>}
      <ClusterTiles fleet={fleet} />
      <h2>What runs where</h2>
      <Objects fleet={fleet} route={route} />
      <Blocks blocks={fleet.warnings} />
    </>
  );
}

const hasWords = (text: string, { q }: PageRoute) => wordsOf(q).every((word) => text.toLowerCase().includes(word));

function Rollouts({ fleet: { rollouts }, route }: ViewProps) {
  const shown = rollouts.filter(
    ({ name, state, stages }) =>
      (!route.state || state.label === route.state) &&
      hasWords([name, ...stages.flatMap(({ clusters }) => clusters)].join(' '), route),
  );
  return (
    <>
      <div class="tools">
        <SearchBox route={route} hint="Rollout or cluster" />
        <Choice route={route} field="state" options={[...new Set(rollouts.map(({ state }) => state.label))]} />
      </div>
      <RolloutCards rollouts={shown} first={20} />
      {shown.length === 0 && <p class="note">No rollout matches.</p>}
    </>
  );
}

function Timeline({ fleet: { timeline = [] }, route }: ViewProps) {
  const matching = timeline.filter(({ text }) => hasWords(wordsIn(text), route));
  const dayOf = ({ time }: PageEvent) => new Date(time).toLocaleDateString(undefined, { dateStyle: 'full' });
  return (
    <>
      <div class="tools">
        <SearchBox route={route} hint="Object, cluster or commit" />
      </div>
      <Folded items={matching} first={100}>
        {(shown) =>
          Array.from(groupBy(shown, dayOf), ([day, events]) => (
            <section key={day}>
              <h2>{day}</h2>
              <ol class="timeline panel">
                {events.map(({ time, tone, text }, index) => (
                  <li key={events.length - index} class={tone}>
                    <time dateTime={new Date(time).toISOString()}>{new Date(time).toLocaleTimeString()}</time>
                    <div>
                      <RichText text={text} />
                    </div>
                  </li>
                ))}
              </ol>
            </section>
          ))
        }
      </Folded>
      {matching.length === 0 && (
        <p class="note">{timeline.length > 0 ? 'No event matches.' : 'Nothing has happened yet.'}</p>
      )}
      <p class="note">
        These are the latest events since this daemon started. The status branch has the whole history.
      </p>
    </>
  );
}

interface PageView {
  /** As a link names it. The overview has no name. */
  readonly name?: string;
  readonly label: string;
  readonly isEmpty?: (fleet: ShownFleet) => boolean;
  readonly View: (props: ViewProps) => ComponentChildren;
}

export const VIEWS: readonly [PageView, ...PageView[]] = [
  { label: 'Overview', View: Overview },
  { name: 'rollouts', label: 'Rollouts', isEmpty: ({ rollouts }) => rollouts.length === 0, View: Rollouts },
  { name: 'objects', label: 'Objects', View: Objects },
  {
    name: 'sources',
    label: 'Sources and quotas',
    isEmpty: ({ sources }) => sources.length === 0,
    View: ({ fleet }) => <Blocks blocks={fleet.sources} />,
  },
  {
    name: 'traffic',
    label: 'Traffic',
    isEmpty: ({ traffic }) => traffic.length === 0,
    View: ({ fleet }) => <Blocks blocks={fleet.traffic} />,
  },
  { name: 'timeline', label: 'Timeline', isEmpty: ({ timeline }) => !timeline, View: Timeline },
];
