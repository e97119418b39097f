import { defineConfig } from 'vitest/config';

export default defineConfig(({ mode }) => ({
  test: {
    include: ['test/**/*.test.ts'],
    // `npm test` drives the built command; a bare `npx vitest` runs it from source, with no build to wait for.
    env: mode === 'built' ? { TEST_BUILT_CLI: 'true' } : {},
    setupFiles: ['test/support/setup.ts'],
    // Most of the time goes on waiting for servers, so two files run at once even on two cores.
    maxWorkers: 2,
    testTimeout: 90_000,
    hookTimeout: 180_000,
  },
}));
