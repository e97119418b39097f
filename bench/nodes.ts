import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { STATUS_BRANCH } from '../src/demo/repository.ts';
import { number } from '../src/report/words.ts';
import type { Server } from '../src/sandbox/server.ts';
import { type Benchmark, median, type Run, TIMEOUT_MS } from './harness.ts';
import { LargeMember } from './large-member.ts';
import { dividedFleet } from './repositories.ts';

const INTERVAL_S = 5;
const INTERVALS = 6;

async function follow(run: Run, real: Server, nodes: number) {
  const member = new LargeMember(real, nodes);
  run.defer(() => member.stop());
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    contexts: [{ name: 'ash', context: { cluster: 'ash', user: 'ash' } }],
    clusters: [{ name: 'ash', cluster: { server: await member.listen(), 'insecure-skip-tls-verify': true } }],
    users: [{ name: 'ash', user: {} }],
  };
  const members = path.join(run.folder(new Map([['members', JSON.stringify(kubeconfig)]])), 'members');
  const repository = run.repository(dividedFleet('bench', 10, ['ash']));
  const daemon = run.daemon(repository, ['--members', members, '--interval', `${INTERVAL_S}s`]);
  await daemon.until('a report of its nodes', () => repository.status().clusters[0]?.nodes === nodes, TIMEOUT_MS);
  const commits = () => Number(repository.remote('rev-list', '--count', STATUS_BRANCH));
  await sleep(INTERVAL_S * 1000);
  const before = commits();
  await sleep(INTERVALS * INTERVAL_S * 1000);
  return { member, commits: commits() - before, megabytes: await daemon.peakMegabytes() };
}

export const nodes: Benchmark = async (run) => {
  const { servers } = await run.sandbox(['ash']);
  const rounds = [];
  for (let round = 0; round < run.rounds; round++) {
    rounds.push({ small: await follow(run, servers.ash, 1), large: await follow(run, servers.ash, run.size(1000)) });
  }
  const peak = (size: 'small' | 'large') => median(rounds.map((one) => one[size].megabytes));
  const members = rounds.map(({ large }) => large.member);
  const { nodes, pods, watches, replaced } = members[0] as LargeMember;
  return [
    {
      work: `The daemon's peak memory with a member of ${number(nodes)} nodes and ${number(pods)} pods, over that with one node`,
      detail: `${Math.round(peak('large'))} MB − ${Math.round(peak('small'))} MB`,
      value: peak('large') - peak('small'),
      unit: 'MB',
      target: 30,
    },
    {
      work: 'Lists of its nodes or pods after the first of each',
      detail: `${number(watches)} watches`,
      value: Math.max(...members.map(({ lists }) => lists - 2)),
      unit: '',
      target: 0,
    },
    {
      work: 'Commits while its pods are replaced',
      detail: `${number(replaced)} pods`,
      value: Math.max(...rounds.map(({ large }) => large.commits)),
      unit: '',
      target: 0,
    },
  ];
};
