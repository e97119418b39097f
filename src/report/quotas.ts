import { canonicalJson, sameJson } from '../api/object.ts';
import { defined, NONE } from '../lib/collections.ts';
import type { ExplainedQuota } from '../plan/quotas/explain.ts';
import type { PlannedQuota, QuotaResource } from '../plan/quotas/types.ts';
import type { Placements } from '../plan/types.ts';
import { type Block, type Columns, code, section, state, type Text, table } from './document.ts';

type QuotaName = Omit<PlannedQuota, 'resources'>;
type QuotaFigures = Omit<QuotaResource, 'name'>;

/** One resource of a quota, whose limit or usage a merge changes. */
export interface QuotaChange extends QuotaName {
  readonly resource: string;
  readonly before?: QuotaFigures;
  readonly after?: QuotaFigures;
}

const NAME_COLUMNS: Columns<QuotaName & { resource: string }> = {
  Quota: ({ namespace, name }) => code(`${namespace}/${name}`),
  Source: ({ source = '' }) => source,
  Resource: ({ resource }) => code(resource),
};

function usageText({ hard, used, wanted, over }: QuotaFigures): Text {
  if (used === undefined) return `${hard}, not counted`;
  const text = `${used} of ${hard}`;
  return [over ? state('warn', `${text}, over`) : text, wanted ? ['; ', state('bad', `${wanted} asked for`)] : ''];
}

const rowsOf = <Quota extends PlannedQuota>(quotas: readonly Quota[]) =>
  quotas.flatMap(({ namespace, name, source, resources }) =>
    (resources as Quota['resources'][number][]).map(({ name: resource, ...figures }) => ({
      subject: defined({ namespace, name, source, resource }),
      figures,
    })),
  );

export function quotasSection(quotas: readonly ExplainedQuota[] = NONE, most?: number): Block[] {
  const rows = rowsOf(quotas).map(({ subject, figures }) => ({ ...subject, ...figures }));
  const columns: Columns<(typeof rows)[number]> = {
    ...NAME_COLUMNS,
    Used: usageText,
    'By this': ({ own = '' }) => own,
  };
  return section('Quotas', table('limit', rows, columns, most));
}

export function quotaChanges(base: Placements, merged: Placements): QuotaChange[] {
  const byId = ({ quotas = NONE }: Placements) =>
    new Map(rowsOf(quotas).map((row) => [canonicalJson(row.subject), row]));
  const [earlier, later] = [byId(base), byId(merged)];
  return [...new Map([...earlier, ...later])].flatMap(([id, { subject }]) => {
    const [before, after] = [earlier.get(id)?.figures, later.get(id)?.figures];
    return sameJson(before ?? {}, after ?? {}) ? [] : defined({ ...subject, before, after });
  });
}

export function quotaChangesSection(changes: readonly QuotaChange[] = NONE): Block[] {
  const columns: Columns<QuotaChange> = {
    ...NAME_COLUMNS,
    Before: ({ before }) => (before ? usageText(before) : 'no limit'),
    After: ({ after }) => (after ? usageText(after) : 'no limit'),
  };
  return section('Quotas', table('limit', changes, columns));
}
