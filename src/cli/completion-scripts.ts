import type { CommandUnknownOpts, Option } from 'commander';

/** What may be typed in one place: one of some words, a path, or text that nothing can guess. */
type Completable = readonly string[] | 'path' | 'text';

interface CompletedFlag {
  readonly names: readonly string[];
  readonly description: string;
  /** Absent for a switch. */
  readonly value?: Completable;
}

interface CompletedCommand {
  /** Such as `berth rollout retry`. */
  readonly path: string;
  readonly commands: readonly { name: string; description: string }[];
  readonly flags: readonly CompletedFlag[];
  readonly operand: Completable;
}

const PATH_NAME = /^(path|file|folder|url)$/i;

function flagOf({ short, long, flags, description, required, optional, argChoices }: Option): CompletedFlag {
  const isPath = PATH_NAME.test(/[<[](\w+)/.exec(flags)?.[1] ?? '');
  const names = [short, long].filter((name) => name !== undefined);
  return { names, description, value: required || optional ? (argChoices ?? (isPath ? 'path' : 'text')) : undefined };
}

function commandsFrom(command: CommandUnknownOpts, path = command.name()): CompletedCommand[] {
  const operands = command.registeredArguments;
  const own = {
    path,
    commands: command.commands.map((one) => ({ name: one.name(), description: one.description() })),
    flags: command.createHelp().visibleOptions(command).map(flagOf),
    operand: operands[0]?.argChoices ?? (operands.some((one) => PATH_NAME.test(one.name())) ? 'path' : 'text'),
  } as const;
  return [own, ...command.commands.flatMap((one) => commandsFrom(one, `${path} ${one.name()}`))];
}

const quoted = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;
const fishQuoted = (text: string) => `'${text.replace(/[\\']/g, '\\$&')}'`;

/** Each way to stand in a command: after a flag that takes a value, at a flag, or at an operand. */
function branchesOf(
  all: readonly CompletedCommand[],
  offer: (what: Completable) => string,
  offerDescribed: (items: readonly { name: string; description: string }[]) => string,
): string {
  const branches = all.flatMap(({ path, commands, flags, operand }) => [
    ...flags.flatMap(({ names, value }) =>
      value ? `${names.map((name) => `${quoted(`${path}:${name}:`)}*`).join(' | ')}) ${offer(value)} ;;` : [],
    ),
    `${quoted(`${path}:`)}*:-*) ${offerDescribed(flags.flatMap(({ names, description }) => names.map((name) => ({ name, description }))))} ;;`,
    `${quoted(`${path}:`)}*) ${commands.length > 0 ? offerDescribed(commands) : offer(operand)} ;;`,
  ]);
  return branches.join('\n    ');
}

const innerPaths = (all: readonly CompletedCommand[]) => all.slice(1).map(({ path }) => quoted(path));

function bash(all: readonly CompletedCommand[]): string {
  const offer = (what: Completable) =>
    what === 'path' ? 'paths=1' : what === 'text' ? ':' : `words=${quoted(what.join(' '))}`;
  return `_berth() {
  local at=berth word words= paths= current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD-1]}
  for word in "\${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case "$at $word" in ${innerPaths(all).join(' | ')}) at="$at $word" ;; esac
  done
  # Bash splits --flag=value into three words.
  if [[ $current == = ]]; then current=; elif [[ $previous == = ]]; then previous=\${COMP_WORDS[COMP_CWORD-2]}; fi
  case "$at:$previous:$current" in
    ${branchesOf(all, offer, (items) => offer(items.map(({ name }) => name)))}
  esac
  COMPREPLY=()
  for word in $words; do if [[ $word == "$current"* ]]; then COMPREPLY+=("$word"); fi; done
  # With no reply, readline offers paths itself, and quotes them. Bash 3 has no compopt, and always does.
  if [[ -z $paths ]]; then compopt +o default 2>/dev/null; fi
  return 0
}
complete -o default -F _berth berth
`;
}

function zsh(all: readonly CompletedCommand[]): string {
  const offer = (what: Completable) =>
    what === 'path' ? '_files' : what === 'text' ? 'return 1' : `compadd -- ${what.map(quoted).join(' ')}`;
  const described = (items: readonly { name: string; description: string }[]) =>
    `items=(${items.map(({ name, description }) => quoted(`${name}:${description}`)).join(' ')}); _describe berth items`;
  return `#compdef berth
_berth() {
  local at=berth word previous=\${words[CURRENT-1]}
  local -a items
  for word in "\${(@)words[1,CURRENT-1]}"; do
    case "$at $word" in ${innerPaths(all).join(' | ')}) at="$at $word" ;; esac
  done
  if [[ $PREFIX == --*=* ]]; then previous=\${PREFIX%%=*}; compset -P 1 '*='; fi
  case "\${at}:\${previous}:\${PREFIX}" in
    ${branchesOf(all, offer, described)}
  esac
}
# As a file in fpath, this is the function's own body.
if [[ \${funcstack[1]} == _berth ]]; then _berth "$@"; else compdef _berth berth; fi
`;
}

function fish(all: readonly CompletedCommand[]): string {
  const offer = (what: Completable) =>
    what === 'path' ? '-F' : what === 'text' ? '-f' : `-f -a ${fishQuoted(what.join(' '))}`;
  const lines = all.flatMap(({ path, commands, flags, operand }) =>
    [
      ...commands.map(({ name, description }) => `${offer([name])} -d ${fishQuoted(description)}`),
      ...(commands.length > 0 ? [] : [offer(operand)]),
      ...flags.map(({ names, description, value }) => {
        const named = names.map((name) => name.replace(/^--?/, (dashes) => (dashes === '-' ? '-s ' : '-l ')));
        return `${named.join(' ')}${value ? ` -r ${offer(value)}` : ''} -d ${fishQuoted(description)}`;
      }),
    ].map((rest) => `complete -c berth -n ${fishQuoted(`__berth_at ${path}`)} ${rest}`),
  );
  return `function __berth_at
  set -l at berth
  for word in (commandline -opc)
    if contains -- "$at $word" ${innerPaths(all).join(' ')}
      set at "$at $word"
    end
  end
  test "$at" = "$argv"
end
${lines.join('\n')}
`;
}

const SCRIPTS = { bash, zsh, fish };
export const SHELLS = Object.keys(SCRIPTS) as (keyof typeof SCRIPTS)[];

/** The script holds every word, so a press of Tab starts no Node. */
export function completionScript(shell: keyof typeof SCRIPTS, program: CommandUnknownOpts): string {
  return SCRIPTS[shell](commandsFrom(program));
}
