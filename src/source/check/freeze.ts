import { startAfter } from '../../api/freeze.ts';
import { messageOf } from '../../api/problem.ts';
import { didYouMean } from '../../api/suggest.ts';

const FIVE_FIELDS = 'Write minute, hour, day, month and weekday, as in "0 16 * * 5".';
const LONGEST_SCHEDULE = 200;
/** Five fields name no year, so a schedule that ever fires does so after any time. */
const ANY_TIME = Date.UTC(2000, 0);

/** What to tell the author of a schedule, which is `owner`'s and has its time zone in `zoneField`. Undefined if it is fine. */
export function scheduleAdvice(schedule: string, owner = 'freeze', zoneField = 'timezone'): string | undefined {
  const fields = schedule.trim().split(/\s+/).length;
  if (schedule.length > LONGEST_SCHEDULE) return `It is longer than ${LONGEST_SCHEDULE} characters.`;
  if (/^\s*(CRON_)?TZ=/.test(schedule)) return `Put the time zone in ${zoneField}.`;
  // The library would take each of these, a date as a single run.
  if (/:|^\s*\d{4}-/.test(schedule)) return `It is a date or a time, and not a cron expression. ${FIVE_FIELDS}`;
  if (fields === 6 || fields === 7)
    return `It has ${fields} fields, but a ${owner} takes no seconds or year. ${FIVE_FIELDS}`;
  if (fields !== 5 && !/^@\w+$/.test(schedule)) return FIVE_FIELDS;
  try {
    return startAfter({ schedule }, ANY_TIME) === undefined
      ? 'No date matches it, so it would never begin.'
      : undefined;
  } catch (error) {
    const reason = messageOf(error).replace(/^CronPattern: (Syntax error, )?|\.$/g, '');
    return fields === 5 ? `${FIVE_FIELDS} Here: ${reason}.` : FIVE_FIELDS;
  }
}

/** What to tell the author of a schedule's time zone. Undefined if it is fine. */
export function timezoneAdvice(timezone: string): string | undefined {
  const advice = 'Write an IANA time zone, such as Europe/Dublin.';
  // Node reads BST as Bangladesh, and EST as having no summer time. Only some of its versions take an offset.
  if (/^(?!UTC$|GMT$)[A-Z]{3,4}$|^[-+\u2212]/i.test(timezone)) {
    return `An abbreviation or an offset does not say when the clocks change. ${advice}`;
  }
  try {
    new Intl.DateTimeFormat('en', { timeZone: timezone });
    return undefined;
  } catch {
    return didYouMean(timezone, Intl.supportedValuesOf('timeZone')).trim() || advice;
  }
}
