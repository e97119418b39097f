import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath, pathToFileURL } from 'node:url';

export const projectPath = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** The command as it is shipped, or its source in a run with no build. */
export const UNBUNDLED = process.env.TEST_BUILT_CLI
  ? [projectPath('dist/cli/main.js')]
  : ['--import', pathToFileURL(projectPath('node_modules/tsx/dist/loader.mjs')).href, projectPath('src/cli/main.ts')];

/** The same code, which starts in a third of the time. */
const ENTRY = process.env.TEST_BUNDLED_CLI ? [process.env.TEST_BUNDLED_CLI] : UNBUNDLED;

/** Starts the `berth` command: this checkout's, unless `entry` names another. */
export const spawnBerth = (args, { env = {}, nodeArgs = [], entry = ENTRY, ...options } = {}) =>
  spawn(process.execPath, [...nodeArgs, ...entry, ...args], {
    stdio: ['ignore', 'pipe', 'pipe'],
    // Node parses these certificates at each start, and no server on loopback needs the machine's own.
    env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined, NO_COLOR: '1', ...env },
    ...options,
  });

/** Runs the `berth` command to its end. */
export async function berth(args, options = {}) {
  const child = spawnBerth(args, options);
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { status, stdout, stderr };
}
