import { isDeepStrictEqual } from 'node:util';
import type { Binding, Target } from '../api/binding.ts';
import { type Cluster, TRAFFIC_CONTROL } from '../api/cluster.ts';
import { findCondition } from '../api/common.ts';
import { compareText, describe, keyOf } from '../api/object.ts';
import type { Live } from '../api/repository.ts';
import { type RolloutStatus, rolloutName } from '../api/rollout-record.ts';
import { CAUSE_ANNOTATION, deliveredBy, storedShares } from '../api/stored.ts';
import { sameItems } from '../lib/collections.ts';
import { scrubUrls } from '../lib/redact.ts';
import { shareOn } from '../plan/autoscaling/shares.ts';
import { namesOf, sameTargets } from '../plan/targets.ts';
import { printable } from './document.ts';
import { objectStateOf, STATES } from './health.ts';
import { replicasMoved } from './outcome.ts';
import { isNewsOf, rolloutHeadline } from './rollouts.ts';
import { isStageChange } from './staged.ts';
import { plainText } from './terminal.ts';
import type { Report } from './types.ts';
import { changedTargetsText, counted, number, placesText, shortRevision, targetsText } from './words.ts';

const MOST_LINES = 100;
const LONGEST_LINE = 400;
const LONGEST_SUBJECT = 72;

/** In the order in which they are told. */
const VERBS = ['cluster', 'rollout', 'remove', 'move', 'scale', 'place', 'health'] as const;

interface Event {
  readonly verb: (typeof VERBS)[number];
  /** Serves as the subject when this is the only event of its kind. */
  readonly headline: string;
  readonly detail?: string;
}

/** What an earlier report showed. */
export interface Reported extends Live {
  readonly rollouts?: readonly RolloutStatus[];
}

/** Says what moved and why, since the state that was last published. */
export function statusCommitMessage(before: Reported | undefined, report: Report): string {
  const events = [
    ...(before ? clusterEvents(before.clusters, report.live.clusters) : []),
    ...rolloutEvents(before?.rollouts, report.rollouts),
    ...bindingEvents(before, report),
  ];
  events.sort((a, b) => VERBS.indexOf(a.verb) - VERBS.indexOf(b.verb) || compareText(a.headline, b.headline));
  const lines = events
    .slice(0, MOST_LINES)
    .map(({ headline, detail }) => `- ${headline}${detail ? `: ${detail}` : ''}`);
  if (events.length > MOST_LINES) lines.push(`- and ${number(events.length - MOST_LINES)} more`);
  const standing = [
    ...(report.refused ? [`Commit ${shortRevision(report.refused)} is refused for its errors.`] : []),
    ...(report.standings ?? []).flatMap(({ name, refused }) =>
      refused ? `Commit ${shortRevision(refused)} is refused for the source ${name}.` : [],
    ),
    ...report.holds.map(({ id, reason }) => `Hold ${id} waits for approval: ${reason}`),
    ...report.pauses.map(({ cluster, by }) => `${cluster ? `Cluster ${cluster}` : 'The fleet'} is paused by ${by}.`),
  ];
  const paragraphs = [[subjectOf(events, report)], lines, standing, [`Source-Revision: ${report.revision}`]];
  return `${paragraphs
    .filter((paragraph) => paragraph.length)
    .map((paragraph) => paragraph.map(inert).join('\n'))
    .join('\n\n')}\n`;
}

