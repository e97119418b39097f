import { expect, test } from 'vitest';
import { RetryError } from '../../src/lib/retry.ts';
import { policy } from '../plan/support.ts';
import { app, careful, FLEET, MINUTE, rolloutFleet } from './rollout-fleet.ts';

const release = (image) => [...FLEET, careful(), app(image), policy({})];

/** A fleet that has moved on from v1, and whose store fails to remove that version until `failing.error` is gone. */
async function withUnusedVersion(error) {
  const fleet = rolloutFleet();
  const { versions } = fleet.memory;
  const { remove } = versions;
  const failing = { error, tries: 0 };
  versions.remove = (digests) => {
    failing.tries++;
    return failing.error ? Promise.reject(failing.error) : remove(digests);
  };
  for (const image of ['v1', 'v2']) await fleet.push(release(image));
  return { ...fleet, failing, count: () => [...versions.digests()].length };
}

test('a removal that fails delays no pass, and is tried again as soon as the server allows', async () => {
  const { images, clock, failing, failures, count } = await withUnusedVersion(new RetryError(undefined, '', MINUTE));
  expect([images(), failures, count()]).toEqual(['v2 v2 v2 v2', [], 2]);
  failing.error = undefined;
  await clock.advance(MINUTE - 2000);
  expect([failing.tries, count()]).toEqual([1, 2]);
  await clock.advance(2000);
  expect(count()).toBe(1);
});

test('one that is refused for good waits for a resync', async () => {
  const { reconciler, wake, failing, count } = await withUnusedVersion(new RetryError('never'));
  failing.error = undefined;
  await wake(10 * MINUTE);
  expect(count()).toBe(2);
  reconciler.resync();
  await wake();
  expect(count()).toBe(1);
});

test('none is removed after a pass that stored a version and then failed', async () => {
  const { push, memory, clock, failing, count } = await withUnusedVersion(new Error('No route.'));
  memory.flush = () => Promise.reject(new Error('No route.'));
  await push(release('v3'));
  failing.error = undefined;
  await clock.advance(MINUTE);
  expect(count()).toBe(3);
});
