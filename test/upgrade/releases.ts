import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { extract } from 'tar';
import { projectPath } from '../support/cli.ts';
import { cached } from '../support/programs.ts';

/** Each format of stored state, with a commit that wrote it. A fetch needs the whole hash. */
export const FORMATS = [{ format: 1, commit: '721f926d2d07bea48e23952f82f8cacb47f7e2e4' }];

const run = (cwd, program, ...args) =>
  promisify(execFile)(program, args, { cwd, env: { ...process.env, GIT_TERMINAL_PROMPT: '0' }, timeout: 600_000 });
const git = (...args) => run(projectPath('.'), 'git', ...args);

/** The `entry` of that commit's own `berth` command, built once from its own lock file, or else why it is `missing`. */
export async function releaseAt(commit) {
  try {
    await git('cat-file', '-e', `${commit}^{commit}`).catch(() =>
      git('fetch', '--quiet', '--no-tags', '--no-write-fetch-head', 'origin', commit),
    );
  } catch (error) {
    const cause = (error.stderr || error.message).split('\n')[0];
    return { missing: `${commit.slice(0, 7)} is not in this clone, and origin did not give it (${cause})` };
  }
  const folder = await cached(`berth-${commit}`, async (into) => {
    console.error(`Building Berth as it was at ${commit.slice(0, 7)}.`);
    const archive = path.join(into, 'source.tar');
    fs.mkdirSync(into);
    await git('archive', '--output', archive, commit);
    await extract({ file: archive, cwd: into });
    // Its `prepare` script builds it.
    await run(into, 'npm', 'ci', '--include=dev', '--ignore-scripts=false', '--prefer-offline', '--no-audit');
  });
  return { entry: [path.join(folder, 'dist/cli/main.js')] };
}
