import { sumOf } from '../../lib/collections.ts';
import { type Block, command, paragraph } from '../document.ts';
import { fleetOf } from '../fleet.ts';
import { type PlanView, planSummary, skippedSection, unschedulableSection } from '../plan-document.ts';
import { quotasSection } from '../quotas.ts';
import { ROLLOUTS_HEADING } from '../rollouts.ts';
import { problemsSection, trafficSections } from '../sections.ts';
import { statusOf } from '../status.ts';
import { attentionBlocks, PAUSES_HEADING, sourcesSection } from '../status-document.ts';
import type { Report } from '../types.ts';
import { shellWord } from '../words.ts';
import { labelsIn, pageClusters, withoutGoodNews } from './clusters.ts';
import type { CarriedDetails, PageSnapshot } from './data.ts';
import { detailsOf } from './details.ts';
import { type GitStanding, gitFindings, gitSection } from './git.ts';
import { fleetRows, planRows } from './rows.ts';
import { pageRollouts } from './stages.ts';
import { carriedDetails } from './updates.ts';

/** Of each list and table around the grid. */
const MOST_ROWS = 500;
/** A file carries every object's details, so a large fleet's have their tables cut to this. */
const MOST_CARRIED_ROWS = 20;
const MOST_CARRIED_COPIES = 100_000;

/** All that the daemon knows. */
export interface FleetView {
  readonly report: Report;
  readonly git: GitStanding;
}

/** The daemon's page, made in steps so that the daemon can do other work between them. */
export function* fleetSnapshot({ report, git }: FleetView): Generator<void, PageSnapshot> {
  // The rows need only the columns' order, and work out in small steps most of what the status then asks for.
  const rows = yield* fleetRows(report, pageClusters(fleetOf(report.plan, []).clusters, []));
  const status = statusOf(report);
  yield;
  const [[verdict, ...summary] = [], ...sections] = sectionsOf(
    attentionBlocks(status, report.live.bindings, MOST_ROWS),
  );
  const attention = sections.flatMap((blocks) => {
    const heading = textOf(blocks[0]);
    // The page draws rollouts stage by stage.
    if (heading === ROLLOUTS_HEADING) return [];
    return heading === PAUSES_HEADING ? [...blocks, ...resumeBlocks(report)] : blocks;
  });
  yield;
  const sources = [
    ...sourcesSection(status, report.live.bindings, MOST_ROWS),
    ...quotasSection(status.quotas, MOST_ROWS),
  ];
  yield;
  const parts = {
    findings: withoutGoodNews(labelsIn(textOf(verdict)), gitFindings(git, report)),
    summary,
    attention: [...gitSection(git), ...attention],
    warnings: problemsSection('warning', status.problems, MOST_ROWS),
    rollouts: pageRollouts(status.rollouts ?? []),
    clusters: pageClusters(status.clusters, report.pauses),
    sources,
    traffic: trafficSections(status, MOST_ROWS),
  };
  return { parts, rows };
}

const textOf = (block: Block | undefined) => (block && 'text' in block ? block.text : '');

/** Cut before each heading. The first part is what comes before any. */
function sectionsOf(blocks: readonly Block[]): Block[][] {
  const sections: Block[][] = [[]];
  for (const block of blocks) {
    if (block.type === 'heading') sections.push([]);
    sections.at(-1)?.push(block);
  }
  return sections;
}

function resumeBlocks({ pauses }: Report): Block[] {
  return [
    paragraph("To go on, run this with the hub's ", { code: '--kubeconfig' }, ':'),
    ...pauses.map(({ cluster }) => command(cluster ? `berth resume ${shellWord(cluster)}` : 'berth resume')),
  ];
}

/** Why one object of the fleet is where it is, and how it is doing. */
export const fleetDetails = (report: Report, id: string): Block[] => detailsOf(report.plan, MOST_ROWS, report)(id);

/** The same page for a plan that has not been delivered. */
export function planSnapshot(view: PlanView): PageSnapshot & { readonly details: CarriedDetails } {
  const { plan, problems, redactor, estimated } = view;
  const fleet = fleetOf(plan);
  const clusters = pageClusters(fleet.clusters, []);
  const rows = planRows(plan, clusters, estimated);
  const isLarge = sumOf(fleet.clusters, ({ objects }) => objects) > MOST_CARRIED_COPIES;
  const details = detailsOf(plan, isLarge ? MOST_CARRIED_ROWS : MOST_ROWS, undefined, redactor);
  const parts = {
    findings: [],
    summary: [paragraph(planSummary(view, fleet.clusters))],
    attention: [
      ...problemsSection('error', problems, MOST_ROWS),
      ...unschedulableSection('Unschedulable', plan, redactor, MOST_ROWS),
    ],
    warnings: [...problemsSection('warning', problems, MOST_ROWS), ...skippedSection(view)],
    rollouts: [],
    clusters,
    sources: quotasSection(fleet.quotas, MOST_ROWS),
    traffic: trafficSections(fleet, MOST_ROWS),
  };
  return { parts, rows, details: carriedDetails(rows.keys(), details) };
}
