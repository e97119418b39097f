import fc from 'fast-check';
import { expect, test } from 'vitest';
import { frozenUntil, startAfter } from '../../src/api/freeze.ts';
import { runs } from '../source/support.ts';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const iso = (time) => time && new Date(time).toISOString().replace(':00.000', '');
const until = (freezes, now) => iso(frozenUntil([freezes].flat(), Date.parse(now)));

const WEEKEND = { schedule: '0 16 * * 5', duration: '64h', timezone: 'Europe/Dublin' };

test.each([
  ['2030-01-04T15:59:59.999Z', undefined],
  ['2030-01-04T16:00Z', '2030-01-07T08:00Z'],
  ['2030-01-07T07:59:59.999Z', '2030-01-07T08:00Z'],
  ['2030-01-07T08:00Z', undefined],
  ['2030-07-05T15:00Z', '2030-07-08T07:00Z'],
  // The clocks go forward on the first of these weekends, and back on the second. Each lasts 64 hours.
  ['2030-03-31T12:00Z', '2030-04-01T08:00Z'],
  ['2030-10-27T12:00Z', '2030-10-28T07:00Z'],
])('at %s, a weekend in Dublin is frozen until %s', (now, end) => {
  expect(until(WEEKEND, now)).toBe(end);
});

test('a freeze is by UTC unless it says otherwise, and the longest of several counts', () => {
  const [short, long] = ['1h', '3h'].map((duration) => ({ schedule: '0 9 * * *', duration }));
  expect(until([short, long], '2030-07-01T09:30Z')).toBe('2030-07-01T12:00Z');
  expect(until([], '2030-07-01T09:30Z')).toBeUndefined();
});

test.each(['30 2 * * *', '30 2,14 * * *'])('%s begins once on a day when 02:30 is skipped or repeated', (schedule) => {
  const after = (time) => startAfter({ schedule, timezone: 'Europe/Berlin' }, Date.parse(time));
  expect(iso(after('2030-03-30T23:00Z'))).toBe('2030-03-31T01:00Z');
  expect(iso(after('2030-10-26T23:00Z'))).toBe('2030-10-27T00:30Z');
  expect(after('2030-10-27T00:30Z')).toBeGreaterThan(Date.parse('2030-10-27T12:00Z'));
});

/** Each zone's two changes of 2030, as the instant and the offsets before and after it, in hours. */
const CHANGES = [
  ['Europe/Dublin', '2030-03-31T01:00Z', 0, 1],
  ['Europe/Dublin', '2030-10-27T01:00Z', 1, 0],
  ['America/New_York', '2030-03-10T07:00Z', -5, -4],
  ['America/New_York', '2030-11-03T06:00Z', -4, -5],
  ['America/Santiago', '2030-09-08T04:00Z', -4, -3],
  ['America/Santiago', '2030-04-07T03:00Z', -3, -4],
  ['Australia/Lord_Howe', '2030-10-05T15:30Z', 10.5, 11],
  ['Australia/Lord_Howe', '2030-04-06T15:00Z', 11, 10.5],
];

test('around a change of the clocks, a freeze begins when they first reach its time, and lasts its duration', () => {
  const hours = fc.uniqueArray(fc.constantFrom(0, 1, 2, 3, 12, 23), { minLength: 1, maxLength: 3 });
  const quarters = (min, max) => fc.integer({ min, max }).map((count) => count * 15 * MINUTE);
  const length = fc.oneof(quarters(1, 8), quarters(1, 120));
  const offset = fc.tuple(fc.oneof(quarters(-12, 12), quarters(-120, 120)), fc.constantFrom(-1, 0, 1));
  const property = ([timezone, instant, before, after], hourList, minute, ms, [coarse, fine]) => {
    const change = Date.parse(instant);
    const now = change + coarse + fine;
    const midnight = change - (change % (24 * HOUR));
    const starts = [-4, -3, -2, -1, 0, 1, 2, 3].flatMap((day) =>
      hourList.map((hour) => {
        const wall = midnight + (day * 24 + hour) * HOUR + minute * MINUTE;
        return wall - before * HOUR < change ? wall - before * HOUR : Math.max(change, wall - after * HOUR);
      }),
    );
    const ends = starts.filter((start) => start <= now && now < start + ms).map((start) => start + ms);
    const freeze = { schedule: `${minute} ${hourList} * * *`, duration: `${ms}ms`, timezone };
    expect(iso(frozenUntil([freeze], now))).toBeOneOf(ends.length > 0 ? ends.map(iso) : [undefined]);
  };
  const cases = fc.property(
    fc.constantFrom(...CHANGES),
    hours,
    fc.constantFrom(0, 15, 30, 45),
    length,
    offset,
    property,
  );
  fc.assert(cases, runs(600));
});
