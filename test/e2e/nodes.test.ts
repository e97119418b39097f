import path from 'node:path';
import { expect } from 'vitest';
import { OwnedProcess } from '../../src/sandbox/owned.ts';
import { findTool } from '../../src/sandbox/tools.ts';
import { node } from '../plan/nodes-support.ts';
import { DYNAMIC } from '../plan/support.ts';
import { berth } from '../support/cli.ts';
import { standInForPods, startControllers } from './controllers.ts';
import { problemLike, statusWhere } from './daemon.ts';
import { fleetOf, soon } from './fleet.ts';

const test = fleetOf('ash', 'birch');

async function startScheduler(world, server) {
  const flags = [`--kubeconfig=${server.kubeconfig}`, '--leader-elect=false', '--secure-port=0'];
  const log = path.join(world.sandbox.dir, `${server.name}-scheduler.log`);
  const scheduler = new OwnedProcess(await findTool('kube-scheduler'), flags, log);
  world.after(() => scheduler.stop());
}

test('what the real scheduler leaves Pending moves, and explain reads the nodes from the status branch', async ({
  world,
}) => {
  const { repo, ash, birch, object, deployment, policy, clusters } = world;
  for (const [server, zones] of [
    [ash, ['a', 'a']],
    [birch, ['a', 'b', 'c']],
  ]) {
    await world.makeNamespace(server);
    for (const [at, zone] of zones.entries()) {
      await server.send('POST', '/api/v1/nodes', node(`n${at}`, server === ash ? 6 : 4, { labels: { zone } }));
    }
    await startControllers(world, server, ['deployment', 'replicaset']);
    standInForPods(world, server, ({ spec }) => spec.nodeName);
  }
  // Room does not count anti-affinity by zone, so ash is given two replicas and runs one.
  const term = { topologyKey: 'zone', labelSelector: { matchLabels: { app: 'web' } } };
  const pod = { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } };
  const asking = (cpu) => ({ resources: { requests: { cpu } } });
  const web = deployment('web', 4, { pod, container: asking('1') });
  const large = deployment('large', 1, { container: asking('7') });
  repo.push({ 'all.yaml': [...clusters, web, large, policy('all', [web, large], DYNAMIC)] });
  world.run(['--interval', '500ms', '--move-pending-after', '1s']);
  // A move before the first report would be told as the first placement.
  await statusWhere(repo, 'the first placement', ({ counts }) => counts.bindings >= 1);
  for (const server of [ash, birch]) await startScheduler(world, server);

  await soon(() => world.replicas(web), 150_000).toEqual({ ash: 1, birch: 3 });
  await problemLike(repo, /web: had replicas Pending on ash/);
  await statusWhere(repo, 'web healthy', ({ counts, moves }) => counts.healthy >= 1 && moves.length === 0);
  expect(repo.remote('log', '--format=%B', 'berth/status')).toContain('(1 replica stayed Pending on ash)');

  await ash.apply(
    object('v1', 'LimitRange', 'small', { spec: { limits: [{ type: 'Container', max: { cpu: '2' } }] } }),
  );
  await soon(() => repo.remote('show', 'berth/status:clusters.yaml')).toContain('limitRanges');
  const writes = await world.watchWrites(['hub']);
  repo.git('fetch', '--quiet', 'origin');
  const { stdout } = await berth(['explain', 'deployment/large', repo.work, '-n', world.namespace, '-o', 'json']);
  expect(JSON.parse(stdout).clusters).toMatchObject([
    { name: 'ash', room: 0, limitedBy: 'LimitRange' },
    { name: 'birch', room: 0, why: 'has no node for one more replica (3 nodes too small in cpu)' },
  ]);
  expect((await writes()).filter((write) => write.includes('/clusters/'))).toEqual([]);
}, 300_000);
