import path from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { watch } from 'chokidar';
import { messageOf } from '../api/problem.ts';
import { scrubUrls } from '../lib/redact.ts';
import { tell } from './output.ts';

/** An editor's save is several events. */
const SETTLE_MS = 60;
const UNWATCHED = new Set(['.git', 'node_modules']);

interface Drawing {
  readonly text: string;
  /** For standard error. */
  readonly remark?: string;
}

const failure = (error: unknown) => `berth: ${scrubUrls(messageOf(error))}`;

/** Draws once, and again after each burst of changes, until the process is stopped. Draws never overlap. */
export async function redrawOnChange(paths: readonly string[], draw: () => Promise<Drawing>): Promise<void> {
  const roots = paths.map((name) => path.resolve(name));
  const watcher = watch(roots, {
    ignoreInitial: true,
    followSymlinks: false,
    ignored: (name) => UNWATCHED.has(path.basename(name)) && !roots.includes(name),
  });
  watcher.on('error', (error) => tell(failure(error)));
  await new Promise<void>((resolve) => watcher.once('ready', resolve));

  let last: string | undefined;
  for (;;) {
    const change = new Promise((resolve) => watcher.once('all', resolve));
    const { text, remark } = await draw().catch((error) => ({ text: '', remark: failure(error) }));
    // Output may be redirected into the watched folder, where printing the same again would wake this loop for ever.
    if ((text || remark) !== last) {
      console.clear();
      process.stdout.write(text);
      if (remark) tell(remark);
      tell('Watching for changes. Press Ctrl-C to stop.');
    }
    last = text || remark;
    await change;
    await setTimeout(SETTLE_MS);
  }
}
