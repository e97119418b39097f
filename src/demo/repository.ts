import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import type { KubeObject } from '../api/object.ts';
import { parseFragment, splitDocuments } from '../api/yaml/documents.ts';
import { parseStatus, STATUS_FILE, type Status } from '../report/status-format.ts';

export const STATUS_BRANCH = 'berth/status';
export const DEPLOY_BRANCH = 'berth/deploy';

/** Without the user's BERTH_*, GIT_* and SOPS_* settings, which could point a scratch run at something real. */
export function scratchEnvironment(): NodeJS.ProcessEnv {
  const kept = Object.entries(process.env).filter(([name]) => !/^(BERTH|GIT|SOPS)_/.test(name));
  return { ...Object.fromEntries(kept), GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' };
}

/** A bare repository for the daemon to read, and a clone to push from. */
export class ScratchRepository {
  readonly work: string;
  readonly bare: string;

  constructor(dir: string) {
    this.work = path.join(dir, 'fleet');
    this.bare = path.join(dir, 'fleet.git');
    git(dir, 'init', '--bare', '--initial-branch=main', this.bare);
    git(dir, 'clone', this.bare, this.work);
    git(this.work, 'symbolic-ref', 'HEAD', 'refs/heads/main');
    git(this.work, 'config', 'gc.auto', '0');
    git(this.work, 'config', 'user.name', 'Berth demo');
    git(this.work, 'config', 'user.email', 'demo@example.com');
  }

  read(file: string): string {
    return fs.readFileSync(path.join(this.work, file), 'utf8');
  }

  write(file: string, text: string): void {
    const target = path.join(this.work, file);
    fs.mkdirSync(path.dirname(target), { recursive: true });
    fs.writeFileSync(target, text);
  }

  replace(file: string, before: string | RegExp, after: string): void {
    const text = this.read(file);
    const edited = text.replace(before, after);
    if (edited === text) throw new Error(`${file} does not contain ${before}.`);
    this.write(file, edited);
  }

  remove(file: string): void {
    fs.rmSync(path.join(this.work, file), { recursive: true });
  }

  /** Commits every change, and gives the commit's id. */
  commit(message: string): string {
    git(this.work, 'add', '--all');
    git(this.work, 'commit', '-m', message);
    return git(this.work, 'rev-parse', 'HEAD').trim();
  }

  push(): void {
    git(this.work, 'push', '--set-upstream', 'origin', 'main');
  }

  /** The commit that was pushed last. */
  get tip(): string {
    return this.remote('rev-parse', 'main');
  }

  /** Runs Git in the remote. */
  remote(...args: string[]): string {
    return git(this.bare, ...args).trim();
  }

  /** The objects in the YAML files under a folder of one of the remote's branches. */
  published(branch: string, folder: string): KubeObject[] {
    const blobs = this.remote('ls-tree', '-r', branch, '--', folder).matchAll(/^\d+ blob (\w+)\t.*\.yaml$/gm);
    return [...blobs]
      .flatMap(([, id = '']) => [...splitDocuments(this.remote('cat-file', 'blob', id))])
      .map((fragment) => parseFragment(fragment).value as KubeObject);
  }

  /** Throws until the daemon has made its first report. */
  status(): Status {
    return parseStatus(this.remote('show', `${STATUS_BRANCH}:${STATUS_FILE}`));
  }
}

function git(cwd: string, ...args: string[]): string {
  try {
    return execFileSync('git', args, {
      cwd,
      env: scratchEnvironment(),
      encoding: 'utf8',
      stdio: 'pipe',
      maxBuffer: 1 << 28,
    });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    throw new Error('git was not found. Install it from https://git-scm.com.');
  }
}
