import { execFile } from 'node:child_process';
import { withScratch, writeInto } from '../../source/build/tool.ts';
import { notInstalled } from '../command.ts';

const DEADLINE_MS = 60_000;

interface KeygenResult {
  readonly ok: boolean;
  readonly stdout: string;
  readonly stderr: string;
}

export type Keygen = (args: readonly string[], input?: Buffer) => Promise<KeygenResult>;

/** Lets `work` run `ssh-keygen` in a private folder with these files, since it takes keys and signatures no other way. */
export function withKeygen<T>(
  files: Record<string, string>,
  work: (keygen: Keygen) => Promise<T>,
  holdsSecrets = false,
): Promise<T> {
  return withScratch(async (folder) => {
    await writeInto(folder, Object.entries(files));
    return work((args, input) => run(folder, args, input));
  }, holdsSecrets);
}

function run(cwd: string, args: readonly string[], input?: Buffer): Promise<KeygenResult> {
  const env = { PATH: process.env.PATH, TZ: process.env.TZ, LC_ALL: 'C', SSH_ASKPASS_REQUIRE: 'never' };
  return new Promise((resolve, reject) => {
    const child = execFile('ssh-keygen', args, { cwd, env, timeout: DEADLINE_MS }, (error, stdout, stderr) => {
      if (error?.code === 'ENOENT') reject(new Error(notInstalled('ssh-keygen')));
      else if (error && typeof error.code !== 'number') reject(new Error('ssh-keygen failed or took too long.'));
      // As for a user that has no name. That says nothing of a key or a signature.
      else if (error && /^(No user exists|\w+: (unknown|illegal) option)/m.test(stderr)) {
        reject(new Error(`ssh-keygen cannot run: ${stderr.split(/\r?\n/)[0]}`));
      } else resolve({ ok: !error, stdout, stderr });
    });
    // It may have answered before it has read its input.
    child.stdin?.on('error', () => {}).end(input);
  });
}
