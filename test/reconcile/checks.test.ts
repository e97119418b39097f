import { expect, test } from 'vitest';
import { sleep } from '../../src/lib/clock.ts';
import { Checks } from '../../src/reconcile/checks.ts';
import { manualClock, runtimeOf, START } from '../support/clock.ts';

const request = (more) => ({ id: 'a', query: 'up', everyMs: 30_000, ...more });

/** `reply` stands in for Prometheus. Questions and passes are noted by their second. */
function following(requests, reply = () => 'data') {
  const manual = manualClock();
  const timers = new Set();
  const after = (ms, call) => {
    const cancel = manual.after(ms, () => timers.delete(cancel) && call());
    timers.add(cancel);
    return () => timers.delete(cancel) && cancel();
  };
  const clock = { ...manual, after };
  const [asked, passes] = [[], []];
  const second = () => clock.elapsed() / 1000;
  const runtime = runtimeOf({ clock, replan: () => passes.push(second()) });
  const ask = async (query, signal) => {
    asked.push(second());
    return reply({ second: second(), query, clock, signal });
  };
  const checks = new Checks(runtime, reply ? ask : undefined);
  const follow = (listed) => checks.follow(listed, checks.answers());
  follow(requests);
  return { checks, follow, clock, runtime, timers, asked, passes, answer: (id = 'a') => checks.answers()?.get(id) };
}

test('a query is asked at once, throughout and at the end of the soak, and only the first and last ask for a pass', async () => {
  const { clock, asked, passes, answer, runtime } = following([request({ dueAt: START + 70_000 })]);
  await clock.advance(110_000);
  expect(asked).toEqual([0, 30, 60, 70, 100]);
  expect(passes).toEqual([0, 70]);
  expect(answer()).toEqual({ outcome: 'data', at: START + 100_000 });
  expect(runtime.activity.busy).toBe(false);
});

test('each change of outcome asks for a pass, and an empty result stays', async () => {
  const reply = ({ second }) => {
    if (second === 30 || second === 60) throw new Error(`down at ${second}, with secret-token`);
    return second === 120 ? 'empty' : 'data';
  };
  const { clock, passes, answer, runtime, follow } = following([request()], reply);
  runtime.redactor.learn('secret-token');
  await clock.advance(60_000);
  expect(answer()).toEqual({ outcome: 'unanswered', at: START + 60_000, message: 'down at 60, with [redacted]' });
  await clock.advance(140_000);
  follow([request({ dueAt: START + 210_000 })]);
  await clock.advance(100_000);
  expect([passes, answer()]).toEqual([[0, 30, 90, 120], { outcome: 'empty', at: START + 120_000 }]);
});

test('a new dueAt keeps the answer and the pace, and a new query keeps neither', async () => {
  const { clock, asked, answer, follow, runtime } = following([request()]);
  await clock.advance(10_000);
  follow([request({ dueAt: START + 45_000 })]);
  await clock.advance(0);
  expect([answer().at, runtime.activity.busy]).toEqual([START, false]);
  await clock.advance(40_000);
  follow([request({ query: 'other' })]);
  expect(answer()).toBeUndefined();
  await clock.advance(0);
  expect(asked).toEqual([0, 30, 45, 50]);
});

test('a question that was under way at dueAt is not the one that ends the soak', async () => {
  const slowly = ({ clock }) => sleep(clock, 5000).then(() => 'data');
  const { clock, asked, passes } = following([request({ dueAt: START + 32_000 })], slowly);
  await clock.advance(60_000);
  expect([asked, passes]).toEqual([
    [0, 30, 35],
    [5, 40],
  ]);
});

test('an answer that came during the pass that set dueAt asks for another', async () => {
  const { checks, clock, passes } = following([request()]);
  await clock.advance(29_000);
  const seen = checks.answers();
  await clock.advance(1000);
  checks.follow([request({ dueAt: START + 29_500 })], seen);
  expect(passes).toEqual([0, 30]);
});

test('what is no longer listed is forgotten, with its timer and any answer on its way', async () => {
  const reply = ({ query, clock, second }) =>
    query === 'slow' && second === 0 ? sleep(clock, 5000).then(() => 'empty') : 'data';
  const slow = request({ id: 'b', query: 'slow' });
  const { checks, clock, follow, timers, answer } = following([request(), slow], reply);
  await clock.advance(1000);
  follow([]);
  follow([slow]);
  await clock.advance(5000);
  expect([answer(), answer('b')?.outcome]).toEqual([undefined, 'data']);
  follow(undefined);
  await clock.advance(0);
  expect([checks.answers(), timers.size]).toEqual([undefined, 0]);
});

test('only a few are asked at once, and a stop ends them', async () => {
  const many = Array.from({ length: 100 }, (_, id) => request({ id: String(id) }));
  const hang = ({ clock, signal }) => sleep(clock, 10_000, signal).then(() => 'data');
  const { checks, clock, asked, timers, passes } = following(many, hang);
  await clock.advance(1000);
  await checks.stop();
  expect([asked.length, timers.size, passes]).toEqual([8, 0, []]);
});

test('with nobody to ask, the answer names the flag', async () => {
  const { clock, answer } = following([request()], null);
  await clock.advance(0);
  expect(answer()).toMatchObject({ outcome: 'unanswered', message: expect.stringContaining('--prometheus-url') });
});
