import { expect, test } from 'vitest';
import { CatchUp } from '../../src/deliver/karmada/catch-up.ts';

const placed = (cluster, spec) => ({ spec: { placement: { clusterAffinity: { clusterNames: [cluster] } }, ...spec } });
const bindingsOn = (...clusters) =>
  clusters.map((cluster, index) =>
    placed(cluster, { resource: { apiVersion: 'v1', kind: 'Secret', name: `s${index}` } }),
  );

test('removals wait until every binding has followed its policy, and a quiet second has passed', () => {
  let policy = placed('ash');
  const catchUp = new CatchUp(() => policy);
  expect(catchUp.isUnderWay(bindingsOn('ash', 'ash'), true, 0)).toBe(false);
  policy = placed('birch');
  expect(catchUp.isUnderWay(bindingsOn('birch', 'ash'), false, 1000)).toBe(true);
  expect(catchUp.isUnderWay(bindingsOn('birch', 'ash'), false, 20_000)).toBe(true);
  expect(catchUp.isUnderWay(bindingsOn('birch', 'birch'), false, 25_000)).toBe(true);
  expect(catchUp.isUnderWay(bindingsOn('birch', 'birch'), true, 26_000)).toBe(true);
  expect(catchUp.isUnderWay(bindingsOn('birch', 'birch'), false, 26_000)).toBe(false);
});

test('a new process waits too, but not for ever', () => {
  const catchUp = new CatchUp(() => placed('birch'));
  const answers = [0, 29_000, 30_000].map((now) => catchUp.isUnderWay(bindingsOn('birch', 'ash'), false, now));
  expect(answers).toEqual([true, true, false]);
});

test('a lazy policy is not waited for', () => {
  const catchUp = new CatchUp(() => placed('birch', { activationPreference: 'Lazy' }));
  expect(catchUp.isUnderWay(bindingsOn('ash'), false, 0)).toBe(false);
});
