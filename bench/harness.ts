import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { DaemonProcess } from '../src/demo/daemon.ts';
import { ScratchRepository, scratchEnvironment } from '../src/demo/repository.ts';
import { ownedFolder } from '../src/sandbox/owned.ts';
import { type Sandbox, startSandbox } from '../src/sandbox/sandbox.ts';

export const BERTH = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
export const TIMEOUT_MS = 900_000;
/** The resync is at fixed times of day, and would fall into some measurements of an idle daemon and not others. */
export const NO_RESYNC = ['--resync', '0 0 1 1 *'];

export type Files = Map<string, string>;

export interface Result {
  readonly work: string;
  /** The figures behind the value. */
  readonly detail: string;
  readonly value: number;
  readonly unit: '×' | 'ms' | 'MB' | '%' | 'round trips' | '';
  /** The most that the value may be. */
  readonly target: number;
  readonly aim?: number;
}

export type Benchmark = (run: Run) => Promise<Result[]>;

/** One benchmark's settings, and what it has started. */
export class Run {
  readonly rounds: number;
  readonly #scale: number;
  readonly #folder = ownedFolder('berth-bench-');
  readonly #cleanups: (() => Promise<void>)[] = [this.#folder.remove];

  constructor({ scale, rounds }: { scale: number; rounds: number }) {
    this.#scale = scale;
    this.rounds = rounds;
  }

  size(full: number, least = 1): number {
    return Math.max(least, Math.round(full * this.#scale));
  }

  folder(files: Files = new Map()): string {
    const dir = fs.mkdtempSync(path.join(this.#folder.path, 'f-'));
    for (const [name, text] of files) {
      fs.mkdirSync(path.dirname(path.join(dir, name)), { recursive: true });
      fs.writeFileSync(path.join(dir, name), text);
    }
    return dir;
  }

  repository(files: Files): ScratchRepository {
    const repository = new ScratchRepository(this.folder());
    for (const [name, text] of files) repository.write(name, text);
    repository.commit('Describe the fleet');
    repository.push();
    return repository;
  }

  async sandbox<Name extends string>(names: readonly Name[]): Promise<Sandbox<Name>> {
    const sandbox = await startSandbox(names);
    this.defer(sandbox.stop);
    return sandbox;
  }

  /** Starts the daemon with an empty cache. */
  daemon(repository: ScratchRepository, flags: readonly string[]): MeasuredDaemon {
    const daemon = new MeasuredDaemon(repository, this.folder(), flags);
    this.defer(() => daemon.stop());
    return daemon;
  }

  /** Times a whole Node process. */
  async node(args: readonly string[]): Promise<{ ms: number; megabytes: number; output: string }> {
    const dir = this.folder();
    const output = path.join(dir, 'output');
    const file = fs.openSync(output, 'w');
    const started = performance.now();
    const child = spawn(process.execPath, [...recordingPeak(dir), ...args], {
      stdio: ['ignore', file, 'inherit'],
      env: scratchEnvironment(),
    });
    const [status, signal] = await once(child, 'exit');
    const ms = performance.now() - started;
    fs.closeSync(file);
    if (status !== 0) throw new Error(`node ${args.join(' ')} ended with ${signal ?? status}.`);
    return { ms, megabytes: peakIn(dir), output: fs.readFileSync(output, 'utf8') };
  }

  defer(cleanup: () => Promise<void>): void {
    this.#cleanups.push(cleanup);
  }

  async close(): Promise<void> {
    for (const cleanup of this.#cleanups.toReversed()) await cleanup();
  }
}

export class MeasuredDaemon extends DaemonProcess {
  readonly #dir: string;

  constructor(repository: ScratchRepository, dir: string, flags: readonly string[]) {
    super({ berth: [...recordingPeak(dir), ...REPORTING_CPU, BERTH], repository, dir, flags });
    this.#dir = dir;
  }

  /** When the daemon logged its first plan of a commit, in milliseconds since the epoch. */
  async planned(revision: string): Promise<number> {
    const find = () => this.logged('planned').find((entry) => revision.startsWith(String(entry.revision)));
    const { time } = await this.until(`a plan of ${revision}`, find, TIMEOUT_MS);
    return new Date(time as string | number).getTime();
  }

  /** All the CPU time that it has used, in every thread. */
  async cpuMs(): Promise<number> {
    const { length } = this.logged('cpu');
    this.signal('SIGUSR2');
    const { user, system } = await this.until('its CPU time', () => this.logged('cpu')[length]);
    return (Number(user) + Number(system)) / 1000;
  }

  /** Stops it, and gives the most memory that it ever held. */
  async peakMegabytes(): Promise<number> {
    await this.stop('SIGTERM');
    return peakIn(this.#dir);
  }
}

const preloading = (script: string) => ['--import', `data:text/javascript,${encodeURIComponent(script)}`];

/** A scrape of the metrics would cost more than an idle daemon does. */
const REPORTING_CPU = preloading(
  "process.on('SIGUSR2', () => console.error(JSON.stringify({ msg: 'cpu', ...process.cpuUsage() })));",
);

/** Node's arguments for writing the process's peak resident memory into a folder when it exits. */
function recordingPeak(dir: string): string[] {
  const script = `import fs from 'node:fs';
    process.on('exit', () => fs.writeFileSync(${JSON.stringify(path.join(dir, 'peak'))}, String(process.resourceUsage().maxRSS)));`;
  return preloading(script);
}

function peakIn(dir: string): number {
  return (Number(fs.readFileSync(path.join(dir, 'peak'), 'utf8')) * 1024) / 1e6;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

export function time(ms: number): string {
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}
