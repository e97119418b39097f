import { groupBy } from '../lib/collections.ts';
import { code, note } from './document.ts';
import { standingOf } from './health.ts';
import { toMarkdown } from './markdown.ts';
import { statusOf } from './status.ts';
import { statusDocument } from './status-document.ts';
import { bindingsFile, STATUS_FILE } from './status-format.ts';
import { bindingPrinter, clusterPrinter, withoutPasswords } from './stored.ts';
import type { Report } from './types.ts';

export { statusCommitMessage } from './status-commit.ts';

const README_ROWS = 200;
/** Well under the 500 KiB at which GitHub stops drawing a README. */
const README_BYTES = 200_000;

/** Does the slow part of `statusFiles` ahead of it, one new binding a step, so that a daemon can pause between. */
export function* prepareStatusFiles({ live, mode }: Report): Generator<void> {
  const printer = bindingPrinter(mode);
  for (const binding of live.bindings) {
    if (printer.knows(binding)) continue;
    printer.text(binding);
    standingOf(binding);
    yield;
  }
}

/** The content of the status branch, by path. Equal state gives equal bytes. */
export function statusFiles(report: Report): Map<string, string> {
  const status = statusOf(report);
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
  const files = new Map([
    ['README.md', toMarkdown(readme, README_BYTES)],
    [STATUS_FILE, `${JSON.stringify(status, withoutPasswords, 2)}\n`],
    ['clusters.yaml', clusterPrinter.file(report.live.clusters)],
  ]);
  const printer = bindingPrinter(report.mode);
  const namespaces = groupBy(report.live.bindings, ({ metadata }) => metadata.namespace);
  for (const [namespace, group] of namespaces) files.set(bindingsFile(namespace), printer.file(group));
  return files;
}

/** Files that Berth may rewrite or delete. Whatever else people put on the branch stays. */
export function ownsStatusFile(path: string): boolean {
  return ['README.md', STATUS_FILE, 'clusters.yaml'].includes(path) || /^bindings\/[^/]+\.yaml$/.test(path);
}
