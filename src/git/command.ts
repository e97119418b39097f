import { execFile } from 'node:child_process';

const DEADLINE_MS = 120_000;
/** Git sets these for a hook, and they would point every command at the hook's repository. */
const REPOSITORY_VARIABLES = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE|PREFIX|PROTOCOL)$/;

export function gitEnvironment(): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.test(name));
  return { ...Object.fromEntries(inherited), LC_ALL: 'C', GIT_OPTIONAL_LOCKS: '0' };
}

class GitCommandError extends Error {
  constructor(
    message: string,
    readonly status: number | undefined,
  ) {
    super(message);
  }
}

export function notInstalled(program: string): string {
  return `The ${program} command is needed for this, and is not on PATH. Install it.`;
}

/** Runs `git` in a folder, and gives its output without the last line break. */
export function runGit(folder: string, args: readonly string[]): Promise<string> {
  const name = args[args[0] === '-c' ? 2 : 0];
  const options = { env: gitEnvironment(), timeout: DEADLINE_MS, maxBuffer: 1 << 28 };
  return new Promise((resolve, reject) => {
    const child = execFile('git', ['-C', folder, ...args], options, (error, stdout, stderr) => {
      if (!error) return resolve(stdout.replace(/\n$/, ''));
      const said = stderr.trim().replace(/^(fatal|error): /, '') || `git ${name} failed or took too long.`;
      const status = typeof error.code === 'number' ? error.code : undefined;
      reject(new GitCommandError(error.code === 'ENOENT' ? notInstalled('git') : said, status));
    });
    child.stdin?.end();
  });
}

/** The lines of `git ls-files`. A file monitor is a program that the repository's settings name, so none runs. */
export async function listFiles(folder: string, ...flags: string[]): Promise<string[]> {
  return (await runGit(folder, ['-c', 'core.fsmonitor=false', 'ls-files', '-z', ...flags])).split('\0').slice(0, -1);
}

/** For commands that say "there is none" by exit status 1. */
export async function askGit(folder: string, args: readonly string[]): Promise<string | undefined> {
  try {
    return await runGit(folder, args);
  } catch (error) {
    if (error instanceof GitCommandError && error.status === 1) return undefined;
    throw error;
  }
}
