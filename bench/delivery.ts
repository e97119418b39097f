import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { type KubeObject, valueAt } from '../src/api/object.ts';
import { STATUS_BRANCH } from '../src/demo/repository.ts';
import { Informer } from '../src/kube/informer.ts';
import { systemClock } from '../src/lib/clock.ts';
import { number } from '../src/report/words.ts';
import { resourceOf, SandboxClient } from '../src/sandbox/client.ts';
import { standInKubelet } from '../src/sandbox/kubelet.ts';
import type { Server, Write } from '../src/sandbox/server.ts';
import { until } from '../src/sandbox/until.ts';
import { type Benchmark, type MeasuredDaemon, median, type Run, TIMEOUT_MS, time } from './harness.ts';
import { deployment, dividedFleet, IMAGE, workloadFile } from './repositories.ts';

export const MEMBERS = ['ash', 'birch', 'cedar'] as const;
const NAMESPACE = 'bench';
const PUSHES = 15;
const QUIET_MS = 20_000;

const deploymentsIn = (namespace: string) => `/apis/apps/v1/namespaces/${namespace}/deployments`;

async function startFleet(run: Run) {
  const workloads = run.size(500, PUSHES);
  const sandbox = await run.sandbox(['hub', ...MEMBERS]);
  const repository = run.repository(dividedFleet(NAMESPACE, workloads, MEMBERS));
  const { hub } = sandbox.servers;
  const members = MEMBERS.map((name) => sandbox.servers[name]);
  const flags = ['--kubeconfig', hub.kubeconfig, '--members', sandbox.kubeconfig(MEMBERS)];
  const startDaemon = () => run.daemon(repository, flags);
  const isSettled = () => {
    const { revision, counts } = repository.status();
    return revision === repository.tip && counts.healthy === workloads;
  };
  const settled = (daemon: MeasuredDaemon) => daemon.until('a healthy fleet', isSettled, TIMEOUT_MS);
  return { workloads, repository, hub, members, startDaemon, settled, stop: sandbox.stop };
}

/** A fleet that holds everything, and is reported healthy. */
async function deliveredFleet(run: Run) {
  const fleet = await startFleet(run);
  for (const member of fleet.members) run.defer(standInKubelet(member).stop);
  const daemon = fleet.startDaemon();
  await fleet.settled(daemon);
  return { ...fleet, daemon };
}

/** Gives a function that lists the daemon's writes from now on, apart from those to its Lease. */
export async function recordWrites(servers: readonly Server[]): Promise<() => Promise<Write[]>> {
  const logs = () => Promise.all(servers.map((server) => server.writes()));
  const before = await logs();
  return async () =>
    (await logs())
      .flatMap((writes, index) => writes.slice(before[index]?.length))
      .filter(({ userAgent, uri }) => !['stand-in-kubelet', 'sandbox'].includes(userAgent) && !uri.includes('/leases'));
}

/** Times applying Deployments straight to every member, 16 at a time, and then removes them. */
async function applyDirectly(members: readonly Server[], workloads: number): Promise<number> {
  const clients = members.map(({ url, ca, token }) => new SandboxClient(() => ({ url, ca, token })));
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'floor' } };
  await Promise.all(clients.map((client) => client.apply(namespace)));
  const applies = Array.from({ length: workloads }, (_, index) => deployment('floor', `app-${index}`, 2)).flatMap(
    (object) => clients.map((client) => () => client.apply(object)),
  );
  const started = performance.now();
  await pLimit(16).map(applies, (apply) => apply());
  const ms = performance.now() - started;
  await Promise.all(clients.map((client) => client.remove(deploymentsIn('floor'))));
  for (const client of clients) client.disconnect();
  return ms;
}

async function holds(member: Server, count: number): Promise<boolean> {
  type Page = { items: unknown[]; metadata: { remainingItemCount?: number } };
  const { items, metadata } = await member.get<Page>(`${deploymentsIn(NAMESPACE)}?limit=1`);
  return items.length + (metadata.remainingItemCount ?? 0) === count;
}

async function deliverOnce(run: Run) {
  const { workloads, members, repository, startDaemon, stop } = await startFleet(run);
  // The first requests of a kind are slow, and would raise the floor.
  await applyDirectly(members, 20);
  const floor = await applyDirectly(members, workloads);
  const started = performance.now();
  const daemon = startDaemon();
  for (const member of members) await daemon.until('delivery', () => holds(member, workloads), TIMEOUT_MS);
  const ms = performance.now() - started;
  await daemon.until('the report', () => repository.status().counts.bindings === workloads, TIMEOUT_MS);
  const megabytes = await daemon.peakMegabytes();
  await stop();
  return { workloads, floor, ms, megabytes };
}

