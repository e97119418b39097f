import fs from 'node:fs/promises';
import path from 'node:path';
import { Command } from 'commander';
import { formatProblem, hasErrors } from '../api/problem.ts';
import { scrubUrls } from '../lib/redact.ts';
import { printable } from '../report/document.ts';
import { counted } from '../report/words.ts';
import { type ChartPin, formatLock, idOfChart, LOCK_NAME } from '../source/charts/lock.ts';
import { describeChart } from '../source/charts/reference.ts';
import { relock } from '../source/charts/relock.ts';
import { Findings } from '../source/findings.ts';
import { Workspace } from './load.ts';
import { tell, withProgress } from './output.ts';

export const command = new Command('lock')
  .description('pin the version and digest of each remote chart in berth.lock')
  .argument('[path]', 'the folder that holds berth.yaml', '.')
  .option('--update', 'move each range to its newest version, and take each digest afresh')
  .addHelpText(
    'after',
    `
Without --update, pins that still fit are kept, and unused ones are dropped. Credentials are Helm's own.
Exits 1 when a file has errors or a chart cannot be downloaded. The other charts are pinned all the same.

Examples:
  berth lock
  berth lock fleet --update`,
  )
  .action(async (folder, { update = false }) => {
    // Nothing is built, so there is nothing to allow.
    const workspace = await Workspace.open(folder, { allowExec: true, allowRemoteBases: true, allowOutside: true });
    const survey = await workspace.surveyCharts();
    const earlier = survey.lock;
    const isStuck = !update && hasErrors(earlier.problems);
    const { pins, problems } = isStuck
      ? earlier
      : await withProgress('Downloading charts', () => relock(survey, update));
    const findings = new Findings();
    findings.addAll(problems.filter(({ severity }) => severity === 'error'));
    for (const problem of findings.list()) tell(`error: ${scrubUrls(formatProblem(problem))}`);
    if (findings.hasErrors) process.exitCode = 1;
    if (isStuck) return;

    const lines = changesBetween(earlier.pins, pins);
    const file = path.join(folder, LOCK_NAME);
    const text = formatLock(pins);
    if (text !== formatLock(earlier.pins) || hasErrors(earlier.problems)) {
      // A rename replaces a symbolic link, where a write would follow it out of the repository.
      await fs.writeFile(`${file}.${process.pid}`, text, { flag: 'wx' });
      await fs.rename(`${file}.${process.pid}`, file);
      lines.push(`Wrote ${file}, with ${counted(pins.length, 'chart')}. Commit it.`);
    } else if (!findings.hasErrors)
      lines.push(pins.length > 0 ? `${file} is up to date.` : 'There is no remote chart to pin.');
    process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(''));
  });

function changesBetween(before: readonly ChartPin[], after: readonly ChartPin[]): string[] {
  const left = new Map(before.map((pin) => [idOfChart(pin), pin]));
  const lines: string[] = [];
  for (const pin of after) {
    const earlier = left.get(idOfChart(pin));
    left.delete(idOfChart(pin));
    if (!earlier) lines.push(`Pinned ${describeChart(pin)}.`);
    else if (earlier.digest !== pin.digest) {
      lines.push(`Warning: ${describeChart(pin)} has other bytes than were pinned. Find out why before you commit.`);
    }
  }
  return [...lines, ...[...left.values()].map((pin) => `Dropped ${describeChart(pin)}.`)];
}
