import { type Command, type CommandUnknownOpts, InvalidArgumentError, type Option, type OptionValues } from 'commander';
import { DURATION_ADVICE, durationOf } from '../api/duration.ts';
import { messageOf } from '../api/problem.ts';
import { inClusterCredentials, KubeconfigFile } from '../kube/credentials.ts';
import type { HubOptions } from '../state/hub/hub.ts';

export type FlagsOf<C extends CommandUnknownOpts> = ReturnType<C['opts']>;

export type HubFlags = {
  kubeconfig?: string;
  inCluster?: boolean;
  namespace: string;
};

/** In milliseconds. */
export function parseDuration(text: string): number {
  const ms = durationOf(text);
  if (ms === undefined || ms < 1) throw new InvalidArgumentError(DURATION_ADVICE);
  return ms;
}

export function parseNamespace(text: string): string {
  if (/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError('A namespace has up to 63 lower-case letters, digits and hyphens.');
}

export function addHubOptions<Args extends unknown[], Flags extends OptionValues>(command: Command<Args, Flags>) {
  command
    .option('--kubeconfig <file>', "the hub, as this file's current context; $KUBECONFIG is never read")
    .option('--in-cluster', 'use the cluster that this pod runs in as the hub')
    .option('--namespace <name>', "where Berth's Lease and ConfigMaps are on the hub", parseNamespace, 'berth-system');
  return command as Command<Args, Flags & HubFlags>;
}

export function hubOf({ kubeconfig, inCluster, namespace }: HubFlags): HubOptions | undefined {
  if (kubeconfig && inCluster) throw new Error('Give either --kubeconfig or --in-cluster, not both.');
  if (inCluster) return { credentials: inClusterCredentials, namespace };
  return kubeconfig ? { credentials: new KubeconfigFile(kubeconfig).credentials(), namespace } : undefined;
}

/** Lets each flag be set as `BERTH_<FLAG>` too. A flag on the command line wins. */
export function readEnvironment<C extends CommandUnknownOpts>(command: C): C {
  for (const option of command.options) {
    const variable = `BERTH_${option.name().replace(/^no-/, '').replaceAll('-', '_').toUpperCase()}`;
    if (option.required) readValue(command, option, variable);
    else readSwitch(command, option, variable);
  }
  return command;
}

function readValue(command: CommandUnknownOpts, option: Option, variable: string): void {
  // A manifest often sets a variable to nothing, to mean that it is not set.
  if (process.env[variable] === '') delete process.env[variable];
  option.env(variable);
  // Commander listens by itself only for a variable that the option had when it was added.
  command.on(`optionEnv:${option.name()}`, (text: string) => {
    try {
      const value = option.parseArg ? option.parseArg(text, option.defaultValue) : text;
      command.setOptionValueWithSource(option.attributeName(), value, 'env');
    } catch (error) {
      command.error(`error: ${variable} is invalid. ${messageOf(error)}`);
    }
  });
}

/** Commander would take any value of a switch's variable for true, even `false`. */
function readSwitch(command: CommandUnknownOpts, option: Option, variable: string): void {
  command.hook('preAction', () => {
    const key = option.attributeName();
    if (command.getOptionValueSource(key) === 'cli') return;
    const [value, negated] = [variable, variable.replace('_', '_NO_')].map(switchIn);
    const chosen = value ?? (option.negate && negated !== undefined ? !negated : undefined);
    if (chosen !== undefined) command.setOptionValueWithSource(key, chosen, 'env');
  });
}

function switchIn(variable: string): boolean | undefined {
  const value = process.env[variable]?.trim().toLowerCase();
  if (!value) return undefined;
  if (['true', '1', 'yes', 'on'].includes(value)) return true;
  if (['false', '0', 'no', 'off'].includes(value)) return false;
  throw new Error(`${variable} has to be true or false.`);
}
