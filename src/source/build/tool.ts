import { spawn } from 'node:child_process';
import fs from 'node:fs/promises';
import os from 'node:os';
import path from 'node:path';
import { inMiB, MAX_BUILD_OUTPUT_BYTES, TOOL_TIMEOUT_MS } from '../limits.ts';

/** A program that neither built nor refused its input. */
export class ToolFailure extends Error {}
export class ToolMissing extends ToolFailure {}

interface ToolResult {
  readonly ok: boolean;
  readonly stdout: string;
  readonly stderr: string;
}

/** Version managers' shims need the first two. The rest are for remote bases. Tokens in the environment stay out. */
const PASSED_ON = /^(PATH|HOME|TMPDIR|SSH_AUTH_SOCK|SSL_CERT_(FILE|DIR)|(HTTPS?|NO)_PROXY)$/i;
const WHERE_TO_GET: Record<string, string> = {
  helm: 'Install Helm 3.16 or newer: https://helm.sh/docs/intro/install/',
  kubectl: 'Nor is kustomize. Install either: https://kubectl.docs.kubernetes.io/installation/kustomize/',
};
const MAX_STDERR = 64 * 1024;

/** A folder for one build, removed afterwards. */
export async function withScratch<T>(work: (scratch: string) => Promise<T>): Promise<T> {
  const scratch = await fs.realpath(await fs.mkdtemp(path.join(os.tmpdir(), 'berth-build-')));
  try {
    return await work(scratch);
  } finally {
    await fs.rm(scratch, { recursive: true, force: true, maxRetries: 3 });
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

/** Runs a program from PATH with no cluster to talk to, for a limited time and a limited output. */
export function runTool(command: string, args: string[], scratch: string, timeoutMs = TOOL_TIMEOUT_MS) {
  const nowhere = path.join(scratch, 'nowhere');
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED_ON.test(name))),
    ...Object.fromEntries(['CACHE', 'CONFIG', 'DATA'].map((part) => [`HELM_${part}_HOME`, nowhere])),
    KUBECONFIG: nowhere,
    KUBERC: 'off',
    GIT_TERMINAL_PROMPT: '0',
  };
  return new Promise<ToolResult>((resolve, reject) => {
    const child = spawn(command, args, { cwd: scratch, env, stdio: ['ignore', 'pipe', 'pipe'] });
    const stdout: Buffer[] = [];
    let size = 0;
    let stderr = '';
    const stop = (what: string, Failure = ToolFailure) => {
      clearTimeout(timer);
      child.kill('SIGKILL');
      child.stdout.destroy();
      child.stderr.destroy();
      reject(new Failure(what));
    };
    const timer = setTimeout(stop, timeoutMs, `${command} ran past the limit of ${timeoutMs / 1000} s.`);
    child.stdout.on('data', (chunk: Buffer) => {
      stdout.push(chunk);
      size += chunk.length;
      if (size <= MAX_BUILD_OUTPUT_BYTES) return;
      stop(`the output of ${command} is past the limit of ${inMiB(MAX_BUILD_OUTPUT_BYTES)}.`);
    });
    child.stderr.setEncoding('utf8').on('data', (chunk: string) => {
      stderr = (stderr + chunk).slice(-MAX_STDERR);
    });
    child.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOENT') stop(`${command} is not on PATH. ${WHERE_TO_GET[command]}`, ToolMissing);
      else stop(`${command} did not start (${error.code}).`);
    });
    child.on('close', (status, signal) => {
      if (signal) return stop(`${command} was ended by ${signal}.`);
      clearTimeout(timer);
      resolve({ ok: status === 0, stdout: Buffer.concat(stdout).toString(), stderr });
    });
  });
}
