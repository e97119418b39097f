import { type Logger, pino } from 'pino';
import type { Redactor } from '../lib/redact.ts';

/** JSON lines on standard error. Every text in them passes the redactor. */
export function createLog(level: string, redactor: Redactor): Logger {
  const clean = (value: unknown): unknown =>
    JSON.parse(JSON.stringify(value, (_key, inner) => (typeof inner === 'string' ? redactor.text(inner) : inner)));
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      hooks: {
        logMethod(args, write) {
          write.apply(this, clean(args) as typeof args);
        },
      },
    },
    process.stderr,
  );
}
