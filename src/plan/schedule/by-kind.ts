import { JOB } from '../job.ts';
import { schedulePending } from '../nodes/pending.ts';
import { withNodeVerdicts } from '../nodes/verdicts.ts';
import { scheduleCompanion } from './companion.ts';
import { scheduleJob } from './job.ts';
import { schedule } from './schedule.ts';

/** Schedules any unit. Jobs and companions have rules of their own around the common ones. */
export const scheduleUnit: typeof schedule = (unit, context, limits, trace) => {
  const usual = unit.stuck || unit.memory.pending ? schedulePending : schedule;
  const run = unit.item.type === JOB ? scheduleJob : limits.leaders ? scheduleCompanion : usual;
  if (!unit.pods) return run(unit, context, limits, trace);
  const tries = trace ?? [];
  return withNodeVerdicts(unit, context, run(unit, context, limits, tries), tries);
};
