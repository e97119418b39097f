import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { number } from '../src/report/words.ts';
import { writeKubeconfig } from '../src/sandbox/server.ts';
import { type Benchmark, NO_RESYNC, TIMEOUT_MS, time } from './harness.ts';
import { LightMembers } from './light-members.ts';
import { GROUP_SIZE, groupedFleet } from './repositories.ts';

export const fleet: Benchmark = async (run) => {
  const [count, workloads, windowMs] = [run.size(200, GROUP_SIZE), run.size(2000), run.size(120_000, 2000)];
  const { hub } = (await run.sandbox(['hub'])).servers;
  const members = new LightMembers(hub, count);
  run.defer(() => members.stop());
  const kubeconfig = writeKubeconfig(path.join(run.folder(), 'members'), await members.listen());
  const repository = run.repository(groupedFleet(workloads, members.names));
  const started = performance.now();
  const daemon = run.daemon(repository, ['--kubeconfig', hub.kubeconfig, '--members', kubeconfig, ...NO_RESYNC]);
  await daemon.until('delivery', () => members.copies === workloads * GROUP_SIZE, TIMEOUT_MS);
  const deliveredMs = performance.now() - started;
  const isHealthy = () => sleep(1000).then(() => repository.status().counts.healthy === workloads);
  await daemon.until('a healthy fleet', isHealthy, TIMEOUT_MS);
  // Node collects the garbage of a busy spell some time after it.
  await sleep(windowMs / 4);
  const before = await daemon.cpuMs();
  await sleep(windowMs);
  const cpuMs = (await daemon.cpuMs()) - before;
  return [
    {
      work: `The daemon's peak memory with ${number(workloads)} workloads, each on ${GROUP_SIZE} of ${count} stand-in members`,
      detail: `delivered in ${time(deliveredMs)}; ${number(members.throttled)} answers of 429`,
      value: await daemon.peakMegabytes(),
      unit: 'MB',
      target: 600,
    },
    {
      work: 'Its share of one core when idle',
      detail: `${time(cpuMs)} in ${time(windowMs)}`,
      value: (100 * cpuMs) / windowMs,
      unit: '%',
      target: 5,
    },
    {
      work: 'Times that it lost its Lease, or took a member for lost',
      detail: '',
      value: daemon.logged('lost the lease').length + daemon.logged('cluster is not ready').length,
      unit: '',
      target: 0,
    },
  ];
};
