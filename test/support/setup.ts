import { afterAll, vi } from 'vitest';
import { removeScratch } from './files.ts';
import { bypassMachineProxy } from './proxy-variables.ts';

bypassMachineProxy();

// A worker runs many files, to load each library once. None may leave anything for the next.
const env = { ...process.env };
afterAll(() => {
  // Vitest ends its workers without an exit event.
  removeScratch();
  process.off('exit', removeScratch);
  vi.useRealTimers();
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  Object.assign(process.env, env);
  vi.resetModules();
});
