import type { Target } from '../api/binding.ts';
import { type ResourceRef, timestamp } from '../api/object.ts';
import { type Block, type Columns, code, note, table } from './document.ts';
import type { EventType, FleetEvent } from './events/types.ts';
import { shortRevision } from './words.ts';

/** An item of `berth log -o json`. What an event lacks is null. */
export interface LogEntry {
  readonly time: string;
  readonly revision: string;
  readonly resource: ResourceRef | null;
  readonly before: readonly Target[] | null;
  readonly after: readonly Target[] | null;
  readonly reason: string;
  readonly type: EventType;
  readonly message: string;
  readonly source?: string;
  readonly clusters: readonly string[];
  /** The commit of the status branch, which `--at` takes. */
  readonly report: string;
}

export function logEntryOf(event: FleetEvent, { oid, time }: { oid: string; time: number }): LogEntry {
  const { revision, resource = null, before = null, after = null, reason, type, headline, source, clusters } = event;
  const { detail = type === 'hold' || type === 'hold-ended' ? event.items?.slice(0, 3).join(', ') : reason } = event;
  const more = type.startsWith('hold') && (event.items?.length ?? 0) > 3 ? ' and more' : '';
  const message = detail ? `${headline}: ${detail}${more}` : headline;
  return {
    time: timestamp(time),
    revision,
    resource,
    before,
    after,
    reason,
    type,
    message,
    source,
    clusters,
    report: oid,
  };
}

const COLUMNS: Columns<LogEntry> = {
  Time: ({ time }) => time,
  Commit: ({ revision }) => (revision ? code(shortRevision(revision)) : ''),
  Source: ({ source }) => source ?? '',
  What: ({ message }) => message,
};

export function logDocument(entries: readonly LogEntry[]): Block[] {
  return entries.length > 0 ? table('change', entries, COLUMNS) : [note('The status branch tells of no such change.')];
}
