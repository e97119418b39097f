import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ApiError } from '../../src/kube/errors.ts';
import { WorkQueue } from '../../src/lib/queue.ts';
import { backoff } from '../../src/lib/retry.ts';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const failingWith = (error) => {
  const run = vi.fn(() => Promise.reject(error));
  const queue = new WorkQueue({ concurrency: 1, run });
  queue.add('key');
  return { queue, run };
};

test('a burst of one key folds into one more run, and never runs beside itself', async () => {
  const run = vi.fn(() => pause(100));
  const queue = new WorkQueue({ concurrency: 4, run });
  for (let event = 0; event < 9; event++) {
    queue.add('key');
    await vi.advanceTimersByTimeAsync(10);
  }
  expect(run).toHaveBeenCalledTimes(1);
  await vi.advanceTimersByTimeAsync(1000);
  expect([run.mock.calls.length, queue.busy]).toEqual([2, false]);
});

test('a tier waits for those before it, but not for one that hangs', async () => {
  const started = [];
  const run = (key) => pause(started.push(key) && key === '0 hangs' ? 60_000 : 100);
  const queue = new WorkQueue({ concurrency: 4, run, tierOf: (key) => Number(key[0]) });
  for (const key of ['2 last', '1 middle', '0 hangs']) queue.add(key);
  await vi.advanceTimersByTimeAsync(1000);
  expect(started).toEqual(['0 hangs']);
  await vi.advanceTimersByTimeAsync(2000);
  expect(started).toEqual(['0 hangs', '1 middle', '2 last']);
});

test.each([
  [422, 'spec.selector: field is immutable'],
  [400, 'bad request'],
  [500, 'failed to create typed patch object: .spec.typo: field not declared in schema'],
])('a %i that can never succeed is tried again only once its input changes', async (status, message) => {
  const { queue, run } = failingWith(new ApiError(status, { message }));
  await vi.advanceTimersByTimeAsync(600_000);
  queue.add('key');
  await vi.advanceTimersByTimeAsync(600_000);
  expect(run).toHaveBeenCalledTimes(1);
  queue.restart('key');
  await vi.advanceTimersByTimeAsync(1);
  expect(run).toHaveBeenCalledTimes(2);
});

test('another failure is tried again for good, at most a few times a minute', async () => {
  const { run } = failingWith(new ApiError(503, {}));
  await vi.advanceTimersByTimeAsync(120_000);
  run.mockClear();
  await vi.advanceTimersByTimeAsync(60_000);
  expect(run.mock.calls.length).toBeGreaterThanOrEqual(2);
  expect(run.mock.calls.length).toBeLessThanOrEqual(4);
});

test('a backoff has jitter, and is never shorter than the server asked', () => {
  const waits = Array.from({ length: 50 }, () => backoff(4, 30_000));
  expect(new Set(waits).size).toBeGreaterThan(40);
  expect(waits.filter((wait) => wait < 800 || wait > 1600)).toEqual([]);
  expect(backoff(1, 30_000, new ApiError(503, {}, 45_000))).toBe(45_000);
});
