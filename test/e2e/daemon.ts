import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { until } from '../../src/sandbox/until.ts';
import { spawnBerth } from '../support/cli.ts';
import { scratchFolder } from '../support/files.ts';

/** A real `berth run`. A flag in `flags` overrides the same one among the defaults. */
export function startDaemon(flags, { env = {}, stateDir = scratchFolder(), entry = undefined } = {}) {
  const defaults = ['--state-dir', stateDir, '--listen', '127.0.0.1:0', '--log-level', 'debug'];
  const child = spawnBerth(['run', ...defaults, ...flags], { env, entry });
  const logs = [];
  let [stdout, stderr] = ['', ''];
  child.stdout.on('data', (chunk) => {
    stdout += chunk;
  });
  createInterface({ input: child.stderr }).on('line', (line) => {
    stderr += `${line}\n`;
    if (line.startsWith('{')) logs.push(JSON.parse(line));
  });
  const exited = once(child, 'close').then(([status]) => ({ status, stdout, stderr }));
  const logged = (message, fields = {}) =>
    logs.filter(
      (entry) => entry.msg === message && Object.entries(fields).every(([key, value]) => entry[key] === value),
    );
  const url = async () =>
    `http://${(await until('the daemon to listen', () => logged('listening')[0], 60_000)).address}`;
  const end = (signal) => {
    child.kill(signal);
    return exited;
  };
  return {
    child,
    stateDir,
    exited,
    logged,
    url,
    output: () => stdout + stderr,
    get: async (route) => fetch((await url()) + route),
    says: (message, fields = {}) => until(`the log to say "${message}"`, () => logged(message, fields)[0], 60_000),
    stop: () => end('SIGTERM'),
    kill: () => end('SIGKILL'),
    /** Waits for more passes. With `EVERY_SECOND`, each is a full resync. */
    passes(count) {
      const goal = logged('planned').length + count;
      return until(`${count} more passes`, () => logged('planned').length >= goal, 60_000);
    },
  };
}

export const EVERY_SECOND = ['--resync', '* * * * * *'];

const reports = new Map();

/** Tests poll this, so Git is started only for a new tip. Scratch repositories never pack their refs. */
export function statusOf(repo) {
  const tip = fs.readFileSync(path.join(repo.bare, 'refs/heads/berth/status'), 'utf8').trim();
  if (!reports.has(tip)) reports.set(tip, repo.remote('show', `${tip}:status.json`));
  return JSON.parse(reports.get(tip));
}

/** The report, once it is what `test` wants. */
export const statusWhere = (repo, what, test) =>
  until(
    `a status with ${what}`,
    () => {
      const status = statusOf(repo);
      return test(status) && status;
    },
    60_000,
  );

export const statusAt = (repo, revision) =>
  statusWhere(repo, `revision ${revision}`, (status) => status.revision === revision);

export const problemLike = async (repo, pattern) => {
  const find = ({ problems }) => problems.find(({ message }) => pattern.test(message));
  return find(await statusWhere(repo, `a problem like ${pattern}`, find));
};