/** Forges act on mentions and on "fixes #1" in commit messages too. */
function inert(line: string): string {
  const short = line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line;
  return printable(scrubUrls(short)).replace(/[@#!](?=\w)/g, '$&\u2060');
}

function subjectOf(events: readonly Event[], report: Report): string {
  const phrases = VERBS.flatMap((verb) => {
    const [first, ...rest] = events.filter((event) => event.verb === verb);
    if (!first || (verb === 'health' && first !== events[0])) return [];
    const isNoted = verb === 'cluster' || verb === 'rollout';
    const many = counted(rest.length + 1, isNoted ? `${verb} change` : 'object');
    const brief = isNoted ? `note ${many}` : verb === 'health' ? `note the health of ${many}` : `${verb} ${many}`;
    return [
      { brief, full: rest.length ? brief : first.headline.replace(/^(Rollout|Place|Move|Scale|Remove) /, `${verb} `) },
    ];
  });
  const full = phrases.map((phrase) => phrase.full).join('; ');
  const subject = full.length <= LONGEST_SUBJECT ? full : phrases.map((phrase) => phrase.brief).join('; ');
  if (subject) return subject.replace(/^./, (letter) => letter.toUpperCase());
  if (report.refused) return `Report that ${shortRevision(report.refused)} is refused`;
  return `Update the report at ${shortRevision(report.revision)}`;
}

function clusterEvents(before: readonly Cluster[], after: readonly Cluster[]): Event[] {
  const earlier = new Map(before.map((cluster) => [cluster.metadata.name, cluster]));
  const event = (name: string, news: string): Event => ({ verb: 'cluster', headline: `Cluster ${name} ${news}` });
  const events = after.flatMap((cluster) => {
    const { name } = cluster.metadata;
    const was = earlier.get(name);
    earlier.delete(name);
    return (was ? clusterNews(was, cluster) : ['joined']).map((news) => event(name, news));
  });
  return [...events, ...[...earlier.keys()].map((name) => event(name, 'left'))];
}

function clusterNews(before: Cluster, after: Cluster): string[] {
  const facts = [
    ({ status }: Cluster) =>
      findCondition(status?.conditions, 'Ready')?.status === 'True' ? 'is ready' : 'is not ready',
    ({ status }: Cluster) =>
      status?.remedyActions?.includes(TRAFFIC_CONTROL) ? 'has its traffic blocked' : 'takes traffic again',
    ({ spec }: Cluster) =>
      spec?.taints?.length
        ? `is tainted ${spec.taints.map(({ key, effect }) => `${key}:${effect}`).join(', ')}`
        : 'is no longer tainted',
  ];
  return facts.filter((fact) => fact(before) !== fact(after)).map((fact) => fact(after));
}

function rolloutEvents(before: readonly RolloutStatus[] = [], after: readonly RolloutStatus[] = []): Event[] {
  const earlier = new Map(before.map((rollout) => [rolloutName(rollout), rollout]));
  return after.flatMap((rollout): Event[] => {
    const was = earlier.get(rolloutName(rollout));
    const { state, message, expeditedBy } = rollout;
    if (was ? !isNewsOf(was, rollout) && was.expeditedBy === expeditedBy : state === 'Complete') return [];
    const detail = expeditedBy ? `${message} (expedited by ${expeditedBy})` : message;
    return [{ verb: 'rollout', headline: `Rollout ${rolloutHeadline(rollout)}`, detail }];
  });
}

function bindingEvents(before: Live | undefined, { live, plan }: Report): Event[] {
  const gone = new Set(before?.bindings);
  const changed = live.bindings.filter((binding) => !gone.delete(binding));
  const earlier = new Map([...gone].map((binding) => [keyOf(binding.spec.resource), binding]));
  const causes = new Map(plan.bindings.filter(({ cause }) => cause).map(({ key, cause }) => [key, cause]));
  const events = changed.flatMap((binding) => {
    const key = keyOf(binding.spec.resource);
    const was = earlier.get(key);
    earlier.delete(key);
    const cause = binding.metadata.annotations?.[CAUSE_ANNOTATION];
    return (
      placementEvent(was, binding, causes.get(key) ?? cause) ??
      shareEvent(was, binding, cause) ??
      healthEvent(was, binding) ??
      []
    );
  });
  for (const binding of earlier.values()) {
    const { spec } = binding;
    const places = [
      ...deliveredBy(binding),
      ...(spec.gracefulEvictionTasks ?? []).map((task) => ({ name: task.fromCluster })),
    ];
    events.push({
      verb: 'remove',
      headline: `Remove ${describe(spec.resource)}`,
      detail: `was on ${plainText(targetsText(places))}`,
    });
  }
  return events;
}

function placementEvent(before: Binding | undefined, after: Binding, cause: string | undefined): Event | undefined {
  const [from, to] = [deliveredBy(before), deliveredBy(after)];
  if (sameTargets(from, to) || !to.length) return undefined;
  const name = describe(after.spec.resource);
  if (isStageChange(before, after)) {
    return { verb: 'place', headline: `Place ${name}`, detail: `${plainText(targetsText(to))} (by its rollout)` };
  }
  const why = cause ? ` (${cause})` : '';
  if (!from.length)
    return { verb: 'place', headline: `Place ${name}`, detail: `${plainText(targetsText(to))}${before ? why : ''}` };
  const detail = `${plainText([changedTargetsText(from, to), ' -> ', changedTargetsText(to, from)])}${why}`;
  return isScaling(from, to)
    ? { verb: 'scale', headline: `Scale ${name}`, detail }
    : { verb: 'move', headline: `Move ${name}`, detail };
}

function shareEvent(before: Binding | undefined, after: Binding, cause: string | undefined): Event | undefined {
  const [from, to] = [storedShares(before), storedShares(after)];
  if (!from || !to || isDeepStrictEqual(from, to)) return undefined;
  const changed = deliveredBy(after).filter(({ name }) => !isDeepStrictEqual(shareOn(from, name), shareOn(to, name)));
  const detail = `${plainText(placesText(changed, to))}${cause ? `, since ${cause}` : ''}`;
  return { verb: 'scale', headline: `Scale ${describe(after.spec.resource)}`, detail };
}

/** The same clusters, none of which gains what another loses. */
function isScaling(from: readonly Target[], to: readonly Target[]): boolean {
  return sameItems(namesOf(from), namesOf(to)) && replicasMoved(from, to) === 0;
}

function healthEvent(before: Binding | undefined, after: Binding): Event | undefined {
  const { state, detail } = objectStateOf(after);
  if (state === (before ? objectStateOf(before).state : 'unknown')) return undefined;
  const news = state === 'unknown' ? 'has no known health' : `is ${STATES[state].label.toLowerCase()}`;
  return { verb: 'health', headline: `${describe(after.spec.resource)} ${news}`, detail };
}
