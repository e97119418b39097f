import { type Block, code, paragraph, section } from '../document.ts';
import type { Report } from '../types.ts';
import { shortRevision } from '../words.ts';
import type { PageLabel } from './data.ts';

/** How the daemon stands with its remote. No report has this, since a report could not be pushed to say it. */
export interface GitStanding {
  /** The newest commit that was fetched. */
  readonly head?: string;
  /** When the remote last answered, as an ISO time. */
  readonly fetchedAt?: string;
  /** Why the remote is out of reach, redacted. */
  readonly error?: string;
  readonly statusPushFailing: boolean;
}

export function gitFindings(git: GitStanding, { revision, refused }: Report): PageLabel[] {
  const findings: PageLabel[] = [];
  if (git.error) findings.push({ label: 'Git is out of reach', tone: 'bad' });
  else if (git.statusPushFailing) findings.push({ label: 'The status cannot be pushed', tone: 'warn' });
  if (git.head && git.head !== revision && git.head !== refused)
    findings.push({ label: `Commit ${shortRevision(git.head)} is not in force yet`, tone: 'warn' });
  return findings;
}

export function gitSection({ error, fetchedAt, statusPushFailing }: GitStanding): Block[] {
  if (!error) {
    const effect = 'The status branch is out of date, and so is whatever reads it. The log says why.';
    return statusPushFailing ? section('The status cannot be pushed', paragraph(effect)) : [];
  }
  return section(
    'Git is out of reach',
    paragraph(error),
    paragraph(
      fetchedAt ? ['It last answered at ', code(fetchedAt), '.'] : 'It has not answered since Berth started.',
      ' Newer commits may be waiting there. Berth keeps to the commit in force, and goes on trying.',
    ),
  );
}
