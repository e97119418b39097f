import { dayFieldsWarning } from '../api/day-fields.ts';
import { type Diagnosis, Examination } from '../doctor/diagnosis.ts';
import { diagnose } from '../doctor/doctor.ts';
import { countOf, doctorDocument } from '../doctor/document.ts';
import { systemClock } from '../lib/clock.ts';
import { proxyRedactor } from '../lib/proxy.ts';
import { printDocument, printJson } from './output.ts';
import type { RunFlags } from './run.ts';
import { exitSoon, settingsOf } from './run-daemon.ts';

export async function runDoctor(flags: RunFlags, output: 'text' | 'json'): Promise<void> {
  const redactor = proxyRedactor();
  const ending = new AbortController();
  const examination = new Examination('flags');
  const found = await examination.attempt('Correct that flag, variable or file, and run this again.', async () => {
    // A dry run needs fewer rights than the run that follows it.
    const settings = await settingsOf({ ...flags, dryRun: undefined }, redactor, ending.signal);
    examination.ok(`They are valid, and deliver by ${settings.delivery.mode}.`);
    const ofDays = dayFieldsWarning(flags.resync);
    if (ofDays) examination.fault('warning', `--resync ${ofDays}`, 'Change it, unless that is meant.');
    return diagnose(settings, { redactor, clock: systemClock }, ending.signal);
  });
  ending.abort();
  const findings: Diagnosis[] = [...examination.diagnoses, ...(found ?? [])].map((one) => ({
    ...one,
    message: redactor.text(one.message),
  }));
  const ok = countOf(findings, 'error') === 0;
  if (output === 'json') printJson({ ok, findings });
  else printDocument(doctorDocument(findings));
  if (!ok) process.exitCode = 1;
  exitSoon();
}
