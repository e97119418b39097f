import type { Binding } from '../api/binding.ts';
import { TRAFFIC_CONTROL } from '../api/cluster.ts';
import { compareText, keyOf } from '../api/object.ts';
import { sourceOf, storedParts } from '../api/parts.ts';
import { storedShares } from '../api/stored.ts';
import { groupBy, sortedSet, sumOf } from '../lib/collections.ts';
import {
  type Block,
  type Columns,
  code,
  command,
  joined,
  list,
  note,
  paragraph,
  section,
  state,
  strong,
  type Text,
  table,
  title,
} from './document.ts';
import { objectStateOf, placesOf, STATES, shownState, stateText } from './health.ts';
import { quotasSection } from './quotas.ts';
import { hasFailed, isUnderWay, rolloutBlocks } from './rollouts.ts';
import { clustersSection, problemsSection, trafficSections } from './sections.ts';
import { keptNote, sourceFindings, sourceStateText, unreadSources, whereToApprove } from './source-status.ts';
import type { SourceSummary } from './status-format.ts';
import { bindingsFile, type Status } from './status-format.ts';
import { counted, namesText, number, objectText, placesText, replicasOf, shortRevision } from './words.ts';

const DELIVERY: Record<Status['mode'], string> = {
  direct: 'applied straight to the clusters',
  git: 'delivered through Git',
  karmada: 'delivered by Karmada',
};

export const PAUSES_HEADING = 'Paused';

const UNOBSERVED_NOTE = note(
  'Nothing observes the clusters, so this shows what was decided. Whether it has arrived and is healthy is not known, and a move shrinks as it grows. Give the daemon --members to see health.',
);

/** The state of a fleet for people, with what needs attention first. No table has more than `most` rows. */
export function statusDocument(status: Status, stored: readonly Binding[], most: number): Block[] {
  const bindings = inOrder(stored.flatMap(storedParts));
  const namespaces = bindings.length > most ? [...groupBy(bindings, ({ metadata }) => metadata.namespace)] : [];
  return [
    title('Fleet status'),
    ...attentionBlocks(status, bindings, most),
    ...clustersSection(status.clusters, most),
    ...sourcesSection(status, bindings, most),
    ...section('Namespaces', table('namespace', namespaces, NAMESPACE_COLUMNS, most)),
    ...section(
      'What runs where',
      table('object', bindings, placementColumns(status.observed, unreadSources(status)), most),
    ),
    ...completeRollouts(status, most),
    ...quotasSection(status.quotas, most),
    ...trafficSections(status, most),
    ...problemsSection('warning', status.problems, most),
  ];
}

/** The state at a glance, then whatever someone may have to act on. */
export function attentionBlocks(status: Status, bindings: readonly Binding[], most: number): Block[] {
  const rank = (binding: Binding) => Object.keys(STATES).indexOf(objectStateOf(binding).state);
  const troubled = inOrder(bindings.flatMap(storedParts).filter(isTroubled)).sort((a, b) => rank(a) - rank(b));
  return [
    ...glance(status, troubled.length),
    ...keptNote(status),
    ...problemsSection('error', status.problems, most),
    ...section('Waiting for approval', ...status.holds.map((hold) => holdBlocks(hold, status, most))),
    ...rolloutBlocks(status.rollouts?.filter(({ state }) => state !== 'Complete') ?? [], most),
    ...section(PAUSES_HEADING, table('pause', status.pauses, PAUSE_COLUMNS, most)),
    ...section('Needs attention', table('object', troubled, TROUBLE_COLUMNS, most)),
    ...section(
      'Waiting to be updated',
      table(
        'update',
        status.moves.filter(({ update }) => update),
        UPDATE_COLUMNS,
        most,
      ),
    ),
    ...section(
      'Moving',
      table(
        'move',
        status.moves.filter(({ update }) => !update),
        MOVE_COLUMNS,
        most,
      ),
    ),
  ];
}

export function completeRollouts({ rollouts = [] }: Status, most: number): Block[] {
  return rolloutBlocks(
    rollouts.filter(({ state }) => state === 'Complete'),
    most,
    'Complete rollouts',
  );
}

function inOrder(bindings: readonly Binding[]): Binding[] {
  return bindings
    .map((binding) => ({ binding, key: keyOf(binding.spec.resource) }))
    .sort((a, b) => compareText(a.key, b.key))
    .map(({ binding }) => binding);
}

function isTroubled(binding: Binding): boolean {
  return STATES[objectStateOf(binding).state].tone === 'bad';
}

function glance(status: Status, troubled: number): Block[] {
  const { counts, clusters, observed, refused, revision } = status;
  const size = [counted(counts.bindings ?? 0, 'object'), counted(counts.replicas ?? 0, 'replica')].join(', ');
  const inForce = ['Commit ', code(shortRevision(revision)), ` is in force, ${DELIVERY[status.mode]}.`];
  const blocks = [
    paragraph(joined(findings(status, troubled), ' · ')),
    paragraph(`${size} on ${counted(clusters.length, 'cluster')}. `, revision ? inForce : 'No commit is in force.'),
  ];
  if (refused) {
    const effect = [' Nothing of ', code(shortRevision(refused)), ' is delivered until its errors are mended.'];
    blocks.push(paragraph(strong('A later commit was refused.'), effect));
  }
  return observed ? blocks : [...blocks, UNOBSERVED_NOTE];
}

