import { canonicalJson } from '../api/object.ts';
import type { Live } from '../api/repository.ts';
import type { FleetState } from '../api/state.ts';
import { FORMAT } from '../api/stored.ts';
import { groupBy } from '../lib/collections.ts';
import { ARRIVING_FILE, VERSIONS_FILE } from './arrival/format.ts';
import { code, note } from './document.ts';
import { objectStateOf } from './health.ts';
import { stateJson, statusJson } from './json-file.ts';
import { toMarkdown } from './markdown.ts';
import { OUTBOX_FILE } from './outbox.ts';
import { statusOf } from './status.ts';
import { statusDocument } from './status-document.ts';
import type { Status } from './status-format.ts';
import { bindingsFile, STATE_FILE, STATUS_FILE } from './status-format.ts';
import { bindingPrinter, clusterPrinter } from './stored.ts';
import type { DeliveryMode, Report } from './types.ts';

const README_ROWS = 200;
/** Well under the 500 KiB at which GitHub stops drawing a README. */
const README_BYTES = 200_000;

/** Does the slow part of `statusFiles` ahead of it, one new binding a step, so that a daemon can pause between. */
export function* prepareBindings(live: Live, mode: DeliveryMode): Generator<void> {
  const printer = bindingPrinter(mode);
  for (const binding of live.bindings) {
    if (printer.knows(binding)) continue;
    printer.text(binding);
    objectStateOf(binding);
    yield;
  }
}

/** The content of the status branch, by path. Equal state gives equal bytes. */
export function statusFiles(report: Report, status: Status = statusOf(report)): Map<string, string> {
  const readme = [
    ...statusDocument(status, report.live.bindings, README_ROWS),
    note(
      'Berth rewrites this page when something changes. The full record is in ',
      code('bindings/'),
      ', ',
      code('clusters.yaml'),
      ' and ',
      code(STATUS_FILE),
      '.',
    ),
  ];
  return recordFiles(report.live, report.state, report.mode)
    .set('README.md', toMarkdown(readme, README_BYTES))
    .set(STATUS_FILE, statusJson(status));
}

/** The part of it that Berth and its previews read back. */
export function recordFiles(
  live: Live,
  { templates, rollouts, ...state }: FleetState,
  mode: DeliveryMode,
): Map<string, string> {
  // The other templates are simply those of the commit.
  const leaving = templates?.filter(({ spec }) => spec.gracefulEvictionTasks);
  const record = JSON.parse(canonicalJson({ ...state, format: FORMAT, templates: leaving }));
  const files = new Map([
    [STATE_FILE, stateJson({ ...record, rollouts })],
    ['clusters.yaml', clusterPrinter.file(live.clusters)],
  ]);
  const namespaces = groupBy(live.bindings, ({ metadata }) => metadata.namespace);
  for (const [namespace, group] of namespaces) files.set(bindingsFile(namespace), bindingPrinter(mode).file(group));
  return files;
}

export function ownsRecordFile(path: string): boolean {
  return [STATE_FILE, 'clusters.yaml'].includes(path) || /^bindings\/[^/]+\.yaml$/.test(path);
}

/** Files that Berth may rewrite or delete. Whatever else people put on the branch stays. */
export function ownsStatusFile(path: string): boolean {
  return (
    ['README.md', STATUS_FILE, ARRIVING_FILE, OUTBOX_FILE].includes(path) ||
    VERSIONS_FILE.test(path) ||
    ownsRecordFile(path)
  );
}
