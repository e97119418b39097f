import path from 'node:path';
import { watch } from 'chokidar';
import { messageOf } from '../api/problem.ts';
import { scrubUrls } from '../report/redact.ts';
import { tell } from './output.ts';

/** An editor's save is several events. */
const SETTLE_MS = 60;
const UNWATCHED = new Set(['.git', 'node_modules']);

/** Draws once, and again after each burst of changes, until the process is stopped. Draws never overlap. */
export async function redrawOnChange(paths: readonly string[], draw: () => Promise<void>): Promise<void> {
  const roots = paths.map((name) => path.resolve(name));
  const watcher = watch(roots, {
    ignoreInitial: true,
    followSymlinks: false,
    ignored: (name) => UNWATCHED.has(path.basename(name)),
  });
  const report = (error: unknown) => tell(`berth: ${scrubUrls(messageOf(error))}`);
  watcher.on('error', report);
  await new Promise<void>((resolve) => watcher.once('ready', resolve));

  let changed = true;
  let wake = () => {};
  watcher.on('all', () => {
    changed = true;
    wake();
  });
  for (;;) {
    if (!changed)
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
    await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
    changed = false;
    await draw().catch(report);
    tell('Watching for changes. Press Ctrl-C to stop.');
  }
}
