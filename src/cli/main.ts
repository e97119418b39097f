#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError, type CommandUnknownOpts } from 'commander';
import { messageOf } from '../api/problem.ts';
import { scrubUrls } from '../lib/redact.ts';

// Only the command that was asked for is loaded, which keeps `plan` from paying for the daemon's imports.
const COMMANDS = new Map<string, () => Promise<{ command: CommandUnknownOpts }>>([
  ['init', () => import('./init.ts')],
  ['plan', () => import('./plan.ts')],
  ['render', () => import('./render.ts')],
  ['explain', () => import('./explain.ts')],
  ['diff', () => import('./diff.ts')],
  ['simulate', () => import('./simulate.ts')],
  ['preview', () => import('./preview.ts')],
  ['lock', () => import('./lock.ts')],
  ['run', () => import('./run.ts')],
  ['doctor', () => import('./doctor.ts')],
  ['status', () => import('./status.ts')],
  ['wait', () => import('./wait.ts')],
  ['log', () => import('./log.ts')],
  ['approve', () => import('./approve.ts')],
  ['rollout', () => import('./rollout.ts')],
  ['pause', () => import('./pause.ts')],
  ['resume', () => import('./resume.ts')],
  ['crds', () => import('./crds.ts')],
  ['completion', () => import('./completion.ts')],
  ['demo', () => import('./demo.ts')],
]);

const { version } = createRequire(import.meta.url)('../../package.json');
const program = new Command('berth')
  .description("multi-cluster Kubernetes placement, driven by Git; speaks Karmada's API")
  .version(version)
  .showHelpAfterError('Add --help for usage.')
  .addHelpText(
    'after',
    '\nExit status: 0 fine; 1 the repository has errors or something is unschedulable; 2 a wrong call or a failure to run.',
  )
  .exitOverride();

// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? undefined : 2));

try {
  // A completion script is made from all of them.
  const asked = process.argv[2] === 'completion' ? undefined : COMMANDS.get(process.argv[2] ?? '');
  for (const load of asked ? [asked] : COMMANDS.values()) {
    const { command } = await load();
    for (const one of [command, ...command.commands]) one.copyInheritedSettings(program);
    program.addCommand(command);
  }
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) process.stderr.write(`berth: ${scrubUrls(messageOf(error))}\n`);
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : 2;
}
