import { type Binding, bindingsByKey } from '../../api/binding.ts';
import { describe } from '../../api/object.ts';
import { storedParts } from '../../api/parts.ts';
import { groupBy } from '../../lib/collections.ts';
import { code, type Text, type Tone } from '../document.ts';
import { eventsBetween } from '../events/events.ts';
import { objectEvents } from '../events/objects.ts';
import { EVENT_TYPES, type EventType, type FleetEvent, type Reported } from '../events/types.ts';
import { objectStateOf } from '../health.ts';
import type { Report } from '../types.ts';
import { number, objectText, shortRevision } from '../words.ts';
import type { PageEvent } from './data.ts';

/** Of one type between two reports, so that a large commit does not push all else off the timeline. */
const MOST_ALIKE = 20;
const OBJECTS_A_STEP = 100;

const TONES: Partial<Record<EventType, Tone>> = {
  refused: 'bad',
  hold: 'warn',
  pause: 'warn',
  'cluster-lost': 'bad',
  'cluster-back': 'good',
  'rollout-failed': 'bad',
  'rollout-waiting': 'warn',
  'rollout-complete': 'good',
  failover: 'warn',
  unschedulable: 'bad',
};

/** Only trouble gives a change of health a detail. */
const toneOf = ({ type, detail }: FleetEvent): Tone => (type === 'health' && detail ? 'bad' : (TONES[type] ?? 'quiet'));

function eventText({ headline, detail, resource }: FleetEvent): Text {
  const [before = '', after] = resource ? headline.split(describe(resource)) : [];
  return [
    resource && after !== undefined ? [before, objectText(resource), after] : headline,
    detail ? `: ${detail}` : '',
  ];
}

function commitTexts(before: Reported, after: Reported): Text[] {
  const inForce = (revision: string): Text => ['Commit ', code(shortRevision(revision)), ' is in force'];
  const earlier = new Map(before.sources?.map(({ name, revision }) => [name, revision]));
  const moved = after.sources?.filter(
    ({ name, revision }) => ![earlier.get(name), after.revision, ''].includes(revision),
  );
  return [
    ...(after.revision && after.revision !== before.revision ? [inForce(after.revision)] : []),
    ...(moved ?? []).map(({ name, revision }) => [inForce(revision), ` for the source ${name}`]),
  ];
}

/** Works out in small steps what is remembered of each binding, so that a report's status is then quick to make. */
export function* judgeBindings({ live }: Report): Generator<void> {
  for (const binding of live.bindings) {
    for (const part of storedParts(binding)) objectStateOf(part);
    yield;
  }
}

/** The same events as `eventsBetween` gives, with the objects taken a few at a time. */
function* eventsInSteps(before: Reported, after: Reported): Generator<void, FleetEvent[]> {
  const only = (reported: Reported, bindings: readonly Binding[]) => ({ ...reported, bindings });
  const events = eventsBetween(only(before, []), only(after, []));
  const gone = new Set(before.bindings);
  const changed = after.bindings.filter((binding) => !gone.delete(binding));
  const [earlier, later] = [bindingsByKey([...gone]), bindingsByKey(changed)];
  const keys = [...new Set([...later.keys(), ...earlier.keys()])].sort();
  while (keys.length > 0) {
    yield;
    const step = keys.splice(0, OBJECTS_A_STEP);
    const among = (all: typeof earlier) => step.flatMap((key) => all.get(key) ?? []);
    events.push(...objectEvents(only(before, among(earlier)), only(after, among(later))));
  }
  return events.sort((a, b) => EVENT_TYPES.indexOf(a.type) - EVENT_TYPES.indexOf(b.type));
}

/** What happened between two reports, with causes below their effects as on the page. */
export function* timelineBetween(before: Reported, after: Reported, time: number): Generator<void, PageEvent[]> {
  const alike = groupBy(yield* eventsInSteps(before, after), (event) => `${event.type} ${toneOf(event)}`);
  const entries = [...alike.values()].reverse().flatMap((events) => {
    const rest = events.length - MOST_ALIKE;
    const texts = events.slice(0, MOST_ALIKE).map(eventText);
    if (rest > 0) texts.push(`${number(rest)} more like these, which the status branch records.`);
    return texts.map((text) => ({ time, tone: toneOf(events[0]), text }));
  });
  return [...entries, ...commitTexts(before, after).map((text): PageEvent => ({ time, tone: 'quiet', text }))];
}
