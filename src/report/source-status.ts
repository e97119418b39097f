import { sourcesByName } from '../api/tenancy.ts';
import { scrubUrls } from '../lib/redact.ts';
import { type Block, code, joined, note, state, type Text } from './document.ts';
import type { StateLabel } from './health.ts';
import { branchOf } from './other-repositories.ts';
import type { SourceSummary, Status } from './status-format.ts';
import type { Report } from './types.ts';
import { counted, namesText, shortRevision } from './words.ts';

/** How a tenant, or a source in another repository, can stand. Worst first. */
export const SOURCE_STATES = {
  unread: { label: 'Unread', tone: 'bad' },
  unreachable: { label: 'Out of reach', tone: 'bad' },
  refused: { label: 'Refused', tone: 'bad' },
  pending: { label: 'Being read', tone: 'warn' },
  behind: { label: 'Behind', tone: 'bad' },
  current: { label: 'Current', tone: 'good' },
} as const satisfies Record<string, StateLabel>;
type SourceState = keyof typeof SOURCE_STATES;

export function sourceSummaries(report: Report): SourceSummary[] | undefined {
  const standings = new Map(report.standings?.map((standing) => [standing.name, standing]));
  return report.sources?.map((name) => {
    const standing = standings.get(name);
    if (!standing) return { name, revision: report.revision, refused: report.refused };
    const source = report.repository && sourcesByName(report.repository.config).get(name);
    return {
      name,
      revision: standing.revision ?? '',
      refused: standing.refused,
      ...(source?.repo !== undefined && { repo: scrubUrls(source.repo), branch: branchOf(source) }),
      namespaces: source?.namespaces,
      state: standing.state,
      unreachable: standing.isUnreachable,
      pending: standing.isPending,
      failingSince: report.failingSince?.get(name),
    };
  });
}

/** All that is true of it, worst first. None for a source that simply goes with the root. */
export function statesOf({ state, refused, unreachable, pending }: SourceSummary): SourceState[] {
  if (state === undefined) return [];
  const holds = { unread: state === 'unread', unreachable, refused, pending };
  const found = (Object.keys(holds) as (keyof typeof holds)[]).filter((name) => holds[name]);
  return found.length > 0 ? found : [state === 'current' ? 'current' : 'behind'];
}

export function sourceStateText(source: SourceSummary): Text {
  return joined(
    statesOf(source).map((name) => [
      state(SOURCE_STATES[name].tone, SOURCE_STATES[name].label),
      name === 'refused' ? [' ', code(shortRevision(source.refused ?? ''))] : '',
    ]),
  );
}

export const unreadSources = ({ sources = [] }: Pick<Status, 'sources'>): string[] =>
  sources.flatMap(({ name, state }) => (state === 'unread' ? name : []));

/** For the first line of the report. Each source counts once, by the worst of its states. */
export function sourceFindings({ sources = [] }: Status): Text[] {
  return Object.entries(SOURCE_STATES).flatMap(([name, { label, tone }]) => {
    const { length } = sources.filter((source) => statesOf(source)[0] === name);
    return length > 0 && name !== 'current' ? state(tone, `${counted(length, 'source')} ${label.toLowerCase()}`) : [];
  });
}

export function keptNote(status: Status): Block[] {
  const unread = unreadSources(status);
  const effect =
    '. Their objects stay as they are: not updated, moved, repaired or removed, and with their last known health.';
  return unread.length > 0 ? [note('No commit has been read of these sources: ', namesText(unread), effect)] : [];
}

/** Finishes "run this and push". Either repository can approve what is a source's own. */
export function whereToApprove(source: Pick<SourceSummary, 'repo' | 'branch'> | undefined): Text {
  if (!source?.repo) return ' to the main repository';
  return [' to ', code(source.branch ?? ''), ' of ', code(source.repo), ', or to the main repository'];
}