/** The first line: everything that is amiss, or that nothing is. */
function findings(status: Status, troubled: number): Text[] {
  const { counts, clusters, holds, pauses, moves, refused, observed, rollouts = [] } = status;
  const halted = rollouts.filter(({ state }) => state === 'Halted').length;
  const rolledBack = rollouts.filter(hasFailed).length - halted;
  const underWay = rollouts.filter(isUnderWay).length;
  const down = clusters.filter((cluster) => cluster.ready === false).length;
  const blocked = clusters.filter((cluster) => cluster.remedyActions.includes(TRAFFIC_CONTROL)).length;
  const unknown = observed ? (counts.unknown ?? 0) : 0;
  const updates = moves.filter(({ update }) => update).length;
  const fleetPaused = pauses.some((pause) => !pause.cluster);
  const found = [
    refused ? state('bad', 'Commit refused') : counts.errors && state('bad', counted(counts.errors, 'error')),
    ...sourceFindings(status),
    down && state('bad', `${counted(down, 'cluster')} not ready`),
    halted && state('bad', `${counted(halted, 'rollout')} halted`),
    rolledBack && state('bad', `${counted(rolledBack, 'rollout')} rolled back`),
    troubled && state('bad', `${counted(troubled, 'object')} in need of attention`),
    holds.length && state('warn', `${counted(counts.held ?? 0, 'change')} waiting for approval`),
    pauses.length && state('warn', fleetPaused ? 'Fleet paused' : `${counted(pauses.length, 'cluster')} paused`),
    blocked && state('warn', `Traffic blocked on ${counted(blocked, 'cluster')}`),
    underWay && state('warn', `${counted(underWay, 'rollout')} under way`),
    updates && state('warn', `${counted(updates, 'update')} waiting`),
    moves.length - updates && state('warn', `${counted(moves.length - updates, 'move')} under way`),
    unknown && state('quiet', `Health of ${counted(unknown, 'object')} not known yet`),
  ].filter((finding) => typeof finding === 'object');
  if (found.length) return found;
  if (!counts.bindings) return [state('quiet', 'Nothing is placed')];
  return [observed ? state('good', 'Everything is delivered and healthy') : state('good', 'Everything is placed')];
}

function holdBlocks(
  { id, reason, items, source }: Status['holds'][number],
  { sources }: Status,
  most: number,
): Block[] {
  const where = source === undefined ? '' : whereToApprove(sources?.find(({ name }) => name === source));
  return [
    paragraph(reason),
    ...list('held change', items, (item) => item, most),
    paragraph('To let exactly this go ahead, run the following and push', where, '. To drop it, revert the commit.'),
    command(`berth approve ${id}`),
  ];
}

const PAUSE_COLUMNS: Columns<Status['pauses'][number]> = {
  What: ({ cluster }) => (cluster ? code(cluster) : 'The whole fleet'),
  By: ({ by }) => code(by),
  Since: ({ since }) => code(since),
  Until: ({ until }) => (until ? code(until) : 'resumed'),
  Reason: ({ reason }) => reason ?? '',
};

const TROUBLE_COLUMNS: Columns<Binding> = {
  Object: ({ spec }) => objectText(spec.resource),
  Source: (binding) => sourceOf(binding) ?? '',
  State: (binding) => stateText(STATES[objectStateOf(binding).state]),
  Why: (binding) => objectStateOf(binding).why,
};

const MOVE_COLUMNS: Columns<Status['moves'][number]> = {
  Object: ({ resource }) => objectText(resource),
  Leaving: ({ from }) => namesText(from),
  'Going to': ({ to }) => namesText(to),
  'Waiting for': ({ waitingFor }) => waitingFor,
};

const UPDATE_COLUMNS: typeof MOVE_COLUMNS = {
  Object: ({ resource }) => objectText(resource),
  On: ({ to }) => namesText(to),
  'Waiting for': ({ waitingFor }) => waitingFor,
};

const GROUP_COLUMNS: Columns<[subject: unknown, group: Binding[]]> = {
  Objects: ([, group]) => number(group.length),
  Replicas: ([, group]) => number(sumOf(group, (binding) => replicasOf(placesOf(binding)))),
  'Need attention': ([, group]) =>
    group.some(isTroubled) ? state('bad', number(group.filter(isTroubled).length)) : '',
};

const NAMESPACE_COLUMNS: Columns<[namespace: string | undefined, group: Binding[]]> = {
  Namespace: ([namespace]) => ({ file: bindingsFile(namespace), label: namespace ?? '(cluster-scoped)' }),
  ...GROUP_COLUMNS,
};

/** With no list of every copy, of which a large fleet has a million. */
function clustersOf(bindings: readonly Binding[]): string[] {
  const names = new Set<string>();
  for (const binding of bindings) for (const { name } of placesOf(binding)) names.add(name);
  return sortedSet(names);
}

const SOURCE_COLUMNS: Columns<[source: SourceSummary, group: Binding[]]> = {
  Source: ([{ name }]) => name,
  Repository: ([{ repo, branch = '' }]) => (repo ? [code(repo), ' ', code(branch)] : ''),
  Commit: ([{ state, revision }]) => (state && revision ? code(shortRevision(revision)) : ''),
  State: ([source]) => sourceStateText(source),
  Clusters: ([, group]) => namesText(clustersOf(group)),
  ...GROUP_COLUMNS,
};

export function sourcesSection({ sources = [] }: Status, bindings: readonly Binding[], most: number): Block[] {
  const groups = groupBy(sources.length > 0 ? bindings.flatMap(storedParts) : [], sourceOf);
  const rows = sources.map((source): [SourceSummary, Binding[]] => [source, groups.get(source.name) ?? []]);
  return section('Sources', table('source', rows, SOURCE_COLUMNS, most));
}

const placementColumns = (observed: boolean, unread: readonly string[]): Columns<Binding> => ({
  Object: ({ spec }) => objectText(spec.resource),
  Source: (binding) => sourceOf(binding) ?? '',
  State: (binding) => stateText(shownState(binding, observed, unread)),
  Where: (binding) => placesText(placesOf(binding), storedShares(binding)),
});
