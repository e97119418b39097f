import { expect, test } from 'vitest';
import { Publisher } from '../../src/daemon/publisher.ts';
import { sleep } from '../../src/lib/clock.ts';
import { manualClock, runtimeOf } from '../support/clock.ts';

/** The report is a number that `change` raises. The branch is a stand-in that takes a second to push. */
function publishing() {
  const clock = manualClock();
  const runtime = runtimeOf({ clock });
  const printed = [];
  let version = 0;
  const branch = {
    printMs: 0,
    async publish(reportOf) {
      printed.push(reportOf());
      await sleep(clock, 1000);
    },
  };
  const publisher = new Publisher(runtime, branch, () => version);
  const change = (ms) => {
    version++;
    publisher.wake('r1');
    return clock.advance(ms);
  };
  return { clock, printed, change, setBusy: (isBusy) => runtime.activity.set(branch, isBusy) };
}

test('what changes while a report waits for the fleet to settle is printed once', async () => {
  const { clock, printed, change, setBusy } = publishing();
  setBusy(true);
  await change(500);
  await change(500);
  setBusy(false);
  await clock.advance(10_000);
  expect(printed).toEqual([2]);
});

test('what changes while a report is pushed gets the next one', async () => {
  const { printed, change } = publishing();
  await change(500);
  await change(10_000);
  expect(printed).toEqual([1, 2]);
});
