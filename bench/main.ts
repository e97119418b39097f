import os from 'node:os';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { markdownTable } from 'markdown-table';
import { messageOf } from '../src/api/problem.ts';
import { number } from '../src/report/words.ts';
import { deliver, distant, push, restart } from './delivery.ts';
import { fleet } from './fleet.ts';
import { type Benchmark, type Result, Run } from './harness.ts';
import { history } from './history.ts';
import { nodes } from './nodes.ts';
import { alive, plan, replan, wide } from './planning.ts';
import { waiting } from './rollouts.ts';

const BENCHMARKS: Record<string, Benchmark> = {
  deliver,
  distant,
  fleet,
  push,
  restart,
  waiting,
  plan,
  replan,
  wide,
  alive,
  nodes,
  history,
};

function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('Give a number above 0.');
  return Number(text);
}

function amount(value: number | undefined, unit: Result['unit']): string {
  if (value === undefined) return '';
  return `${['×', '%', 'round trips'].includes(unit) ? Number(value.toPrecision(3)) : number(Math.round(value))} ${unit}`.trimEnd();
}

function rowOf(name: string, { work, detail, value, unit, target, aim }: Result): string[] {
  const verdict = value <= target ? 'met' : 'missed';
  return [name, work, `**${amount(value, unit)}**`, amount(target, unit), amount(aim, unit), verdict, detail];
}

const command = new Command('npm run bench --')
  .description('Measure Berth against its targets, and print a Markdown table. Exits 1 when one is missed.')
  .addArgument(new Argument('[names...]', 'which to run; all by default').choices(Object.keys(BENCHMARKS)))
  .option('--rounds <count>', 'how often deliver, distant, plan, wide and nodes are repeated', positive, 3)
  .option('--scale <factor>', 'shrink the fleets, to check that the benchmark runs', positive, 1)
  .parse();
const settings = command.opts<{ rounds: number; scale: number }>();

const rows: string[][] = [];
for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
  if (command.args.length && !command.args.includes(name)) continue;
  console.error(`Running ${name}…`);
  const run = new Run(settings);
  try {
    const results = await benchmark(run);
    rows.push(...results.map((result) => rowOf(name, result)));
    if (!results.every(({ value, target }) => value <= target)) process.exitCode = 1;
  } catch (error) {
    console.error(messageOf(error));
    rows.push([name, 'It did not finish', '', '', '', 'missed', '']);
    process.exitCode = 1;
  } finally {
    await run.close();
  }
}

const machine = `${os.availableParallelism()} cores (${os.cpus()[0]?.model}), ${Math.round(os.totalmem() / 2 ** 30)} GiB`;
console.log(`Measured on ${machine}, ${process.platform}, Node ${process.versions.node}.`);
if (settings.scale !== 1) console.log(`At ${settings.scale} of the full size: the targets are not meant for this.`);
const header = ['Name', 'Work', 'Result', 'Target', 'Aim', 'Verdict', 'Detail'];
console.log(`\n${markdownTable([header, ...rows], { alignDelimiters: false })}`);
