import { Command } from 'commander';
import { vi } from 'vitest';
import { statusFiles } from '../../src/report/status-files.ts';
import { writeFiles } from '../support/files.ts';

/** Runs a command in this process, which is far quicker than starting one. What would exit with 2 is thrown. */
export async function run(name, ...args) {
  const program = new Command('berth').exitOverride();
  const { command } = await import(`../../src/cli/${name}.ts`);
  for (const one of [command, ...command.commands]) one.copyInheritedSettings(program);
  program.addCommand(command);
  const output = { stdout: '', stderr: '' };
  const spies = Object.keys(output).map((stream) =>
    vi.spyOn(process[stream], 'write').mockImplementation((text) => {
      output[stream] += text;
      return true;
    }),
  );
  vi.stubEnv('NO_COLOR', '1');
  try {
    await program.parseAsync([name, ...args], { from: 'user' });
    return { ...output, status: process.exitCode ?? 0 };
  } finally {
    process.exitCode = undefined;
    for (const spy of spies) spy.mockRestore();
  }
}

export const runJson = async (...args) => JSON.parse((await run(...args, '-o', 'json')).stdout);

/** Pushes a report to the status branch, as the daemon does. */
export function publish(repository, report, { fetched = true } = {}) {
  const { git, work } = repository;
  git('switch', '-q', '--orphan', 'report');
  writeFiles(work, Object.fromEntries(statusFiles(report)));
  repository.commit({}, 'Report');
  git('push', '-q', '--force', fetched ? 'origin' : repository.bare, 'HEAD:refs/heads/berth/status');
  git('switch', '-q', 'main');
  git('branch', '-q', '-D', 'report');
}
