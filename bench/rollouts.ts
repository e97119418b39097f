import { setTimeout as sleep } from 'node:timers/promises';
import type { RolloutStatus } from '../src/api/rollout-record.ts';
import { number } from '../src/report/words.ts';
import { standInKubelet } from '../src/sandbox/kubelet.ts';
import type { Server } from '../src/sandbox/server.ts';
import { type Benchmark, type MeasuredDaemon, median, NO_RESYNC, TIMEOUT_MS, time } from './harness.ts';
import { IMAGE, rolloutPolicies, teamFleet } from './repositories.ts';
import { countOf, MEMBERS, recordWrites } from './three-members.ts';

const PASSES = 15;
/** Node collects the garbage of a busy spell some time after it, which costs more than an idle minute does. */
const WINDOWS = 3;

async function passTotals(daemon: MeasuredDaemon): Promise<{ count: number; seconds: number }> {
  const text = await (await fetch(`${await daemon.url()}/metrics`)).text();
  const read = (name: string) => Number(new RegExp(`^berth_pass_duration_seconds_${name} (.*)`, 'm').exec(text)?.[1]);
  return { count: read('count'), seconds: read('sum') };
}

/** The time of one pass that finds nothing to do. A change to a ConfigMap named like Berth's own asks for one. */
async function timePass(daemon: MeasuredDaemon, hub: Server): Promise<number> {
  const before = await passTotals(daemon);
  const metadata = { namespace: 'berth-system', name: 'berth-bench' };
  await hub.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { passes: String(before.count) } });
  const after = await daemon.until('a pass', async () => {
    // A scrape during the pass would add to its time.
    await sleep(1000);
    const now = await passTotals(daemon);
    return now.count > before.count && now;
  });
  return ((after.seconds - before.seconds) * 1000) / (after.count - before.count);
}

export const waiting: Benchmark = async (run) => {
  const [rollouts, windowMs] = [run.size(1000, 4), run.size(30_000, 2000)];
  const sandbox = await run.sandbox(['hub', ...MEMBERS]);
  const { hub } = sandbox.servers;
  const members = MEMBERS.map((name) => sandbox.servers[name]);
  const files = teamFleet(rollouts, MEMBERS);
  const repository = run.repository(files);
  const flags = ['--kubeconfig', hub.kubeconfig, '--members', sandbox.kubeconfig(MEMBERS), ...NO_RESYNC];
  const daemon = run.daemon(repository, flags);

  /** The stand-ins run only until then, since they keep a core busy. */
  async function until(what: string, test: (rollout: RolloutStatus) => boolean, count = rollouts): Promise<void> {
    const kubelets = members.map((member) => standInKubelet(member));
    const isThere = async () => {
      await sleep(1000);
      const { revision, counts, rollouts: all = [] } = repository.status();
      return revision === repository.tip && counts.healthy === rollouts && all.filter(test).length === count;
    };
    await daemon.until(what, isThere, TIMEOUT_MS).finally(() => Promise.all(kubelets.map(({ stop }) => stop())));
  }
  function push(message: string, changes: Iterable<readonly [string, string]>): void {
    for (const [file, text] of changes) repository.write(file, text);
    repository.commit(message);
    repository.push();
  }
  async function measure() {
    await sleep(windowMs / 2);
    const commitCount = () => Number(repository.remote('rev-list', '--count', '--all'));
    const [writes, commits] = [await recordWrites([hub, ...members]), commitCount()];
    const { count } = await passTotals(daemon);
    const windows = [];
    while (windows.length < WINDOWS) {
      const started = await daemon.cpuMs();
      await sleep(windowMs);
      windows.push((await daemon.cpuMs()) - started);
    }
    const cpuMs = median(windows);
    const unasked = (await passTotals(daemon)).count - count;
    const passes = [];
    for (let pass = 0; pass < run.size(PASSES, 2); pass++) passes.push(await timePass(daemon, hub));
    return { cpuMs, unasked, passMs: median(passes), writes: await writes(), commits: commitCount() - commits };
  }

  await until('a healthy fleet', () => true, 0);
  push('Add rollout policies', rolloutPolicies(MEMBERS[0]));
  await until('complete rollouts', ({ state }) => state === 'Complete');
  const resting = await measure();
  push(
    'Change every image',
    Array.from(files, ([file, text]) => [file, text.replace(`${IMAGE}:0`, `${IMAGE}:1`)]),
  );
  await until('every rollout to wait', ({ message }) => /waits for approval|soaks until/.test(message));
  const { cpuMs, unasked, passMs, writes, commits } = await measure();

  return [
    { work: `Writes to the hub and members while ${number(rollouts)} rollouts wait`, ...countOf(writes) },
    { work: 'Commits meanwhile', detail: '', value: commits, unit: '', target: 0 },
    {
      work: "The daemon's CPU meanwhile, against the same fleet at rest",
      detail: `${time(cpuMs)} / ${time(resting.cpuMs)}, in ${time(windowMs)}; passes: ${unasked} / ${resting.unasked}`,
      value: cpuMs / resting.cpuMs,
      unit: '×',
      target: 1.5,
      aim: 1.1,
    },
    {
      work: 'One pass while they wait, against one at rest',
      detail: `${time(passMs)} / ${time(resting.passMs)}`,
      value: passMs / resting.passMs,
      unit: '×',
      target: 4,
      aim: 2,
    },
  ];
};
