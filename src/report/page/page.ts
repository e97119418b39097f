import type { Binding } from '../../api/binding.ts';
import { compareText, keyOf } from '../../api/object.ts';
import { sourceOf, storedParts } from '../../api/parts.ts';
import { unreadIn } from '../../api/tenancy.ts';
import { idIn } from '../../plan/item.ts';
import { bindingsBySource } from '../../plan/sources/parts.ts';
import { paragraph } from '../document.ts';
import { fleetOf } from '../fleet.ts';
import { objectStateOf, placesOf, STATES, shownState } from '../health.ts';
import { type PlanView, planSummary, skippedSection, unschedulableSection } from '../plan-document.ts';
import { quotasSection } from '../quotas.ts';
import { problemsSection, trafficSections } from '../sections.ts';
import { statusOf } from '../status.ts';
import { attentionBlocks, completeRollouts, sourcesSection } from '../status-document.ts';
import type { Report } from '../types.ts';
import { detailsOf } from './details.ts';
import type { Row } from './grid.ts';
import { layOut } from './layout.ts';

type Cell = Row['cells'][number];

/** Of each list and table around the grid. */
const MOST_ROWS = 500;
/** Of each table in an explanation, when the page carries them all. */
const MOST_CARRIED_ROWS = 20;

/**
 * The daemon's page. A server should pass each request's `query`: the page then asks `?explain=KEY` for the one
 * explanation that is clicked, and this answers that too. Without it, the page carries every explanation.
 */
export function fleetPage(report: Report, query?: URLSearchParams): string {
  const stored = new Map(
    report.live.bindings.flatMap(storedParts).map((part) => [idIn(sourceOf(part), keyOf(part.spec.resource)), part]),
  );
  const unread = unreadIn(report);
  const details = detailsOf(report.plan, stored, query ? MOST_ROWS : MOST_CARRIED_ROWS, {
    rollouts: report.state.rollouts,
    unread,
  });
  const asked = query?.get('explain');
  if (asked) return details(asked).join('');

  const status = statusOf(report);
  const rows = new Map(
    bindingsBySource(report.plan)
      .map(plannedRow)
      .map((row) => [row.key, row]),
  );
  for (const [key, binding] of stored) rows.set(key, storedRow(key, binding, report.observed, unread));
  return layOut({
    title: 'Fleet',
    above: attentionBlocks(status, report.live.bindings, MOST_ROWS),
    below: [
      ...sourcesSection(status, report.live.bindings, MOST_ROWS),
      ...completeRollouts(status, MOST_ROWS),
      ...quotasSection(status.quotas, MOST_ROWS),
      ...trafficSections(status, MOST_ROWS),
      ...problemsSection('warning', status.problems, MOST_ROWS),
    ],
    clusters: status.clusters,
    rows: [...rows.values()].sort((a, b) => compareText(a.key, b.key)),
    details: query ? undefined : details,
  });
}

/** The same page for a plan that has not been delivered, as one file. */
export function planPage(view: PlanView): string {
  const { plan, problems, redactor } = view;
  const fleet = fleetOf(plan);
  const details = detailsOf(plan, new Map(), MOST_CARRIED_ROWS, {}, redactor);
  return layOut({
    title: 'Plan',
    above: [
      paragraph(planSummary(view, fleet.clusters)),
      ...problemsSection('error', problems, MOST_ROWS),
      ...unschedulableSection('Unschedulable', plan, redactor, MOST_ROWS),
    ],
    below: [
      ...quotasSection(fleet.quotas, MOST_ROWS),
      ...trafficSections(fleet, MOST_ROWS),
      ...problemsSection('warning', problems, MOST_ROWS),
      ...skippedSection(view),
    ],
    clusters: fleet.clusters,
    rows: bindingsBySource(plan).map((binding) => {
      const row = plannedRow(binding);
      return !row.state && view.estimated.has(binding.key)
        ? { ...row, state: { label: 'Estimate', tone: 'quiet' } }
        : row;
    }),
    details: details,
  });
}

function plannedRow({
  key,
  resource,
  sourceName: source,
  scheduled,
  clusters,
  delivered = clusters,
}: Report['plan']['bindings'][number]): Row {
  return {
    key: idIn(source, key),
    resource,
    source,
    state: scheduled ? undefined : STATES.unschedulable,
    cells: delivered,
  };
}

function storedRow(key: string, binding: Binding, observed: boolean, unread: readonly string[]): Row {
  const { resource, gracefulEvictionTasks = [] } = binding.spec;
  const { troubled } = objectStateOf(binding);
  const cells = [
    ...placesOf(binding).map((to): Cell => (troubled.includes(to.name) ? { ...to, tone: 'bad' } : to)),
    ...gracefulEvictionTasks.map(({ fromCluster: name, replicas }): Cell => {
      // A task keeps the share, and what runs may be an override's count.
      const seen = binding.status?.aggregatedStatus?.find(({ clusterName }) => clusterName === name);
      return { name, replicas: replicas && (seen?.status?.replicas ?? replicas), tone: 'warn' };
    }),
  ];
  return { key, resource, source: sourceOf(binding), state: shownState(binding, observed, unread), cells };
}
