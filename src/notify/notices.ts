import { timestamp } from '../api/object.ts';
import { matchesPattern } from '../api/tenancy.ts';
import { defined, groupBy, sortedSet } from '../lib/collections.ts';
import type { Redactor } from '../lib/redact.ts';
import { printable } from '../report/document.ts';
import type { FleetEvent } from '../report/events/types.ts';
import type { Notice } from '../report/outbox.ts';
import { counted, number } from '../report/words.ts';
import { NOTIFIED_EVENTS, type NoticeReceiver } from './receivers.ts';

/** With these a message stays under Slack's 3,000 characters a text, and Teams' 28 KB. */
const MOST_LINES = 10;
const LONGEST_LINE = 400;
const MOST_NAMES = 30;

type Audience = Pick<NoticeReceiver, 'events' | 'namespaces'>;

/** What concerns the whole fleet is in no namespace, so a receiver that has `namespaces` does not hear of it. */
function hears({ events = NOTIFIED_EVENTS as never, namespaces }: Audience, event: FleetEvent): boolean {
  const meets = (pattern: string) =>
    event.namespaces.some((own) => matchesPattern(pattern, own) || matchesPattern(own, pattern));
  return (events as readonly string[]).includes(event.type) && (namespaces?.some(meets) ?? true);
}

/** One notice for each cause that a receiver hears of, made only from the events that it may hear. */
export function noticesFor(
  audience: Audience,
  events: readonly FleetEvent[],
  now: number,
  redactor: Redactor,
): Notice[] {
  const clean = (text: string) => {
    const characters = [...printable(redactor.text(text))];
    return characters.slice(0, LONGEST_LINE).join('') + (characters.length > LONGEST_LINE ? '…' : '');
  };
  const heard = events.filter((event) => hears(audience, event));
  return Array.from(
    groupBy(heard, ({ id }) => id),
    ([id, group]) => {
      const [{ type, revision, source, command }] = group;
      const own = group.filter((event) => event.type === type);
      const isPartial = events.some((event) => event.id === id && event.type === type && !own.includes(event));
      const [title, ...all] = textOf(group[0], own, isPartial).filter(Boolean) as [string, ...string[]];
      const lines = all.slice(0, MOST_LINES).map(clean);
      return defined({
        id,
        type,
        time: timestamp(now),
        title: clean(title),
        lines: all.length > MOST_LINES ? [...lines, `and ${number(all.length - MOST_LINES)} more`] : lines,
        command: command && clean(command),
        revision,
        source: own.every((event) => event.source === source) ? source : undefined,
        namespaces: sortedSet(own.flatMap(({ namespaces }) => namespaces)).slice(0, MOST_NAMES),
        clusters: sortedSet(own.flatMap(({ clusters }) => clusters)).slice(0, MOST_NAMES),
        resources: own.flatMap(({ resource }) => resource ?? []).slice(0, MOST_NAMES),
      });
    },
  );
}

/** The title, and then the lines. */
function textOf(first: FleetEvent, events: readonly FleetEvent[], isPartial: boolean): string[] {
  const { type, headline, reason } = first;
  const items = events.flatMap(({ items = [] }) => items);
  const lines = events.map((event) => `${event.headline}: ${event.detail}`);
  const many = counted(events.length, 'object');
  if (type === 'refused') return [headline, ...items];
  // A hold's reason counts and names what others have in it too.
  if (type === 'hold') return [headline, isPartial ? '' : reason, ...items];
  if (type === 'failover') {
    const left = first.before?.filter(({ name }) => !first.after?.some((target) => target.name === name)) ?? [];
    return [`Failover of ${many} from ${left.map(({ name }) => name).join(', ')}`, ...lines];
  }
  return type === 'unschedulable' && events.length > 1 ? [`${many} are unschedulable`, ...lines] : [headline, reason];
}
