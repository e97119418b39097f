import { Command } from 'commander';
import { readEnvironment } from './arguments.ts';
import { outputOption } from './output.ts';
import { type RunFlags, command as run } from './run.ts';

export const command = new Command('doctor')
  .description('find what would stop berth run, with the same flags, and say how to mend it')
  .addOption(outputOption('text', 'json'))
  .addHelpText(
    'after',
    `
It checks Git, the commit, the hub, each member, Prometheus, the forge and the programs, and writes to none of them.
It reads the same variables as berth run. Exits 1 on an error, and 0 with only warnings.

Example:
  berth doctor --repo https://git.example.com/acme/fleet.git --kubeconfig hub.yaml --members members.yaml`,
  );

for (const option of run.options) command.addOption(option);

readEnvironment(command).action(async ({ output, ...flags }) => {
  const { runDoctor } = await import('./run-doctor.ts');
  await runDoctor(flags as RunFlags, output);
});
