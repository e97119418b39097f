import { defineConfig } from 'vitest/config';

export default defineConfig(({ mode }) => ({
  test: {
    include: ['test/**/*.test.ts'],
    env: {
      // `npm test` drives the built command; a bare `npx vitest` runs it from source, with no build to wait for.
      ...(mode === 'built' && { TEST_BUILT_CLI: 'true' }),
      // API servers and Gitea start sooner when they collect garbage less often.
      GOGC: '400',
    },
    setupFiles: ['test/support/setup.ts'],
    // Most of the time goes on waiting for servers, so two files run at once even on two cores.
    maxWorkers: 2,
    testTimeout: 90_000,
    hookTimeout: 180_000,
  },
}));
