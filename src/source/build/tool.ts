import { type ExecFileException, execFile } from 'node:child_process';
import fs from 'node:fs/promises';
import os from 'node:os';
import path from 'node:path';
import { ownedFolder } from '../../sandbox/owned.ts';
import { inMiB, MAX_BUILD_OUTPUT_BYTES, TOOL_TIMEOUT_MS } from '../limits.ts';

/** A program that neither built nor refused its input. */
export class ToolFailure extends Error {}
export class ToolMissing extends ToolFailure {}

/** Version managers' shims need the first two. The rest are for remote bases. Tokens in the environment stay out. */
const PASSED_ON = /^(PATH|HOME|TMPDIR|SSH_AUTH_SOCK|SSL_CERT_(FILE|DIR)|(HTTPS?|NO)_PROXY)$/i;
const WHERE_TO_GET: Record<string, string> = {
  helm: 'Install Helm 3.16 or newer: https://helm.sh/docs/intro/install/',
  sops: 'Install it: https://getsops.io',
  kubectl: 'Nor is kustomize. Install either: https://kubectl.docs.kubernetes.io/installation/kustomize/',
};
const SCRATCH = 'berth-build-';
const MAX_STDERR = 64 * 1024;

export const makeScratch = async () => fs.realpath(await fs.mkdtemp(path.join(os.tmpdir(), SCRATCH)));
export const removeScratch = (scratch: string) => fs.rm(scratch, { recursive: true, force: true, maxRetries: 3 });

/** A folder for one build, removed afterwards. One that will hold secrets goes even if this process is killed. */
export async function withScratch<T>(work: (scratch: string) => Promise<T>, holdsSecrets = false): Promise<T> {
  const owned = holdsSecrets ? ownedFolder(SCRATCH) : undefined;
  const scratch = await (owned ? fs.realpath(owned.path) : makeScratch());
  try {
    return await work(scratch);
  } finally {
    await (owned?.remove() ?? removeScratch(scratch));
  }
}

export async function writeInto(root: string, files: Iterable<[string, Uint8Array | string]>, mode = 0o600) {
  for (const [name, content] of files) {
    const target = path.join(root, name);
    // Git allows tree entries that no checkout would write, such as "..".
    if (!target.startsWith(root + path.sep)) throw new ToolFailure(`the path ${JSON.stringify(name)} is not allowed.`);
    await fs.mkdir(path.dirname(target), { recursive: true });
    await fs.writeFile(target, content, { mode });
  }
}

/** Runs a program from PATH for a limited time and a limited output. Without its own `env`, it finds no cluster. */
export function runTool(
  command: string,
  args: string[],
  scratch: string,
  timeoutMs = TOOL_TIMEOUT_MS,
  own?: { env: NodeJS.ProcessEnv; encoding: BufferEncoding; signal?: AbortSignal },
) {
  const nowhere = path.join(scratch, 'nowhere');
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED_ON.test(name))),
    ...Object.fromEntries(['CACHE', 'CONFIG', 'DATA'].map((part) => [`HELM_${part}_HOME`, nowhere])),
    KUBECONFIG: nowhere,
    KUBERC: 'off',
    GIT_TERMINAL_PROMPT: '0',
  };
  const limits = { timeout: timeoutMs, maxBuffer: MAX_BUILD_OUTPUT_BYTES, killSignal: 'SIGKILL' } as const;
  return new Promise<{ ok: boolean; status: number; stdout: string; stderr: string }>((resolve, reject) => {
    const child = execFile(command, args, { cwd: scratch, env, ...limits, ...own }, (error, stdout, stderr) => {
      if (error && typeof error.code !== 'number') reject(failureOf(command, error, timeoutMs));
      // A program that had ended, but left a child holding its output open, may not have been read to the end.
      else if (child.stdout?.readableAborted) reject(failureOf(command, { killed: true }, timeoutMs));
      else resolve({ ok: !error, status: Number(error?.code ?? 0), stdout, stderr: stderr.slice(-MAX_STDERR) });
    });
    child.stdin?.end();
  });
}

function failureOf(
  command: string,
  { code, killed, signal }: Partial<ExecFileException>,
  timeoutMs: number,
): ToolFailure {
  if (code === 'ENOENT') return new ToolMissing(`${command} is not on PATH. ${WHERE_TO_GET[command]}`);
  if (code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') {
    return new ToolFailure(`the output of ${command} is past the limit of ${inMiB(MAX_BUILD_OUTPUT_BYTES)}.`);
  }
  if (code === 'ABORT_ERR') return new ToolFailure(`${command} was called off.`);
  if (killed) return new ToolFailure(`${command} ran past the limit of ${timeoutMs / 1000} s.`);
  return new ToolFailure(signal ? `${command} was ended by ${signal}.` : `${command} did not start (${code}).`);
}
