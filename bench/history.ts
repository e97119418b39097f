import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Binding } from '../src/api/binding.ts';
import { KINDS } from '../src/api/kinds.ts';
import { eventsBetween } from '../src/report/events/events.ts';
import { reportMessage } from '../src/report/status-commit.ts';
import { bindingsFile, STATUS_FILE, STATUS_FORMAT } from '../src/report/status-format.ts';
import { bindingPrinter } from '../src/report/stored.ts';
import { number } from '../src/report/words.ts';
import { BERTH, type Benchmark, median, type Result, type Run, time } from './harness.ts';

const NAMESPACES = 10;
const OBJECTS = 10;
const START_SECONDS = 1_700_000_000;
const LISTS = ['problems', 'holds', 'pauses', 'moves', 'clusters', 'services', 'ingresses'];

function bindingOf(namespace: string, name: string, replicas: number): Binding {
  return {
    apiVersion: KINDS.ResourceBinding.apiVersion,
    kind: 'ResourceBinding',
    metadata: { namespace, name: `${name}-deployment` },
    spec: {
      resource: { apiVersion: 'apps/v1', kind: 'Deployment', namespace, name },
      clusters: [{ name: 'ash', replicas }],
    },
  };
}

/** A bare repository whose status branch scales one workload a minute. `quiet` is placed first, and never changes. */
async function statusHistory(run: Run, commits: number): Promise<string> {
  const folder = run.folder();
  execFileSync('git', ['init', '-q', '--bare', folder]);
  const importer = spawn('git', ['-C', folder, 'fast-import', '--quiet'], { stdio: ['pipe', 'inherit', 'inherit'] });
  const data = (text: string) => `data ${Buffer.byteLength(text)}\n${text}\n`;
  const groups = Array.from({ length: NAMESPACES }, (_, team) =>
    Array.from({ length: OBJECTS }, (_, app) => bindingOf(`team-${team}`, app ? `app-${app}` : 'quiet', 1)),
  );
  for (let index = 0; index < commits; index++) {
    const team = index % NAMESPACES;
    const [group, at] = [groups[team] as Binding[], 1 + (Math.floor(index / NAMESPACES) % (OBJECTS - 1))];
    const before = index < NAMESPACES ? [] : [...group];
    if (before.length > 0) group[at] = bindingOf(`team-${team}`, `app-${at}`, index);
    const revision = index.toString(16).padStart(40, 'a');
    const after = { revision, clusters: [], bindings: group };
    const message = reportMessage(eventsBetween({ clusters: [], bindings: before }, after), after);
    const lists = Object.fromEntries(LISTS.map((name) => [name, []]));
    const status = { format: STATUS_FORMAT, revision, mode: 'direct', observed: true, counts: {}, ...lists };
    const commit = [
      `commit refs/heads/berth/status\ncommitter Berth <berth@berth.invalid> ${START_SECONDS + index * 60} +0000\n`,
      data(message),
      `M 644 inline ${STATUS_FILE}\n${data(JSON.stringify(status))}`,
      `M 644 inline ${bindingsFile(`team-${team}`)}\n${data(bindingPrinter('direct').file([...group]))}`,
    ];
    if (!importer.stdin.write(commit.join(''))) await once(importer.stdin, 'drain');
  }
  importer.stdin.end();
  if ((await once(importer, 'exit'))[0] !== 0) throw new Error('git fast-import failed.');
  return folder;
}

export const history: Benchmark = async (run) => {
  const [many, few] = [run.size(100_000, 1000), run.size(1000, 200)];
  const [long, short] = [await statusHistory(run, many), await statusHistory(run, few)];
  const timed = async (work: () => Promise<unknown> | unknown) => {
    const times = [];
    for (let round = 0; round < run.rounds; round++) {
      const started = performance.now();
      await work();
      times.push(performance.now() - started);
    }
    return median(times);
  };
  const berth = (isRight: (answer: { length?: number; revision?: string }) => boolean, ...args: string[]) =>
    timed(async () => {
      const { output } = await run.node([BERTH, ...args, '-o', 'json']);
      if (!isRight(JSON.parse(output))) throw new Error(`berth ${args.join(' ')} gave a wrong answer.`);
    });
  const ratio = (work: string, ms: number, floor: number, target: number): Result => ({
    work,
    detail: `${time(ms)} / ${time(floor)}`,
    value: ms / floor,
    unit: '×',
    target,
  });
  const latest = (folder: string) => berth(({ length }) => length === 100, 'log', folder, '--limit', '100');
  const floor = await timed(() => execFileSync('git', ['-C', long, 'log', 'berth/status'], { stdio: 'ignore' }));
  const quiet = await berth(({ length }) => length === 1, 'log', 'deploy/quiet', long, '-n', 'team-0');
  const oldest = new Date(START_SECONDS * 1000).toISOString();
  const past = await berth(({ revision }) => revision === '0'.padStart(40, 'a'), 'status', long, '--at', oldest);
  return [
    ratio(
      `\`berth log\` on ${number(many)} status commits, against ${number(few)}`,
      await latest(long),
      await latest(short),
      1.5,
    ),
    ratio('The log of an object that only the oldest changed, against `git log` of them all', quiet, floor, 4),
    ratio('`berth status --at` the oldest, against the same', past, floor, 4),
  ];
};
