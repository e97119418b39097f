import { setTimeout as sleep } from 'node:timers/promises';
import { STATUS_BRANCH } from '../src/demo/repository.ts';
import { CONCURRENCY } from '../src/members/backlog.ts';
import { number } from '../src/report/words.ts';
import type { Write } from '../src/sandbox/server.ts';
import { type Benchmark, median, type Run, time } from './harness.ts';
import {
  applyDirectly,
  countOf,
  deliveredFleet,
  MEMBERS,
  PUSHES,
  pushTimer,
  recordWrites,
  startFleet,
  timeFirstSync,
} from './three-members.ts';

const QUIET_MS = 20_000;
const ROUND_TRIP_MS = 100;

async function firstSyncs(run: Run, roundTripMs?: number, floorConcurrency?: number) {
  const rounds = [];
  for (let round = 0; round < run.rounds; round++) {
    rounds.push(await timeFirstSync(await startFleet(run, roundTripMs), floorConcurrency));
  }
  const [ms, floor] = [median(rounds.map((round) => round.ms)), median(rounds.map((round) => round.floor))];
  const megabytes = Math.max(...rounds.map((round) => round.megabytes));
  return {
    workloads: number(rounds[0]?.workloads ?? 0),
    speed: { detail: `${time(ms)} / ${time(floor)}`, value: ms / floor, unit: '×', target: 2 },
    memory: { work: "The daemon's peak memory", detail: '', value: megabytes, unit: 'MB', target: 200 },
  } as const;
}

export const deliver: Benchmark = async (run) => {
  const { workloads, speed, memory } = await firstSyncs(run);
  return [
    { work: `${workloads} Deployments to 3 members from a cold start, against direct applies`, ...speed },
    memory,
  ];
};

export const distant: Benchmark = async (run) => {
  const { speed, memory } = await firstSyncs(run, ROUND_TRIP_MS, CONCURRENCY * MEMBERS.length);
  const fleet = await deliveredFleet(run, 0);
  const timePush = await pushTimer(run, fleet);
  const timeAt = async (roundTripMs: number, index: number) => {
    for (const proxy of fleet.proxies) proxy.roundTripMs = roundTripMs;
    return (await timePush(index)).ms;
  };
  const [near, far] = [[], []] as [number[], number[]];
  for (let index = 0; index < PUSHES; index++) {
    near.push(await timeAt(0, 2 * index));
    far.push(await timeAt(ROUND_TRIP_MS, 2 * index + 1));
  }
  return [
    { work: `The same first sync with members ${ROUND_TRIP_MS} ms away, against direct applies`, ...speed },
    memory,
    {
      work: 'A one-line push until they hold it, over the same with no delay',
      detail: `${time(median(far))} − ${time(median(near))}`,
      value: (median(far) - median(near)) / ROUND_TRIP_MS,
      unit: 'round trips',
      target: 4,
    },
  ];
};

export const push: Benchmark = async (run) => {
  const fleet = await deliveredFleet(run);
  const { hub, members } = fleet;
  const timePush = await pushTimer(run, fleet);
  const [times, floors, strays] = [[], [], []] as [number[], number[], Write[]];
  for (let index = 0; index < PUSHES; index++) {
    const writes = await recordWrites([hub, ...members]);
    const { ms, gitMs } = await timePush(index);
    times.push(ms);
    const expected = new RegExp(`/app-${index}\\b|/berth-system/configmaps/`);
    strays.push(...(await writes()).filter(({ uri }) => !expected.test(uri)));
    floors.push(gitMs + (await applyDirectly(members, 1)));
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
