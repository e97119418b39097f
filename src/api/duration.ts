const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const PART = /(?<!\d)(\d+(?:\.\d+)?)(ms|s|m|h|d)/g;
const YEAR_MS = 365 * 86_400_000;

export const DURATION_ADVICE = 'Write a time of up to a year with its unit, such as 500ms, 30s, 5m or 1h30m.';

/** In milliseconds, from text such as `30s` or `1h30m`. Undefined for any other text. */
export function durationOf(text: string): number | undefined {
  const parts = [...text.matchAll(PART)];
  const ms = parts.reduce((total, [, amount, unit = '']) => total + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
  return parts.length === 0 || text.replace(PART, '').trim() || ms > YEAR_MS ? undefined : ms;
}
