import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { beforeAll, expect, test } from 'vitest';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
/** As deep as this folder, since switches.ts finds the table of gates from there. */
const BUNDLES = '../../.cache/sim-test';

// A bundle starts and runs faster than the sources do under tsx.
beforeAll(() =>
  build({
    entryPoints: ['main.ts', 'histories.ts'].map(pathOf),
    outdir: pathOf(BUNDLES),
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
  }),
);

/** A simulation takes over Node's timers, so it runs in a process of its own. */
function run(script, ...flags) {
  const file = pathOf(`${BUNDLES}/${script}.js`);
  return new Promise((resolve, reject) =>
    execFile(process.execPath, [file, ...flags], (error, stdout, stderr) =>
      stdout ? resolve({ ...JSON.parse(stdout), stderr, code: error?.code ?? 0 }) : reject(error),
    ),
  );
}

const sim = (...flags) => run('main', ...flags);

test('a batch breaks no rule, and its last seed gives the same history by itself', async () => {
  const batch = await sim('--seed', '1', '--fleets', '2', '--rounds', '1');
  expect([batch.stderr, batch.code]).toEqual(['', 0]);
  expect(batch.faults).toBeGreaterThan(0);
  expect((await sim('--seed', '2', '--fleets', '1', '--rounds', '1')).lastDigest).toBe(batch.lastDigest);
}, 300_000);

test('what was found stays mended, and each gate or precondition that is switched off breaks a rule', async () => {
  const { found, guarded } = await run('histories');
  expect(Object.entries(found).filter(([, rule]) => rule)).toEqual([]);
  expect(guarded).toEqual({
    storedFormat: 'a newer record is left alone',
    keptSource: 'what waits says why',
    pause: 'a pause is no failure',
    suspension: 'a suspended workload gets no write',
    credentials: 'a new address waits for approval',
    oneName: 'what Git wants stays',
    unrendered: 'what Git wants stays',
    purgeMode: 'what Git wants stays',
    karmadaCatchUp: 'many removals wait for approval',
    karmadaSuspension: 'no version before its stages',
    rollout: 'the fleet settles',
    dependencies: 'a version waits for its Job',
    lowerBeforeRaise: 'ceilings stay within the bound',
    growBeforeShrink: 'grow before shrinking',
    removalOrder: 'config in use stays',
    inUse: 'config in use stays',
    unrecordedUsers: 'config in use stays',
    removalHold: 'many removals wait for approval',
    tenancy: 'a tenant cannot keep what the root takes back',
    deletePrecondition: "others' objects are left alone",
    memberApplyPrecondition: "others' objects are left alone",
    hubApplyPrecondition: 'a newer record is left alone',
    pausePrecondition: 'a paused cluster gets no write',
    leaseExpiry: 'only the leader writes',
  });
}, 300_000);
