import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';

const root = fs.mkdtempSync(path.join(os.tmpdir(), 'berth-test-'));
export const removeScratch = () => fs.rmSync(root, { recursive: true, force: true, maxRetries: 5 });
process.on('exit', removeScratch);

/** Writes files. A value is text, bytes, an object, a list of objects, or null to delete the file. */
export function writeFiles(dir, files) {
  for (const [name, content] of Object.entries(files)) {
    const target = path.join(dir, name);
    if (content === null) {
      fs.rmSync(target, { recursive: true, force: true });
      continue;
    }
    const raw = typeof content === 'string' || content instanceof Uint8Array;
    const documents = () => [content].flat().map((object) => JSON.stringify(object, null, 2));
    fs.mkdirSync(path.dirname(target), { recursive: true });
    fs.writeFileSync(target, raw ? content : `${documents().join('\n---\n')}\n`);
  }
  return dir;
}

export const scratchFolder = (files = {}) => writeFiles(fs.mkdtempSync(path.join(root, 'f-')), files);

/** A real bare repository with a clone to push from. */
export function scratchRepository(files) {
  const work = scratchFolder();
  const bare = path.join(scratchFolder(), 'fleet.git');
  const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  const run = (cwd, args) =>
    execFileSync('git', [...identity, ...args], { cwd, encoding: 'utf8', stdio: 'pipe', maxBuffer: 1 << 28 }).trim();
  const git = (...args) => run(work, args);
  const remote = (...args) => run(bare, args);
  git('init', '-q', '--bare', '-b', 'main', bare);
  fs.appendFileSync(path.join(bare, 'config'), '[receive]\n\tautoGc = false\n');
  git('init', '-q', '-b', 'main');
  git('remote', 'add', 'origin', bare);
  const commit = (changes, message = 'Change') => {
    writeFiles(work, changes);
    git('add', '-A');
    git('commit', '-q', '--allow-empty', '-m', message);
    return git('rev-parse', 'HEAD');
  };
  const push = (changes, message) => {
    const revision = commit(changes, message);
    git('push', '-q', '--force', 'origin', 'HEAD');
    return revision;
  };
  if (files) push(files, 'Start');
  return { work, bare, git, remote, commit, push };
}
