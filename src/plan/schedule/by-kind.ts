import { JOB } from '../job.ts';
import { scheduleCompanion } from './companion.ts';
import { scheduleJob } from './job.ts';
import { schedule } from './schedule.ts';

/** Schedules any unit. Jobs and companions have rules of their own around the common ones. */
export const scheduleUnit: typeof schedule = (unit, context, limits, trace) => {
  const run = unit.item.type === JOB ? scheduleJob : limits.leaders ? scheduleCompanion : schedule;
  return run(unit, context, limits, trace);
};
