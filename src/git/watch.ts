import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { watch } from 'chokidar';
import { runGit } from './command.ts';
import { parseLocation, refOf } from './location.ts';

/** Calls `onChange` when a branch of a local repository may have moved. Undefined for what cannot be watched. */
export async function watchLocalRepository(
  url: string,
  branch: string,
  onChange: () => void,
): Promise<{ close(): Promise<void> } | undefined> {
  const location = parseLocation(url);
  if (location.kind !== 'local') return undefined;
  // The fetch reports a path that is no repository, and polling finds one that appears later.
  const common = await runGit(location.path, ['rev-parse', '--git-common-dir']).catch(() => undefined);
  if (!common) return undefined;
  const root = fs.realpathSync(path.resolve(location.path, common));
  const files = [refOf(branch), 'packed-refs', 'reftable/tables.list'].map((file) => path.join(root, file));

  let last = stampOf(files);
  const check = () => {
    const earlier = last;
    last = stampOf(files);
    if (last !== earlier) onChange();
  };
  const ignored = (candidate: string) =>
    !files.some((file) => (file + path.sep).startsWith(path.join(candidate, path.sep)));
  // chokidar drops a change that follows another within 50 ms, so its raw events count too.
  const watcher = watch(root, { ignored, ignoreInitial: true, atomic: false }).on('all', check).on('raw', check);
  // Polling goes on when the system is out of watches.
  watcher.on('error', () => {});
  await once(watcher, 'ready').catch(() => {});
  return { close: () => watcher.close() };
}

/** Git replaces these files by renaming, so any change gives a new inode or time. */
function stampOf(files: readonly string[]): string {
  const stamp = (file: string) => {
    try {
      const { ino, ctimeMs } = fs.statSync(file);
      return `${ino}@${ctimeMs}`;
    } catch {
      return 'absent';
    }
  };
  return files.map(stamp).join();
}
