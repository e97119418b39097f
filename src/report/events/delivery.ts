import { formatProblem } from '../../api/problem.ts';
import { type RolloutState, type RolloutStatus, rolloutName } from '../../api/rollout-record.ts';
import { groupBy, NONE, sortedSet } from '../../lib/collections.ts';
import { hasFailed, isNewsOf, retryCommand, rolloutHeadline } from '../rollouts.ts';
import type { Status } from '../status-format.ts';
import { shortRevision } from '../words.ts';
import { causeId, type EventType, type FleetEvent, type Reported } from './types.ts';

type ShownHold = Status['holds'][number];

const ROLLOUT_EVENTS: Record<RolloutState, EventType> = {
  Progressing: 'rollout',
  Waiting: 'rollout-waiting',
  Complete: 'rollout-complete',
  Halted: 'rollout-failed',
  RolledBack: 'rollout-failed',
};

/** A held item, such as `Deployment shop/web on ash`, or `shop/careful on ash` for a stage. */
const HELD_ITEM = /^(?:[A-Z]\w* )?(?:([a-z0-9-]+)\/)?.* on (the hub|\S+)$/;

/** The errors of one separate source. Without one, those of the root and of the sources that are refused with it. */
export function errorsOf(reported: Pick<Reported, 'problems' | 'sources' | 'refused'>, source?: string): string[] {
  const { problems = [], sources = [], refused } = reported;
  const apart = new Set(sources.filter((one) => one.refused !== refused).map(({ name }) => name));
  const isOwn = (name: string | undefined) => (source ? name === source : name === undefined || !apart.has(name));
  return problems.filter((one) => one.severity === 'error' && isOwn(one.source)).map(formatProblem);
}

export function refusalEvents(before: Reported | undefined, after: Reported): FleetEvent[] {
  const event = (revision: string, source?: string, namespaces: readonly string[] = NONE): FleetEvent => {
    const items = errorsOf(after, source);
    return {
      id: causeId('refused', source, revision),
      type: 'refused',
      headline: `Commit ${shortRevision(revision)} is refused${source ? ` for the source ${source}` : ''}`,
      reason: items[0] ?? 'It has errors.',
      revision,
      source,
      namespaces,
      clusters: [],
      items,
    };
  };
  const ofSources = (after.sources ?? []).flatMap(({ name, refused, namespaces, failingSince = refused }) => {
    const earlier = before?.sources?.find((one) => one.name === name)?.refused;
    if (!refused || refused === after.refused || refused === earlier) return [];
    // A tenant in the main repository is offered everyone's commits, and refuses each for the same errors.
    return earlier && failingSince !== refused ? [] : event(refused, name, namespaces);
  });
  return after.refused && after.refused !== before?.refused ? [event(after.refused), ...ofSources] : ofSources;
}

export function holdEvents(before: Reported | undefined, after: Reported): FleetEvent[] {
  const among = (holds: readonly ShownHold[] = NONE, others: readonly ShownHold[] = NONE) =>
    holds.filter(({ id }) => !others.some((other) => other.id === id));
  const { revision = '' } = after;
  const begun = among(after.holds, before?.holds).flatMap((hold) => {
    const rollout = after.rollouts?.find((one) => isStageOf(one, hold));
    return byNamespace(hold, {
      // A stage's approval is one cause, whether it is told as a hold or as a rollout that waits.
      id: rollout ? rolloutId(rollout, after) : causeId('hold', hold.id, revision),
      type: 'hold',
      headline: `Hold ${hold.id} waits for approval`,
      reason: hold.reason,
      revision: rollout?.revision ?? revision,
      command: `berth approve ${hold.id}`,
    });
  });
  const ended = among(before?.holds, after.holds).flatMap((hold) =>
    byNamespace(hold, {
      id: causeId('hold-ended', hold.id, revision),
      type: 'hold-ended',
      headline: `Hold ${hold.id} has ended`,
      reason: '',
      revision,
    }),
  );
  return [...begun, ...ended];
}

const isStageOf = (rollout: RolloutStatus, { items }: ShownHold): boolean =>
  items[0]?.startsWith(`${rolloutName(rollout)} on `) ?? false;

/** So that each namespace can be told of its own share alone. */
function byNamespace({ items }: ShownHold, event: Omit<FleetEvent, 'namespaces' | 'clusters'>): FleetEvent[] {
  if (items.length === 0) return [{ ...event, namespaces: [], clusters: [] }];
  return Array.from(
    groupBy(items, (item) => HELD_ITEM.exec(item)?.[1]),
    ([namespace, own]) => ({
      ...event,
      namespaces: namespace ? [namespace] : [],
      clusters: sortedSet(own.flatMap((item) => HELD_ITEM.exec(item)?.[2] ?? [])),
      items: own,
    }),
  );
}

export function pauseEvents(before: Reported | undefined, after: Reported): FleetEvent[] {
  const among = (one: Reported | undefined, other: Reported | undefined, type: 'pause' | 'resume') =>
    (one?.pauses ?? [])
      .filter(({ cluster }) => !other?.pauses?.some((pause) => pause.cluster === cluster))
      .map(
        ({ cluster, by, since, reason = '' }): FleetEvent => ({
          id: causeId(type, cluster, since),
          type,
          headline: `${cluster ? `Cluster ${cluster}` : 'The fleet'} is ${type === 'pause' ? `paused by ${by}` : 'resumed'}`,
          reason: type === 'pause' ? reason : '',
          revision: after.revision ?? '',
          namespaces: [],
          clusters: cluster ? [cluster] : [],
        }),
      );
  return [...among(after, before, 'pause'), ...among(before, after, 'resume')];
}

const attemptOf = (rollout: RolloutStatus, { records }: Reported): number | undefined =>
  records?.find((record) => rolloutName(record) === rolloutName(rollout))?.attempt;

function rolloutId(rollout: RolloutStatus, reported: Reported): string {
  const { version, revision, state, stage } = rollout;
  const hold = reported.holds?.find((one) => isStageOf(rollout, one));
  return causeId(rolloutName(rollout), version, revision, attemptOf(rollout, reported), state, stage, hold?.id);
}

export function rolloutEvents(before: Reported | undefined, after: Reported): FleetEvent[] {
  const earlier = new Map(before?.rollouts?.map((rollout) => [rolloutName(rollout), rollout]));
  return (after.rollouts ?? []).flatMap((rollout): FleetEvent[] => {
    const was = earlier.get(rolloutName(rollout));
    const { state, message, expeditedBy, namespace, source, revision, stages, stage } = rollout;
    // A retry may fail again before the next report.
    const isRetried = before?.records && hasFailed(rollout) && attemptOf(rollout, before) !== attemptOf(rollout, after);
    const isNews = was ? isNewsOf(was, rollout) || was.expeditedBy !== expeditedBy || isRetried : state !== 'Complete';
    if (!isNews) return [];
    const hold = after.holds?.find((one) => isStageOf(rollout, one));
    const detail = expeditedBy ? `${message} (expedited by ${expeditedBy})` : message;
    return [
      {
        id: rolloutId(rollout, after),
        type: ROLLOUT_EVENTS[state],
        headline: `Rollout ${rolloutHeadline(rollout)}`,
        detail,
        reason: detail,
        revision,
        source,
        namespaces: [namespace],
        clusters: stages.find(({ name }) => name === stage)?.clusters ?? [],
        command: hasFailed(rollout) ? retryCommand(rollout) : hold && `berth approve ${hold.id}`,
      },
    ];
  });
}
