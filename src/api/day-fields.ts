/** What to tell the author of a schedule that node-cron runs, if a crontab would run it on other days. */
export function dayFieldsWarning(schedule: string): string | undefined {
  // Counted from the end, since the first field may be the seconds.
  const fields = schedule.trim().split(/\s+/);
  const days = [fields.at(-3), fields.at(-1)];
  // A crontab too needs both to match where one starts with a star.
  if (days.some((field) => field === undefined || /^[*?]/.test(field))) return undefined;
  return (
    'names both a day of the month and a weekday. It fires only when both match, where a crontab fires on either. ' +
    'Write * for one of them.'
  );
}