export const deliver: Benchmark = async (run) => {
  const rounds = [];
  for (let round = 0; round < run.rounds; round++) rounds.push(await deliverOnce(run));
  const ms = median(rounds.map((round) => round.ms));
  const floor = median(rounds.map((round) => round.floor));
  return [
    {
      work: `${number(rounds[0]?.workloads ?? 0)} Deployments to 3 members from a cold start, against direct applies`,
      detail: `${time(ms)} / ${time(floor)}`,
      value: ms / floor,
      unit: '×',
      target: 4,
      aim: 2,
    },
    {
      work: "The daemon's peak memory",
      detail: '',
      value: Math.max(...rounds.map((round) => round.megabytes)),
      unit: 'MB',
      target: 300,
      aim: 200,
    },
  ];
};

/** Notes when each Deployment is first seen with each image. */
function watchImages(run: Run, member: Server): Map<string, number> {
  const arrivals = new Map<string, number>();
  const keep = (object: KubeObject) => {
    const key = `${object.metadata.name} ${imageOf(object)}`;
    if (!arrivals.has(key)) arrivals.set(key, performance.now());
  };
  const deployments = resourceOf({ apiVersion: 'apps/v1', kind: 'Deployment' });
  const runtime = { clock: systemClock, intervalMs: TIMEOUT_MS };
  const informer = new Informer(member.connection, deployments, runtime, { namespace: NAMESPACE, keep });
  run.defer(async () => informer.stop());
  return arrivals;
}

function imageOf(object: KubeObject): unknown {
  return valueAt(object, ['spec', 'template', 'spec', 'containers', 0, 'image']);
}

export const push: Benchmark = async (run) => {
  const { workloads, repository, hub, members, daemon, settled } = await deliveredFleet(run);
  const arrivals = members.map((member) => watchImages(run, member));
  await until('the watches to fill', () => arrivals.every(({ size }) => size === workloads));
  const [times, floors, strays] = [[], [], []] as [number[], number[], Write[]];
  for (let index = 0; index < PUSHES; index++) {
    const writes = await recordWrites([hub, ...members]);
    const key = `app-${index} ${IMAGE}:1`;
    repository.replace(workloadFile(NAMESPACE, index), `${IMAGE}:0`, `${IMAGE}:1`);
    repository.commit('Change one image');
    const started = performance.now();
    repository.push();
    const pushMs = performance.now() - started;
    await daemon.until('the new image', () => arrivals.every((seen) => seen.has(key)), TIMEOUT_MS);
    times.push(Math.max(...arrivals.map((seen) => seen.get(key) ?? Infinity)) - started);
    await settled(daemon);
    const expected = new RegExp(`/app-${index}\\b|/berth-system/configmaps/`);
    strays.push(...(await writes()).filter(({ uri }) => !expected.test(uri)));
    floors.push(pushMs + (await applyDirectly(members, 1)));
  }
  return [
    {
      work: 'A one-line push until all members hold it',
      detail: `${(median(times) / median(floors)).toFixed(1)} × \`git push\` and 3 applies (${time(median(floors))})`,
      value: median(times),
      unit: 'ms',
      target: 500,
      aim: 150,
    },
    { work: `Writes to other objects, in ${PUSHES} such pushes`, ...countOf(strays) },
  ];
};

export const restart: Benchmark = async (run) => {
  const { repository, hub, members, daemon, startDaemon } = await deliveredFleet(run);
  await daemon.stop('SIGTERM');
  const writes = await recordWrites([hub, ...members]);
  const tip = repository.remote('rev-parse', STATUS_BRANCH);
  const restarted = startDaemon();
  await restarted.planned(repository.tip);
  await sleep(QUIET_MS);
  if (!restarted.running) await restarted.failure();
  const commits = Number(repository.remote('rev-list', '--count', `${tip}..${STATUS_BRANCH}`));
  return [
    { work: 'Writes after a restart with nothing changed', ...countOf(await writes()) },
    { work: 'Commits after that restart', detail: '', value: commits, unit: '', target: 0 },
  ];
};

export function countOf(writes: readonly Write[]) {
  const detail = writes[0] ? `first: ${writes[0].verb} ${writes[0].uri}` : '';
  return { detail, value: writes.length, unit: '', target: 0 } as const;
}
