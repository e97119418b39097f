import { Argument, Command, type CommandUnknownOpts } from 'commander';
import { completionScript, SHELLS } from './completion-scripts.ts';

export const command = new Command('completion')
  .description('print a script that completes commands and flags in a shell')
  .addArgument(new Argument('<shell>', 'the shell').choices(SHELLS))
  .addHelpText(
    'after',
    `
Examples:
  eval "$(berth completion bash)" # in ~/.bashrc
  source <(berth completion zsh) # in ~/.zshrc, after compinit
  berth completion fish > ~/.config/fish/completions/berth.fish`,
  )
  .action((shell, _flags, self) => {
    process.stdout.write(completionScript(shell, self.parent as CommandUnknownOpts));
  });
