import type { Command } from 'commander';
import { addHubOptions, readEnvironment } from './arguments.ts';
import { changePause, type PauseFlags } from './pause.ts';

export function register(program: Command): void {
  const command = program.command('resume').description("lift the fleet's pause, or one cluster's");
  readEnvironment(addHubOptions(command))
    .argument('[cluster]', 'the one cluster to resume')
    .option('--cluster <name>', 'the same as the argument')
    .action((cluster: string | undefined, flags: PauseFlags) =>
      changePause(cluster ?? flags.cluster, flags, async () => undefined),
    );
}
