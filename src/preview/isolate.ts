import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs/promises';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { counted } from '../report/words.ts';
import type { JobResult, Preview, PreviewJob } from './types.ts';

export interface PreviewLimits {
  readonly seconds: number;
  readonly memoryMiB: number;
}

export const DEFAULT_LIMITS: PreviewLimits = { seconds: 120, memoryMiB: 1024 };

const WORKER = fileURLToPath(new URL(`../cli/preview-worker${path.extname(import.meta.url)}`, import.meta.url));
const OUT_OF_MEMORY = /out of memory|allocation failed|bad_alloc|cannot allocate/i;
// Node's own limit covers only its heap. `ulimit` also covers buffers, kustomize and Helm, and outlasts the daemon.
const LIMITED = 'ulimit -c 0; ulimit -d "$1"; ulimit -t "$2"; shift 2; exec nice "$@"';

let reserved: Promise<number> | undefined;

/** What Node maps before it runs anything, in KiB. It counts against `ulimit -d`, and is half a GiB in Node 24. */
function reservedByNode(): Promise<number> {
  const script = "fs.readFileSync('/proc/self/status', 'utf8').match(/VmData:\\s*(\\d+)/)[1]";
  reserved ??= promisify(execFile)(process.execPath, [...process.execArgv, '--print', script]).then(
    ({ stdout }) => Number(stdout) || 0,
    // Only Linux has that file, or enforces the limit.
    () => 0,
  );
  return reserved;
}

/** Makes a preview in a process of its own, so that no pull request can stall the daemon or use up its memory. */
export async function previewInChild(job: PreviewJob, limits: PreviewLimits, signal: AbortSignal): Promise<Preview> {
  const scratch = path.join(job.cacheDir, 'tmp');
  await fs.mkdir(scratch, { recursive: true, mode: 0o700 });
  try {
    const preview = await runWorker(job, scratch, limits, signal);
    await fs.rm(scratch, { recursive: true, force: true, maxRetries: 3 });
    return preview;
  } catch (error) {
    // What was fetched may be the cause, and must not fail the next pull request too.
    await fs.rm(job.cacheDir, { recursive: true, force: true, maxRetries: 3 });
    throw error;
  }
}

async function runWorker(
  job: PreviewJob,
  scratch: string,
  limits: PreviewLimits,
  signal: AbortSignal,
): Promise<Preview> {
  const dataKiB = limits.memoryMiB * 1024 + (await reservedByNode());
  signal.throwIfAborted();
  const heap = `--max-old-space-size=${Math.floor(limits.memoryMiB * 0.7)}`;
  const ceilings = [dataKiB, Math.ceil(limits.seconds * 4)].map(String);
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('BERTH_'));
  const child = spawn('sh', ['-c', LIMITED, 'sh', ...ceilings, process.execPath, ...process.execArgv, heap, WORKER], {
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    env: { ...Object.fromEntries(inherited), TMPDIR: scratch },
    detached: true,
  });
  let result: JobResult | undefined;
  let said = '';
  const endGroup = () => {
    try {
      if (child.pid) process.kill(-child.pid, 'SIGKILL');
    } catch {
      // All of it has ended already.
    }
  };
  const finish = (outcome: JobResult) => {
    result ??= outcome;
    endGroup();
  };
  const timer = setTimeout(finish, limits.seconds * 1000, {
    error: `It took more than ${counted(limits.seconds, 'second')}.`,
  });
  signal.addEventListener('abort', endGroup);
  child.stderr?.on('data', (chunk) => {
    said = (said + chunk).slice(0, 10_000);
  });
  // A child that ends before it has read the job is reported below.
  child
    .on('message', finish)
    .on('exit', endGroup)
    .send(job, () => {});
  try {
    const [status, endedBy] = await once(child, 'close');
    signal.throwIfAborted();
    if (result && 'preview' in result) return result.preview;
    if (OUT_OF_MEMORY.test(result?.error ?? said) || (!result && endedBy)) {
      throw new Error(`It needed more than ${limits.memoryMiB} MiB of memory, or was killed.`);
    }
    // A crash may quote the repository's text, so its words are not passed on.
    throw new Error(result?.error ?? `Its process ended with status ${status}.`);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', endGroup);
  }
}
