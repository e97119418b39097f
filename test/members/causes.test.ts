import { expect, test } from 'vitest';
import { PodCauses } from '../../src/members/health/causes.ts';
import { liveObjectOf } from '../../src/members/live-object.ts';
import { manualClock, runtimeOf, START } from '../support/clock.ts';

const job = (status, since) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { name: 'migrate', namespace: 'shop', uid: 'u', creationTimestamp: new Date(since).toISOString() },
  spec: { selector: { matchLabels: { job: 'u' } }, template: {} },
  status,
});

/** The client is a stand-in that answers each list of pods with one, whose container waits for `state.reason`. */
function watching(since = START) {
  const clock = manualClock();
  const runtime = runtimeOf({ clock });
  const state = { status: { active: 1, ready: 0 }, reason: 'ErrImagePull', isBusy: false, lists: 0, told: [] };
  const client = {
    async *pages({ kind }) {
      state.lists += Number(kind === 'Pod');
      const status = { containerStatuses: [{ state: { waiting: { reason: state.reason } } }] };
      yield { items: kind === 'Pod' ? [{ metadata: {}, status }] : [] };
    },
  };
  const causes = new PodCauses(client, runtime, {
    liveOf: () => liveObjectOf(job(state.status, since), 'test'),
    isBusy: () => state.isBusy,
    onChange: () => state.told.push(causes.explained('job').reason),
  });
  causes.follow('job');
  return { clock, runtime, state, causes };
}

test('a workload that soon turns healthy is never asked about, and keeps nothing waiting', async () => {
  const { clock, runtime, state } = watching();
  await clock.advance(2000);
  expect(runtime.activity.busy).toBe(false);
  state.status = { active: 1, ready: 1 };
  await clock.advance(600_000);
  expect(state).toMatchObject({ lists: 0, told: [] });
});

test('pods are asked after delivery and ever more seldom, and a cause that flickers is told once', async () => {
  const { clock, state } = watching();
  state.isBusy = true;
  await clock.advance(10_000);
  expect(state.lists).toBe(0);
  state.isBusy = false;
  for (const reason of ['ErrImagePull', 'ImagePullBackOff', 'ContainerCreating', 'ErrImagePull']) {
    state.reason = reason;
    for (const before = state.lists; state.lists === before; ) await clock.advance(500);
  }
  await clock.advance(600_000);
  expect(state.told).toEqual(['it is not ready (ImagePullBackOff)']);
  expect(state.lists).toBeLessThan(30);

  state.reason = 'ContainerCreating';
  await clock.advance(70_000);
  expect(state.told.at(-1)).toBe('it is not ready');
});

test('after a restart, the report waits for the cause of what was unhealthy before', async () => {
  const { clock, runtime, causes } = watching(START - 60_000);
  expect([runtime.activity.busy, causes.explained('job').awaitsCause]).toEqual([true, true]);
  await clock.advance(0);
  expect([runtime.activity.busy, causes.explained('job').trouble]).toEqual([false, { cause: 'ImagePullBackOff' }]);
});
