import { expect, test } from 'vitest';
import { keyOf, refOf } from '../../src/api/object.ts';
import { NotLeadingError } from '../../src/lib/writer.ts';
import { Backlog } from '../../src/members/backlog.ts';
import { Member } from '../../src/members/member.ts';
import { configMap } from '../plan/support.ts';
import { manualClock, runtimeOf } from '../support/clock.ts';

test.each([
  ['a failure is logged', new Error('No route.'), ['not delivered']],
  ['a lost Lease is not logged', new NotLeadingError(), []],
])('%s for the copy that it stops', async (_, error, expected) => {
  const [clock, warnings] = [manualClock(), []];
  const runtime = runtimeOf({ clock, log: { warn: (_fields, message) => warnings.push(message) } });
  const member = new Member('ash', {}, runtime, { onCopy() {}, backlog: new Backlog(clock) });
  member.view.discovery.find = () => Promise.reject(error);
  const manifest = configMap('settings', {});
  const resource = refOf(manifest);
  member.assign({ key: keyOf(resource), resource }, { cluster: 'ash', verb: 'apply', manifest, hash: 'a' });
  await clock.advance(1000);
  expect([warnings, member.problems()[0].message]).toEqual([expected, expect.stringContaining(error.message)]);
  member.stop();
});

test.each([
  ['stands while it has only been kept', 'keep', undefined],
  ['ends once a second version is asked for', 'apply', expect.objectContaining({ applied: false })],
])('what an earlier process said of a copy %s', (_, verb, expected) => {
  const clock = manualClock();
  const member = new Member('ash', {}, runtimeOf({ clock }), { onCopy() {}, backlog: new Backlog(clock) });
  const resource = refOf(configMap('settings', {}));
  const change = { key: keyOf(resource), resource };
  member.assign(change, { cluster: 'ash', verb });
  member.assign(change, { cluster: 'ash', verb: 'apply', manifest: configMap('settings', {}), hash: 'a' });
  const copy = member.copy(change.key);
  member.stop();
  expect(copy).toEqual(expected);
});

test('a member that stalls is not waited for, and still counts against the requests that the fleet shares', async () => {
  const clock = manualClock();
  const backlog = new Backlog(clock);
  const members = Array.from({ length: 100 }, () => ({}));
  for (const member of members) backlog.note(member, true);
  await clock.advance(900);
  backlog.note(members[0], true);
  await clock.advance(900);
  expect([backlog.isMoving, backlog.concurrency]).toEqual([true, 2]);
  await clock.advance(100);
  expect([backlog.isMoving, backlog.concurrency]).toEqual([false, 2]);
  for (const member of members) backlog.note(member, false);
  expect(backlog.concurrency).toBe(8);
});
