import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

/** A simulation takes over Node's timers, so it runs in a process of its own. */
function run(script, ...flags) {
  const file = fileURLToPath(new URL(script, import.meta.url));
  return new Promise((resolve, reject) =>
    execFile(process.execPath, ['--import', 'tsx', file, ...flags], (error, stdout, stderr) =>
      stdout ? resolve({ ...JSON.parse(stdout), stderr, code: error?.code ?? 0 }) : reject(error),
    ),
  );
}

const sim = (...flags) => run('main.ts', ...flags);

test('a batch breaks no rule, and its last seed gives the same history by itself', async () => {
  const batch = await sim('--seed', '1', '--faults', '50');
  expect([batch.stderr, batch.code]).toEqual(['', 0]);
  expect(batch.fleets).toBeGreaterThan(1);
  expect((await sim('--seed', String(batch.fleets), '--faults', '0')).lastDigest).toBe(batch.lastDigest);
}, 300_000);

test('a gate that is switched off breaks a rule, and the failure says how to replay it', async () => {
  const { broken, stderr, code } = await sim('--seed', '1', '--without', 'dependencies');
  expect([broken[0].rule, code]).toEqual(['a version waits for its Job', 1]);
  expect(stderr).toContain(`npm run sim -- --seed ${broken[0].seed} --faults 0 --trace --without dependencies`);
}, 300_000);

test('what the simulation has found stays mended', async () => {
  const { outcomes } = await run('found.ts');
  expect(outcomes).toEqual(Object.fromEntries(Object.keys(outcomes).map((name) => [name, 'holds'])));
}, 300_000);
