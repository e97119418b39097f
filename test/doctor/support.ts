import fs from 'node:fs';
import { expect } from 'vitest';
import { berth } from '../support/cli.ts';
import { scratchFolder } from '../support/files.ts';

/** Runs `berth doctor`, and checks what holds for every run: no file is left, and each fault has a remedy. */
export async function doctor(flags, env = {}) {
  const home = scratchFolder();
  const own = { HOME: home, XDG_CACHE_HOME: home, TMPDIR: home, TSX_DISABLE_CACHE: '1' };
  const { status, stdout, stderr } = await berth(['doctor', ...flags, '-o', 'json'], { env: { ...own, ...env } });
  expect(stderr).toBe('');
  const { ok, findings } = JSON.parse(stdout);
  const inState = (wanted) => findings.filter(({ state }) => state === wanted);
  const lines = (wanted) => inState(wanted).map(({ check, cluster, message }) => `${cluster ?? check}: ${message}`);
  expect([...inState('error'), ...inState('warning')].filter(({ remedy }) => !remedy)).toEqual([]);
  expect([status, ok]).toEqual(inState('error').length > 0 ? [1, false] : [0, true]);
  // tsx makes a folder of its own.
  expect(fs.readdirSync(home).filter((name) => !name.startsWith('tsx'))).toEqual([]);
  return { stdout, findings, errors: lines('error'), warnings: lines('warning'), passed: lines('ok') };
}

export const like = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));
