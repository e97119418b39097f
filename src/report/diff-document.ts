import { describe, keyOf } from '../api/object.ts';
import type { Removal } from '../decide/types.ts';
import { findNamed, groupBy } from '../lib/collections.ts';
import { namesOf, sameTargets } from '../plan/targets.ts';
import { someOf } from '../plan/words.ts';
import type { Comparison, EncryptedChange, LiveOrigin } from './comparison.ts';
import {
  type Block,
  code,
  command,
  joined,
  note,
  paragraph,
  section,
  state,
  strong,
  type Text,
  table,
} from './document.ts';
import type { PlacementChange, Unschedulable } from './effects.ts';
import type { FleetChange } from './fleet-diff.ts';
import { toMarkdown } from './markdown.ts';
import { orderSection } from './order.ts';
import { quotaChangesSection } from './quotas.ts';
import { rolloutPreviewSection } from './rollout-preview.ts';
import { ESTIMATE_NOTE, problemsSection } from './sections.ts';
import { plainText } from './terminal.ts';
import { changedTargetsText, counted, duration, namesText, number, objectText, targetsText } from './words.ts';

const GITHUB_COMMENT_LIMIT = 65_536;

type Removals = [Removal, ...Removal[]];

export function hasChanges(comparison: Comparison): boolean {
  const { changes, removals, holds, fleet, summary, rollouts, encrypted = [] } = comparison;
  return (
    rollouts.length + changes.length + removals.length + fleet.length + encrypted.length + summary.newlyUnschedulable >
      0 ||
    holds.some((hold) => hold.new) ||
    comparison.quotas !== undefined
  );
}

/** The one line that leads a preview. It contains no text from the repository. */
export function diffHeadline(comparison: Comparison): string {
  const { changed, replicasMoved, removals, newlyUnschedulable, errors } = comparison.summary;
  if (comparison.refused) return `${counted(errors, 'error')}: nothing would be delivered`;
  const held = comparison.heldBack?.length;
  const tail = [
    ...(errors ? [counted(errors, 'error')] : []),
    ...(held ? [`${counted(held, 'source')} held back`] : []),
  ];
  if (!hasChanges(comparison)) return ['No changes', ...tail].join(', ');
  return [
    `${counted(changed, 'workload')} changed`,
    `${counted(replicasMoved, 'replica')} moved`,
    counted(removals, 'removal'),
    `${number(newlyUnschedulable)} newly unschedulable`,
    ...(comparison.encrypted ? [`${counted(comparison.encrypted.length, 'encrypted file')} changed`] : []),
    ...(comparison.rollouts.length > 0 ? [counted(comparison.rollouts.length, 'rollout')] : []),
    ...tail,
  ].join(', ');
}

export function diffDocument(comparison: Comparison): Block[] {
  const { problems, manifests, fleet } = comparison;
  const inherited = (severity: string) => problems.filter((found) => found.severity === severity && !found.new).length;
  const brought = problems.filter((problem) => problem.new);
  const old = inherited('warning');
  const folds = manifests.map(({ resource, clusters, sources, against, patch }) => ({
    summary: `${describe(resource)}${sources ? ` (${someOf(sources)})` : ''} on ${plainText(namesText(clusters))}${against ? `, new there and compared with ${against}` : ''}`,
    patch,
  }));
  return [
    paragraph(strong(diffHeadline(comparison))),
    note(liveText(comparison.live)),
    ...heldBackBlocks(comparison),
    ...section('Removals', gateBlocks(comparison), removalsTable(comparison)),
    ...problemsSection('error', problems),
    ...(inherited('error') ? [note(`The base has ${inherited('error')} of these too.`)] : []),
    ...section('Unschedulable', unschedulableTable(comparison.unschedulable)),
    ...quotaChangesSection(comparison.quotas),
    ...rolloutPreviewSection(comparison.rollouts),
    ...section('Placement', changesBlocks(comparison.changes)),
    ...orderSection(comparison.order),
    ...section('Encrypted files', encryptedTable(comparison.encrypted)),
    ...section('Manifests', folds.length ? [{ type: 'folds', noun: 'manifest diff', items: folds }] : []),
    ...section('Clusters', fleetTable(fleet.filter(({ kind }) => kind === 'Cluster'))),
    ...section('Services and traffic', fleetTable(fleet.filter(({ kind }) => kind !== 'Cluster'))),
    ...problemsSection('warning', brought),
    ...(old ? [note(`Not repeated here: ${counted(old, 'warning')} that the base has too.`)] : []),
  ];
}

/**
 * A preview for a pull request. It fits `limit` whether a forge counts characters or bytes; removals get the room
 * first, and each section says what was cut from it.
 */
export function diffMarkdown(comparison: Comparison, limit = GITHUB_COMMENT_LIMIT): string {
  return toMarkdown(diffDocument(comparison), limit);
}

function heldBackBlocks({ heldBack = [] }: Comparison): Block[] {
  const namesIf = (isNew: boolean) => heldBack.filter((one) => one.new === isNew).map(({ source }) => source);
  const [brought, others] = [namesIf(true), namesIf(false)];
  const effect = '. Each stays at its last good commit, and everything else goes ahead.';
  return [
    ...(brought.length > 0 ? [paragraph('Its errors hold back only ', namesText(brought), effect)] : []),
    ...(others.length > 0 ? [note('Left as they are, for no error of this change: ', namesText(others), '.')] : []),
  ];
}

