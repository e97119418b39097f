import { Command } from 'commander';
import { addHubOptions, readEnvironment } from './arguments.ts';
import { changePause } from './pause.ts';

export const command = new Command('resume').description("lift the fleet's pause, or one cluster's");

readEnvironment(addHubOptions(command))
  .argument('[cluster]', 'the one cluster to resume')
  .option('--cluster <name>', 'the same as the argument')
  .action((cluster, flags) => changePause(cluster ?? flags.cluster, flags, async () => undefined));
