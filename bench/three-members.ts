import path from 'node:path';
import pLimit from 'p-limit';
import { type KubeObject, valueAt } from '../src/api/object.ts';
import { Informer } from '../src/kube/informer.ts';
import { systemClock } from '../src/lib/clock.ts';
import { resourceOf, SandboxClient, type ServerAccess } from '../src/sandbox/client.ts';
import { standInKubelet } from '../src/sandbox/kubelet.ts';
import { type Server, type Write, writeKubeconfig } from '../src/sandbox/server.ts';
import { until } from '../src/sandbox/until.ts';
import { DelayProxy } from './delay-proxy.ts';
import { type MeasuredDaemon, type Run, TIMEOUT_MS } from './harness.ts';
import { deployment, dividedFleet, IMAGE, workloadFile } from './repositories.ts';

export const MEMBERS = ['ash', 'birch', 'cedar'] as const;
export const PUSHES = 15;
const NAMESPACE = 'bench';

const deploymentsIn = (namespace: string) => `/apis/apps/v1/namespaces/${namespace}/deployments`;

/** A hub, three members and a repository of 500 Deployments. With `roundTripMs`, Berth reaches members by proxies. */
export async function startFleet(run: Run, roundTripMs?: number) {
  const workloads = run.size(500, 2 * PUSHES);
  const sandbox = await run.sandbox(['hub', ...MEMBERS]);
  const repository = run.repository(dividedFleet(NAMESPACE, workloads, MEMBERS));
  const { hub } = sandbox.servers;
  const members = MEMBERS.map((name) => sandbox.servers[name]);
  const proxies =
    roundTripMs === undefined ? [] : members.map(({ url }) => new DelayProxy(Number(new URL(url).port), roundTripMs));
  for (const proxy of proxies) run.defer(() => proxy.stop());
  const routes = await Promise.all(
    members.map(async ({ name, url, ca, token }, at) => ({
      name,
      ca,
      token,
      url: (await proxies[at]?.listen()) ?? url,
    })),
  );
  const kubeconfig = writeKubeconfig(path.join(run.folder(), 'members'), routes);
  const startDaemon = () => run.daemon(repository, ['--kubeconfig', hub.kubeconfig, '--members', kubeconfig]);
  const isSettled = () => {
    const { revision, counts } = repository.status();
    return revision === repository.tip && counts.healthy === workloads;
  };
  const settled = (daemon: MeasuredDaemon) => daemon.until('a healthy fleet', isSettled, TIMEOUT_MS);
  return { workloads, repository, hub, members, routes, proxies, startDaemon, settled, stop: sandbox.stop };
}

type Fleet = Awaited<ReturnType<typeof startFleet>>;

/** A fleet that holds everything, and is reported healthy. */
export async function deliveredFleet(run: Run, roundTripMs?: number) {
  const fleet = await startFleet(run, roundTripMs);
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

export function countOf(writes: readonly Write[]) {
  const detail = writes[0] ? `first: ${writes[0].verb} ${writes[0].uri}` : '';
  return { detail, value: writes.length, unit: '', target: 0 } as const;
}

/** Times applying Deployments straight to every member, `concurrency` at a time in all, and then removes them. */
export async function applyDirectly(
  members: readonly ServerAccess[],
  workloads: number,
  concurrency = 16,
): Promise<number> {
  const clients = members.map(({ url, ca, token }) => new SandboxClient(() => ({ url, ca, token })));
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'floor' } };
  await Promise.all(clients.map((client) => client.apply(namespace)));
  const applies = Array.from({ length: workloads }, (_, index) => deployment('floor', `app-${index}`, 2)).flatMap(
    (object) => clients.map((client) => () => client.apply(object)),
  );
  const started = performance.now();
  await pLimit(concurrency).map(applies, (apply) => apply());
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

/** The first sync of an empty fleet, and the same applies without Berth. */
export async function timeFirstSync(fleet: Fleet, floorConcurrency?: number) {
  const { workloads, members, routes, repository, startDaemon, stop } = fleet;
  // The first requests of a kind are slow, and would raise the floor.
  await applyDirectly(members, 20);
  const floor = await applyDirectly(routes, workloads, floorConcurrency);
  const started = performance.now();
  const daemon = startDaemon();
  for (const member of members) await daemon.until('delivery', () => holds(member, workloads), TIMEOUT_MS);
  const ms = performance.now() - started;
  await daemon.until('the report', () => repository.status().counts.bindings === workloads, TIMEOUT_MS);
  const megabytes = await daemon.peakMegabytes();
  await stop();
  return { workloads, floor, ms, megabytes };
}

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

/** Gives a function that pushes a new image for one workload, times it to every member, and lets the fleet settle. */
export async function pushTimer(run: Run, fleet: Fleet & { daemon: MeasuredDaemon }) {
  const { workloads, repository, members, daemon, settled } = fleet;
  const arrivals = members.map((member) => watchImages(run, member));
  await until('the watches to fill', () => arrivals.every(({ size }) => size === workloads));
  return async (index: number) => {
    const key = `app-${index} ${IMAGE}:1`;
    repository.replace(workloadFile(NAMESPACE, index), `${IMAGE}:0`, `${IMAGE}:1`);
    repository.commit('Change one image');
    const started = performance.now();
    repository.push();
    const gitMs = performance.now() - started;
    await daemon.until('the new image', () => arrivals.every((seen) => seen.has(key)), TIMEOUT_MS);
    const ms = Math.max(...arrivals.map((seen) => seen.get(key) ?? Infinity)) - started;
    await settled(daemon);
    return { ms, gitMs };
  };
}
