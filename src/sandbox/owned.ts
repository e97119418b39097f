import { type ChildProcess, spawn } from 'node:child_process';
import fs from 'node:fs';
import type { Socket } from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { type Poll, until } from './until.ts';

/**
 * Runs a shell command once this process is gone, even after `kill -9`: the shell waits on a pipe that only this
 * process keeps open. Returns a function that calls it off.
 */
function afterOwnerEnds(command: string, argument: string): () => void {
  const guard = spawn('/bin/sh', ['-c', `read -r _; ${command}`, 'guard', argument], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  // Without a POSIX shell, only an orderly stop cleans up.
  guard.on('error', () => {}).unref();
  (guard.stdin as Socket).unref();
  return () => guard.kill('SIGKILL');
}

/** A temporary folder that does not outlive this process. */
export function ownedFolder(prefix: string, parent = os.tmpdir()): { path: string; remove(): Promise<void> } {
  const folder = fs.mkdtempSync(path.join(parent, prefix));
  // The pause lets the programs that write there end first.
  const callOff = afterOwnerEnds('sleep 1; rm -rf -- "$1"', folder);
  return {
    path: folder,
    remove: () => fs.promises.rm(folder, { recursive: true, force: true, maxRetries: 5 }).finally(callOff),
  };
}

const ENDED = Symbol('ended');

/** A program that logs to a file and does not outlive this process. */
export class OwnedProcess {
  readonly #child: ChildProcess;
  readonly #ended: Promise<string>;

  constructor(
    command: string,
    args: readonly string[],
    readonly log: string,
    env: NodeJS.ProcessEnv = process.env,
  ) {
    const output = fs.openSync(log, 'a');
    // Detached, so that Ctrl-C reaches only the owner, which then stops things in order.
    const child = spawn(command, args, { stdio: ['ignore', output, output], env, detached: true });
    fs.closeSync(output);
    const callOff = child.pid ? afterOwnerEnds('kill -9 "$1"', String(child.pid)) : undefined;
    this.#ended = new Promise<string>((resolve) => {
      child.once('error', (error) => resolve(`could not start: ${error.message}`));
      child.once('exit', (code, signal) => resolve(`ended with ${signal ?? `status ${code}`}`));
    }).finally(callOff);
    this.#child = child;
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  get running(): boolean {
    return this.pid !== undefined && this.#child.exitCode === null && this.#child.signalCode === null;
  }

  signal(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  async stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    this.signal(signal);
    await this.#ended;
  }

  /** Waits for a condition, and fails at once, with the end of the log, if the program ends first. */
  async until<T>(what: string, probe: Poll<T>, timeoutMs?: number): Promise<T> {
    const found = await until<T | typeof ENDED>(what, () => (this.running ? probe() : ENDED), timeoutMs);
    return found === ENDED ? this.failure(`While waiting for ${what}, `) : found;
  }

  /** Rejects when the program ends, with the end of its log. */
  async failure(context = ''): Promise<never> {
    throw new Error(`${context}${path.basename(this.log, '.log')} ${await this.#ended}.\n${this.tail()}`.trimEnd());
  }

  tail(): string {
    return fs.readFileSync(this.log, 'utf8').trimEnd().split('\n').slice(-8).join('\n');
  }
}
