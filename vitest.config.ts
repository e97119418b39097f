import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

/** Folders and files whose tests take some 15 seconds or more. */
const SLOW = [
  ...['e2e/', 'package/', 'soak/', 'sim/', 'demo/', 'upgrade/', 'preview/'],
  ...[
    'chart/install',
    'git/cache',
    'plan/properties',
    'reconcile/agreement',
    'reconcile/rollout-histories',
    'report/page',
    'source/limits',
  ],
];

const isSlow = ({ moduleId }) => SLOW.some((name) => moduleId.includes(`/test/${name}`));

/** Slow files go first, so that no core is idle at the end. */
class SlowFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).toSorted((a, b) => isSlow(b) - isSlow(a));
  }
}

/** `npm run test:quick`. These start no server, and need no program but Node and Git. */
const QUICK = [
  'test/{lib,api,plan,gates,decide,reconcile,members,deliver,conformance,scheduler}/**/*.test.ts',
  'test/charts/rules.test.ts',
  'test/cli/{diff,plan,status}.test.ts',
  'test/forge/address.test.ts',
  'test/git/pack.test.ts',
  'test/report/{comparison,renderers,simulation,status}.test.ts',
  'test/source/{config,live,manifests,reader}.test.ts',
];

/** They need no server either, but together take longer than the rest. */
const LONG_PROPERTIES = [
  'test/reconcile/agreement.test.ts',
  'test/reconcile/rollout-histories.test.ts',
  'test/plan/properties.test.ts',
];

export default defineConfig(({ mode }) => ({
  test: {
    include: mode === 'quick' ? QUICK : ['test/**/*.test.ts'],
    exclude: mode === 'quick' ? LONG_PROPERTIES : [],
    env: {
      // `npm test` drives the built command; a bare `npx vitest` runs it from source, with no build to wait for.
      ...(mode === 'built' && { TEST_BUILT_CLI: 'true' }),
      // API servers start sooner when they collect garbage less often.
      GOGC: '400',
    },
    // A bare `npx vitest` fetches only what the chosen files ask for.
    globalSetup: mode === 'built' ? ['test/support/global-setup.ts'] : [],
    setupFiles: ['test/support/setup.ts'],
    // A file leaves its core idle while it waits for servers and timers, so three run at once even on two cores.
    maxWorkers: mode === 'quick' ? 2 : 3,
    isolate: false,
    sequence: { sequencer: SlowFirst },
    testTimeout: 90_000,
    hookTimeout: 180_000,
  },
}));
