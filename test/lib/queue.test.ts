import { beforeEach, expect, test, vi } from 'vitest';
import { ApiError } from '../../src/kube/errors.ts';
import { Activity } from '../../src/lib/activity.ts';
import { sleep, systemClock } from '../../src/lib/clock.ts';
import { WorkQueue } from '../../src/lib/queue.ts';
import { backoff } from '../../src/lib/retry.ts';
import { manualClock } from '../support/clock.ts';

let [clock, activity] = [];
beforeEach(() => {
  [clock, activity] = [manualClock(), new Activity()];
});

const pause = (ms) => sleep(clock, ms);
const failingWith = (error) => {
  const run = vi.fn(() => Promise.reject(error));
  const queue = new WorkQueue({ clock, activity }, { concurrency: 1, run });
  queue.add('key');
  return { queue, run };
};

test('a burst of one key folds into one more run, and never runs beside itself', async () => {
  const run = vi.fn(() => pause(100));
  const queue = new WorkQueue({ clock, activity }, { concurrency: 4, run });
  for (let event = 0; event < 9; event++) {
    queue.add('key');
    await clock.advance(10);
  }
  expect(run).toHaveBeenCalledTimes(1);
  await clock.advance(1000);
  expect([run.mock.calls.length, activity.busy]).toEqual([2, false]);
});

test('a concurrency that falls starts nothing until the runs under way are fewer', async () => {
  let most = 4;
  const run = vi.fn((key) => pause(100 * (key + 1)));
  const queue = new WorkQueue({ clock, activity }, { concurrency: () => most, run });
  for (let key = 0; key < 9; key++) queue.add(key);
  await clock.advance(50);
  most = 1;
  await clock.advance(300);
  expect(run).toHaveBeenCalledTimes(4);
  await clock.advance(100);
  expect(run).toHaveBeenCalledTimes(5);
});

test('a tier waits for those before it, but not for one that hangs', async () => {
  const started = [];
  const run = (key) => pause(started.push(key) && key === '0 hangs' ? 60_000 : 100);
  const queue = new WorkQueue({ clock, activity }, { concurrency: 4, run, tierOf: (key) => Number(key[0]) });
  for (const key of ['2 last', '1 middle', '0 hangs']) queue.add(key);
  await clock.advance(1000);
  expect(started).toEqual(['0 hangs']);
  await clock.advance(2000);
  expect(started).toEqual(['0 hangs', '1 middle', '2 last']);
});

test.each([
  [422, 'spec.selector: field is immutable'],
  [400, 'bad request'],
  [500, 'failed to create typed patch object: .spec.typo: field not declared in schema'],
])('a %i that can never succeed is tried again only once its input changes', async (status, message) => {
  const { queue, run } = failingWith(new ApiError(status, { message }));
  await clock.advance(600_000);
  queue.add('key');
  await clock.advance(600_000);
  expect(run).toHaveBeenCalledTimes(1);
  queue.restart('key');
  await clock.advance(1);
  expect(run).toHaveBeenCalledTimes(2);
});

test('another failure is tried again for good, at most a few times a minute', async () => {
  const { run } = failingWith(new ApiError(503, {}));
  await clock.advance(120_000);
  run.mockClear();
  await clock.advance(60_000);
  expect(run.mock.calls.length).toBeGreaterThanOrEqual(2);
  expect(run.mock.calls.length).toBeLessThanOrEqual(4);
});

test('a backoff has jitter, and is never shorter than the server asked', () => {
  const waits = Array.from({ length: 50 }, () => backoff(systemClock, 4, 30_000));
  expect(new Set(waits).size).toBeGreaterThan(40);
  expect(waits.filter((wait) => wait < 800 || wait > 1600)).toEqual([]);
  expect(backoff(clock, 1, 30_000, new ApiError(503, {}, 45_000))).toBe(45_000);
});

test('a delayed key runs at the earliest time that was asked for, and counts as work until then', async () => {
  const times = [];
  const queue = new WorkQueue({ clock, activity }, { run: async () => void times.push(clock.elapsed()) });
  for (const delay of [500, 200, 900]) queue.add('key', delay);
  expect(activity.busy).toBe(true);
  await clock.advance(2000);
  expect([times, activity.busy]).toEqual([[200], false]);
});

test('a key that asks to run again does so, and is no work under way meanwhile', async () => {
  const run = vi.fn(async () => 1000);
  new WorkQueue({ clock, activity }, { run }).add('key');
  await clock.advance(2500);
  expect([run.mock.calls.length, activity.busy]).toEqual([3, false]);
});

test('a failure is news once, and a lost race only when it keeps happening', async () => {
  const told = [];
  const run = (status) => Promise.reject(new ApiError(status, {}));
  const queue = new WorkQueue(
    { clock },
    { run, onFailure: (status, _error, repeated) => repeated || told.push(status) },
  );
  for (const status of [409, 503]) queue.add(status);
  await clock.advance(500);
  expect(told).toEqual([503]);
  await clock.advance(60_000);
  expect(told).toEqual([503, 409]);
});

test('only the keys whose input is new, changed or gone are woken', async () => {
  const run = vi.fn(async () => {});
  const queue = new WorkQueue({ clock }, { run });
  const follow = (inputs) => queue.follow(new Map(Object.entries(inputs)));
  follow({ same: [1], changed: [1], gone: [1] });
  await clock.advance(1);
  expect(follow({ same: [1], changed: [2], added: [1] })).toBe(true);
  expect(queue.waiting).toEqual(['changed', 'added', 'gone']);
  expect(follow({ same: [1], changed: [2], added: [1] })).toBe(false);
});

test('nobody waits for a first try that has failed, or will never come', async () => {
  await failingWith(new Error('no')).queue.tried;
  const { queue, run } = failingWith(new Error('no'));
  await Promise.all([queue.stop(), queue.tried]);
  expect(run).not.toHaveBeenCalled();
});
