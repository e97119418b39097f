import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { number } from '../src/report/words.ts';
import { BERTH, type Benchmark, median, type Run, TIMEOUT_MS, time } from './harness.ts';
import { mixedFleet, workloadFile } from './repositories.ts';

const PARSE_ONLY = fileURLToPath(new URL('parse-only.mjs', import.meta.url));
const COMMITS = 5;
const LEASE_SECONDS = 6;
const LEASES = '/apis/coordination.k8s.io/v1/namespaces/berth-system/leases';

function sized(run: Run, fullWorkloads: number, fullClusters: number) {
  const [workloads, clusters] = [run.size(fullWorkloads, 20), run.size(fullClusters, 10)];
  const name = `${number(workloads)} workloads over ${number(clusters)} clusters`;
  return { workloads, name, files: mixedFleet(workloads, clusters) };
}

async function timePlan(run: Run, folder: string, workloads: number) {
  const { output, ...cost } = await run.node([BERTH, 'plan', folder, '-o', 'json']);
  const placed = JSON.parse(output).bindings.filter(({ scheduled }: { scheduled: boolean }) => scheduled).length;
  if (placed !== workloads) throw new Error(`The plan placed ${placed} of ${workloads} workloads.`);
  return cost;
}

export const plan: Benchmark = async (run) => {
  const [large, small] = [sized(run, 10_000, 100), sized(run, 1000, 100)];
  const [largeFolder, smallFolder] = [run.folder(large.files), run.folder(small.files)];
  const rounds = [];
  for (let round = 0; round < run.rounds; round++) {
    const floor = await run.node([PARSE_ONLY, largeFolder]);
    if (Number(floor.output) !== large.files.size) throw new Error('The floor did not parse every file.');
    const tenth = await timePlan(run, smallFolder, small.workloads);
    rounds.push({ floor: floor.ms, tenth: tenth.ms, ...(await timePlan(run, largeFolder, large.workloads)) });
  }
  const ms = median(rounds.map((round) => round.ms));
  const floor = median(rounds.map((round) => round.floor));
  const tenth = median(rounds.map((round) => round.tenth));
  return [
    {
      work: `\`berth plan\` of ${large.name}, against only parsing`,
      detail: `${time(ms)} / ${time(floor)}`,
      value: ms / floor,
      unit: '×',
      target: 2,
      aim: 1.3,
    },
    {
      work: `The same, against ${number(small.workloads)} workloads`,
      detail: `${time(ms)} / ${time(tenth)}`,
      value: ms / tenth,
      unit: '×',
      target: 11,
    },
    {
      work: 'Its peak memory',
      detail: '',
      value: Math.max(...rounds.map((round) => round.megabytes)),
      unit: 'MB',
      target: 1000,
    },
  ];
};

export const replan: Benchmark = async (run) => {
  const { files, name } = sized(run, 10_000, 100);
  const repository = run.repository(files);
  let revision = repository.tip;
  const started = Date.now();
  const daemon = run.daemon(repository, ['--deliver', 'git']);
  const cold = (await daemon.planned(revision)) - started;
  const times = [];
  for (let index = 0; index < COMMITS; index++) {
    await daemon.until('the report', () => repository.status().revision === revision, TIMEOUT_MS);
    repository.replace(workloadFile('team-0', index * 4), /replicas: \d+/, 'replicas: 20');
    revision = repository.commit('Scale one workload');
    const pushed = Date.now();
    repository.push();
    times.push((await daemon.planned(revision)) - pushed);
  }
  return [
    {
      work: `The daemon's plan of a one-file commit to ${name}, against its first`,
      detail: `${time(median(times))} / ${time(cold)}`,
      value: median(times) / cold,
      unit: '×',
      target: 0.02,
    },
  ];
};

export const wide: Benchmark = async (run) => {
  const { files, name, workloads } = sized(run, 10_000, 1000);
  const [wideFolder, narrowFolder] = [run.folder(files), run.folder(sized(run, 10_000, 100).files)];
  const rounds = [];
  for (let round = 0; round < run.rounds; round++) {
    const narrow = await timePlan(run, narrowFolder, workloads);
    rounds.push({ narrow: narrow.ms, ...(await timePlan(run, wideFolder, workloads)) });
  }
  const [ms, narrow] = [median(rounds.map((round) => round.ms)), median(rounds.map((round) => round.narrow))];
  const megabytes = Math.max(...rounds.map((round) => round.megabytes));
  return [
    {
      work: `\`berth plan\` of ${name}, against a tenth of the clusters`,
      detail: `${time(ms)} / ${time(narrow)}`,
      value: ms / narrow,
      unit: '×',
      target: 3,
    },
    { work: 'Its peak memory', detail: '', value: megabytes, unit: 'MB', target: 2000 },
  ];
};

export const alive: Benchmark = async (run) => {
  const { files, name, workloads } = sized(run, 10_000, 1000);
  const repository = run.repository(files);
  const { hub } = (await run.sandbox(['hub'])).servers;
  const flags = ['--deliver', 'git', '--kubeconfig', hub.kubeconfig, '--lease-duration', `${LEASE_SECONDS}s`];
  const daemon = run.daemon(repository, flags);
  const url = await daemon.url();
  let planning = true;

  async function sample<T>(probe: () => Promise<T>): Promise<T[]> {
    const samples = [];
    do samples.push(await probe());
    while (await sleep(50).then(() => planning));
    return samples;
  }
  const answerTime = async () => {
    const asked = performance.now();
    const response = await fetch(`${url}/healthz`);
    if (!response.ok) throw new Error(`/healthz answered ${response.status}.`);
    await response.text();
    return performance.now() - asked;
  };
  const leaseAge = async () => {
    const { items } = await hub.get<{ items: { spec: { renewTime: string } }[] }>(LEASES);
    return items.map(({ spec }) => ({ renewed: spec.renewTime, age: Date.now() - Date.parse(spec.renewTime) }));
  };
  const complete = () => daemon.logged('status committed').length && repository.status().counts.bindings === workloads;
  const [answers, leases] = await Promise.all([
    sample(answerTime),
    sample(leaseAge).then((samples) => samples.flat()),
    daemon.until('the report', complete, TIMEOUT_MS).finally(() => {
      planning = false;
    }),
  ]);
  if (!leases.length) throw new Error('The daemon never held a Lease.');
  return [
    {
      work: `The slowest \`/healthz\` while the daemon plans and commits ${name}`,
      detail: `${number(answers.length)} requests`,
      value: Math.max(...answers),
      unit: 'ms',
      target: 1000,
    },
    {
      work: `The oldest that its ${LEASE_SECONDS} s Lease got meanwhile`,
      detail: `renewals: ${new Set(leases.map(({ renewed }) => renewed)).size - 1}`,
      value: Math.max(...leases.map(({ age }) => age)),
      unit: 'ms',
      target: (LEASE_SECONDS * 1000 * 2) / 3,
    },
  ];
};
