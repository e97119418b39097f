import { describe } from '../../api/object.ts';
import { type Block, type Columns, list, paragraph, state, table } from '../document.ts';
import { plainText } from '../terminal.ts';
import { namesText, objectText, shortRevision } from '../words.ts';
import type { ArrivingObject } from './format.ts';
import type { ArrivalVerdict } from './verdict.ts';

const ROWS = 50;

type Cause = ArrivingObject['causes'][number];

const COLUMNS: Columns<Cause & Pick<ArrivingObject, 'resource' | 'source'>> = {
  Object: ({ resource }) => objectText(resource),
  Source: ({ source }) => source ?? '',
  Clusters: ({ clusters }) => namesText(clusters),
  Why: ({ why }) => why,
};

/** With the first thing that it waits for. */
export function verdictLine(commit: string, { summary, objects }: Pick<ArrivalVerdict, 'summary' | 'objects'>): string {
  const [object] = objects ?? [];
  const [cause] = object?.causes ?? [];
  const where = cause?.clusters.length ? ` on ${plainText(namesText(cause.clusters))}` : '';
  const first = object && cause ? ` ${describe(object.resource)}${where}: ${cause.why}` : '';
  return `Commit ${shortRevision(commit)} ${summary}${/[.?]$/.test(summary) ? '' : '.'}${first}`;
}

export function verdictDocument(
  commit: string,
  { outcome, summary, errors = [], objects = [] }: ArrivalVerdict,
): Block[] {
  const line = verdictLine(commit, { summary });
  const rows = objects.flatMap(({ resource, source, causes }) =>
    causes.map((cause) => ({ resource, source, ...cause })),
  );
  return [
    paragraph(
      outcome === 'waiting' ? state('warn', `Timed out. ${line}`) : state(outcome === 'arrived' ? 'good' : 'bad', line),
    ),
    ...list('error', errors, (error) => error, ROWS),
    ...table('cause', rows, COLUMNS, ROWS),
  ];
}