function encryptedTable(changes: readonly EncryptedChange[] = []): Block[] {
  return table('encrypted file', changes, {
    File: ({ file }) => code(file),
    Change: ({ change }) => change,
    Note: ({ complete }) =>
      complete ? 'Its values are not shown.' : 'A preview does not decrypt, so it may do more than is shown here.',
  });
}

function liveText(live: LiveOrigin | undefined): Text {
  if (!live) return 'No live state was found, so the base is taken as delivered and every cluster as ready.';
  return ['Live state from ', code(live.name), `, last changed ${duration(live.ageMs)} ago.`];
}

function gateBlocks({ holds, removals }: Comparison): Block[] {
  const deletes = removals.some(({ release }) => !release);
  if (!holds.length && removals.some(({ held }) => held)) return [paragraph('Some are held when their stage comes.')];
  if (!holds.length) return deletes ? [paragraph('The removal gate lets these through.')] : [];
  return holds.flatMap((hold) => [
    paragraph(
      state(
        'warn',
        `The gate ${hold.new ? 'will hold' : 'already holds'} ${counted(hold.items.length, hold.isStage ? 'update' : 'removal')}.`,
      ),
      ` ${hold.reason} Everything else goes ahead. To approve exactly these, run this and push:`,
    ),
    command(`berth approve ${hold.id}`),
  ]);
}

function removalsTable({ removals, changes }: Comparison): Block[] {
  const byKey = groupBy(changes, ({ resource }) => keyOf(resource));
  const changeOf = ({ resource, cluster }: Removal) => {
    const all = byKey.get(keyOf(resource));
    return all?.find(({ before }) => findNamed(before, cluster)) ?? all?.[0];
  };
  const rest = ([removal]: Removals) => namesOf(changeOf(removal)?.after ?? []);
  const rows = [
    ...groupBy(
      removals,
      (one) =>
        `${keyOf(one.resource)} ${changeOf(one)?.source} ${one.held} ${one.release} ${one.usedBy && keyOf(one.usedBy)}`,
    ).values(),
  ];
  // What goes for good comes first, since a long table is cut from its end.
  rows.sort((a, b) => Number(rest(a).length > 0) - Number(rest(b).length > 0));
  return table('removed object', rows, {
    Object: ([{ resource }]) => objectText(resource),
    Source: ([removal]) => changeOf(removal)?.source ?? '',
    From: (row) => namesText(row.map(({ cluster }) => cluster).sort()),
    Outcome: ([removal]) => outcomeText(removal),
    'Runs on afterwards': (row) => namesText(rest(row)),
  });
}

function outcomeText({ held, release, usedBy }: Removal): Text {
  if (held) return state('warn', 'Held');
  if (release) return state('quiet', 'Released, left running');
  return [state('bad', 'Deleted'), usedBy ? [' once ', objectText(usedBy), ' is healthy'] : ''];
}

function unschedulableTable(entries: readonly Unschedulable[]): Block[] {
  const newFirst = entries.toSorted((a, b) => Number(b.new) - Number(a.new));
  return table('unschedulable object', newFirst, {
    Object: ({ resource }) => objectText(resource),
    Source: ({ source = '' }) => source,
    Since: (entry) => (entry.new ? state('bad', 'This change') : state('quiet', 'Before')),
    Why: ({ message, reason }) => message || reason,
  });
}

function changesBlocks(changes: readonly PlacementChange[]): Block[] {
  const stays = ({ before, after }: PlacementChange) => sameTargets(before, after);
  const counts = ({ before, after }: PlacementChange) => (after[0] ?? before[0])?.replicas !== undefined;
  const rank = (change: PlacementChange) => (stays(change) ? 2 : counts(change) ? 0 : 1);
  const ranked = changes.toSorted((a, b) => rank(a) - rank(b));
  const rows = table('changed workload', ranked, {
    Workload: ({ resource }) => objectText(resource),
    Source: ({ source = '' }) => source,
    Before: ({ before, after }) => changedTargetsText(before, after),
    After: (change) => [
      stays(change) ? 'the same' : changedTargetsText(change.after, change.before),
      change.estimate ? ' (estimate)' : '',
      change.autoscaled ? ['; autoscaled to ', targetsText(change.autoscaled)] : '',
    ],
    Cause: ({ cause, suspended }) => [cause, suspended ? ['; suspended on ', namesText(suspended)] : ''],
  });
  return changes.some((change) => change.estimate) ? [...rows, ESTIMATE_NOTE] : rows;
}

function fleetTable(changes: readonly FleetChange[]): Block[] {
  const only = (values: readonly string[], others: readonly string[]) => {
    const excluded = new Set(others);
    return namesText(values.filter((value) => !excluded.has(value)));
  };
  // A new object is one row, which lists all that it brings.
  const objects = groupBy(changes, ({ kind, namespace, name }) => `${kind} ${namespace} ${name}`);
  const rows = [...objects.values()].flatMap((group) => {
    const [first, ...facts] = group;
    const brings = facts.map(({ field, after }) => [`${field} `, namesText(after)]);
    return first.field === 'added'
      ? [{ ...first, gains: joined(brings, '; ') }]
      : group.map((change) => ({ ...change, gains: only(change.after, change.before) }));
  });
  return table('change', rows, {
    Object: (change) => objectText(change),
    What: ({ field }) => field,
    Gains: ({ gains }) => gains,
    Loses: ({ before, after }) => only(before, after),
  });
}
