import fs from 'node:fs';
import path from 'node:path';
import { OwnedProcess } from '../sandbox/owned.ts';
import { type ScratchRepository, scratchEnvironment } from './repository.ts';

export interface DaemonSettings {
  /** The arguments with which Node runs the `berth` command. */
  readonly berth: readonly string[];
  readonly repository: ScratchRepository;
  readonly dir: string;
  readonly flags: readonly string[];
  readonly env?: NodeJS.ProcessEnv;
}

/** The real `berth run`, as a child process that listens on a free loopback port. */
export class DaemonProcess extends OwnedProcess {
  constructor(readonly settings: DaemonSettings) {
    const { berth, repository, dir, flags, env } = settings;
    const log = path.join(dir, 'berth.log');
    fs.rmSync(log, { force: true });
    const run = ['run', '--repo', repository.bare, '--state-dir', path.join(dir, 'state'), '--listen', '127.0.0.1:0'];
    super(process.execPath, [...berth, ...run, ...flags], log, { ...scratchEnvironment(), ...env });
  }

  /** The log entries so far that have this message. */
  logged(message: string): Record<string, unknown>[] {
    const lines = fs.readFileSync(this.log, 'utf8').split('\n').slice(0, -1);
    return lines.flatMap((line) => (line.startsWith('{') ? JSON.parse(line) : [])).filter(({ msg }) => msg === message);
  }

  async url(): Promise<string> {
    const { address } = await this.until('the daemon to listen', () => this.logged('listening')[0], 120_000);
    return `http://${address}`;
  }
}
