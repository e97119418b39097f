import type { Binding, CopyStatus, Target } from '../../api/binding.ts';
import { digest, keyOf, type ResourceRef } from '../../api/object.ts';
import { sourceOf, storedParts } from '../../api/parts.ts';
import { unreadIn } from '../../api/tenancy.ts';
import { groupBy, NONE } from '../../lib/collections.ts';
import { explainable } from '../../plan/explain.ts';
import { idIn } from '../../plan/item.ts';
import { bindingsBySource, idOfPart } from '../../plan/sources/parts.ts';
import type { PlannedBinding } from '../../plan/types.ts';
import { copyState, objectStateOf, placesOf, STATES, shownState } from '../health.ts';
import type { Report } from '../types.ts';
import type { CellMark, PageCluster, PageLabel, PageRow } from './data.ts';

const HELD: PageLabel = { label: 'Held', tone: 'warn' };
const NO_POLICY: PageLabel = { label: 'No policy', tone: 'quiet' };
const NOT_DELIVERED: PageLabel = { label: 'Not delivered', tone: 'quiet' };
const ESTIMATE: PageLabel = { label: 'Estimate', tone: 'quiet' };

type ClusterColumns = ReadonlyMap<string, number>;
type MarkedTarget = Target & { readonly mark: CellMark };

const columnsOf = (clusters: readonly PageCluster[]): ClusterColumns =>
  new Map(clusters.map(({ name }, at) => [name, at]));

function cellsOf(targets: readonly MarkedTarget[], columns: ClusterColumns): string {
  return targets
    .filter(({ name }) => columns.has(name))
    .map(({ name, mark, replicas = '' }) => `${columns.get(name)}:${mark}:${replicas}`)
    .join(' ');
}

function rowOf(resource: ResourceRef, source: string | undefined, state: PageLabel | undefined, cells = ''): PageRow {
  const { kind, namespace, name } = resource;
  return { id: idIn(source, keyOf(resource)), kind, namespace, name, source, state, cells };
}

/** Adds what is in Git and has no row yet, so that a search finds it and its details say why it runs nowhere. */
function* addUnplaced(rows: Map<string, PageRow>, plan: Report['plan']): Generator<void> {
  for (const { resource, source } of explainable(plan)) {
    const row = rowOf(resource, source, NO_POLICY);
    if (!rows.has(row.id)) rows.set(row.id, row);
    yield;
  }
}

export function planRows(
  plan: Report['plan'],
  clusters: readonly PageCluster[],
  estimated: ReadonlySet<string>,
): Map<string, PageRow> {
  const columns = columnsOf(clusters);
  const rows = new Map<string, PageRow>();
  for (const binding of bindingsBySource(plan)) {
    const row = plannedRow(binding, columns, estimated.has(binding.key) ? ESTIMATE : undefined);
    rows.set(row.id, row);
  }
  Array.from(addUnplaced(rows, plan));
  return rows;
}

function plannedRow(binding: PlannedBinding, columns: ClusterColumns, state: PageLabel | undefined): PageRow {
  const { resource, sourceName, scheduled, clusters, delivered = clusters } = binding;
  const targets = delivered.map((target): MarkedTarget => ({ ...target, mark: 'placed' }));
  return rowOf(resource, sourceName, scheduled ? state : STATES.unschedulable, cellsOf(targets, columns));
}

/** A stored binding keeps its identity until it changes, so most rows are made once. */
const madeRows = new WeakMap<Binding, { context: string; held: string; row: PageRow }>();

/** In steps, so that the daemon can do other work between them. */
export function* fleetRows(report: Report, clusters: readonly PageCluster[]): Generator<void, Map<string, PageRow>> {
  const columns = columnsOf(clusters);
  const sight = { observed: report.observed, unread: unreadIn(report) };
  const context = digest(JSON.stringify([[...columns.keys()], sight]), 16);
  const holding = report.changes.removals.filter(({ held }) => held);
  const heldByKey = groupBy(holding, ({ resource }) => keyOf(resource));
  const rows = new Map<string, PageRow>();
  for (const binding of report.live.bindings) {
    const removals = (heldByKey.size > 0 && heldByKey.get(keyOf(binding.spec.resource))) || NONE;
    const heldOn = removals.map(({ cluster }) => cluster);
    const held = heldOn.join();
    for (const part of storedParts(binding)) {
      let made = madeRows.get(part);
      if (made?.context !== context || made.held !== held) {
        made = { context, held, row: storedRow(part, columns, heldOn, sight) };
        madeRows.set(part, made);
      }
      rows.set(made.row.id, made.row);
    }
    yield;
  }
  for (const binding of bindingsBySource(report.plan)) {
    const id = idOfPart(binding);
    if (!rows.has(id)) rows.set(id, plannedRow(binding, columns, NOT_DELIVERED));
    yield;
  }
  yield* addUnplaced(rows, report.plan);
  return rows;
}

function markOf(copy: CopyStatus | undefined, observed: boolean): CellMark {
  const tone = copy && copyState(copy).tone;
  return tone === 'bad' ? 'failed' : tone === 'good' ? 'healthy' : observed ? 'unknown' : 'placed';
}

function storedRow(
  binding: Binding,
  columns: ClusterColumns,
  heldOn: readonly string[],
  { observed, unread }: { observed: boolean; unread: readonly string[] },
): PageRow {
  // The last that was seen of an unread source's copies may be old.
  const isFollowed = !unread.includes(sourceOf(binding) ?? '');
  const { resource, gracefulEvictionTasks = [] } = binding.spec;
  const copies = new Map(binding.status?.aggregatedStatus?.map((copy) => [copy.clusterName, copy]));
  const staying = placesOf(binding).map(
    ({ name, replicas }): MarkedTarget => ({
      name,
      replicas,
      mark: markOf(isFollowed ? copies.get(name) : undefined, observed),
    }),
  );
  const leaving = gracefulEvictionTasks.map(
    ({ fromCluster: name, replicas }): MarkedTarget => ({
      name,
      // A task keeps the share, and what runs may be an override's count.
      replicas: replicas && (copies.get(name)?.status?.replicas ?? replicas),
      mark: heldOn.includes(name) ? 'held' : 'leaving',
    }),
  );
  // Under Karmada it is the template's removal that is held, on a control plane that has no column.
  const isHeld = leaving.some(({ mark }) => mark === 'held') || heldOn.some((name) => !columns.has(name));
  const isTroubled = STATES[objectStateOf(binding).state].tone === 'bad';
  const state = isHeld && !isTroubled ? HELD : shownState(binding, observed, unread);
  return rowOf(resource, sourceOf(binding), state, cellsOf([...staying, ...leaving], columns));
}
