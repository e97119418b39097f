import cron from 'node-cron';
import { expect, test } from 'vitest';
import { dayFieldsWarning } from '../../src/api/day-fields.ts';
import { startAfter } from '../../src/api/freeze.ts';
import { read } from '../source/support.ts';

const FIRST_OR_MONDAY = '0 3 1 * 1';

test('node-cron needs both day fields to match, which is warned of', () => {
  const task = cron.createTask(FIRST_OR_MONDAY, () => {}, { timezone: 'UTC' });
  const next = task.getNextRuns(3).map((date) => [date.getUTCDate(), date.getUTCDay()]);
  task.destroy();
  expect(next).toEqual(Array(3).fill([1, 1]));
  for (const schedule of [FIRST_OR_MONDAY, '0 0 3 1-7 * MON']) expect(dayFieldsWarning(schedule)).toMatch(/both match/);
  for (const schedule of ['0 3 * * 1', '0 3 1 1 *', '0 1 3 * * 1', '0 3 */2 * 1', '@daily'])
    expect(dayFieldsWarning(schedule)).toBeUndefined();
});

test('freezes and CronFederatedHPAs fire on either day, as a crontab does', () => {
  const after = (day) => startAfter({ schedule: FIRST_OR_MONDAY }, Date.parse(day));
  expect(after('2026-12-29')).toBe(Date.parse('2027-01-01T03:00Z'));
  expect(after('2027-01-02')).toBe(Date.parse('2027-01-04T03:00Z'));
});

test('such a rebalance schedule is kept, with a warning at its line', async () => {
  const { config, problems } = await read({ 'berth.yaml': `rebalance:\n  schedule: ${FIRST_OR_MONDAY}` });
  expect(config.rebalance.schedule).toBe(FIRST_OR_MONDAY);
  expect(problems).toMatchObject([
    { severity: 'warning', line: 2, message: expect.stringMatching(/^rebalance.schedule names both/) },
  ]);
});
