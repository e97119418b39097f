import { Command } from 'commander';
import { runDemo } from '../demo/demo.ts';
import { printDocument, tell } from './output.ts';

export const command = new Command('demo')
  .description('walk through a push, a join, a rollback, a remedy and a drain, on API servers started on this machine')
  .option('--stay', 'keep running afterwards, and print the paths and commands to play with')
  .addHelpText(
    'after',
    `
It works in a temporary folder and on loopback, and touches no cluster or repository of yours.
etcd and kube-apiserver come from KUBEBUILDER_ASSETS or PATH, or are fetched into ~/.cache/berth.
Without them it shows --deliver git, which needs no cluster.`,
  )
  .action(({ stay }) =>
    runDemo({
      berth: [...process.execArgv, ...process.argv.slice(1, 2)],
      stay,
      print: (blocks) => {
        printDocument(blocks);
        process.stdout.write('\n');
      },
      tell,
    }),
  );
