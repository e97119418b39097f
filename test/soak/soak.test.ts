import { expect, test } from 'vitest';
import { soak } from './soak.ts';

test('a short soak meets every kind of fault and keeps every promise', { timeout: 240_000 }, async () => {
  const { counts, uidChecks, jobRuns } = await soak({ seed: 7, faults: 10 });
  expect(Math.min(...Object.values(counts))).toBeGreaterThan(0);
  expect(uidChecks).toBeGreaterThan(50);
  expect(jobRuns).toBeGreaterThan(0);
});
