import { Command, InvalidArgumentError, Option } from 'commander';
import { SCHEDULER_NAME } from '../api/marks.ts';
import { FORGE_KINDS } from '../forge/types.ts';
import { DELIVERY_MODES } from '../report/types.ts';
import { addHubOptions, type FlagsOf, parseDuration, parseNamespace, readEnvironment } from './arguments.ts';
import { DEFAULT_STATUS_BRANCH, repeated } from './load.ts';
import { CREDENTIALS_OPTION } from './source-access.ts';

const SECRETS_HELP = `
Each flag can also be set as BERTH_<FLAG>, such as BERTH_DRY_RUN=true.
Tokens never come from a flag. Name a file, or set BERTH_GIT_TOKEN, BERTH_FORGE_TOKEN, BERTH_PROMETHEUS_TOKEN
and BERTH_WEBHOOK_SECRET. An address with a password is best set as BERTH_PROMETHEUS_URL.

Examples:
  berth run --repo ./fleet.git --once
  berth run --repo https://git.example.com/acme/fleet.git --kubeconfig hub.yaml --members members.yaml`;

const withoutHub = new Command('run')
  .description('pull a branch, deliver what it places, and commit a status report')
  .optionsGroup('Source:')
  .requiredOption('--repo <url>', 'the repository: an HTTPS or SSH address, or a local path')
  .option('--branch <name>', 'the branch to follow', 'main')
  .option('--path <folder>', 'the folder of the repository to read', '.')
  .option('--repo-moved', 'for one start: this is the same fleet as before, in another repository, branch or folder')
  .option('--git-username <name>', 'the user that goes with the Git token')
  .option('--git-token-file <file>', 'a file with the token for HTTPS, read again on each use')
  .option('--github-app-id <id>', 'a GitHub App, whose tokens serve for Git and the forge')
  .option('--github-app-key-file <file>', "a file with the App's private key, read again for each token")
  .option(...CREDENTIALS_OPTION)
  .addOption(duration('--interval <time>', 'how often Git is polled and members are measured', '30s'))
  .option('--resync <cron>', 'when everything is checked again, and refused objects are retried', '*/15 * * * *')
  .option('--plugin <file>', 'load a placement plugin; may be repeated', repeated)
  .option('--allow-exec', 'let kustomize run exec plugins')
  .option('--allow-remote-bases', 'let kustomize download remote bases')
  .option('--allow-outside', 'let kustomize read paths outside the repository')
  .optionsGroup('Signatures:')
  .option('--trusted-signers <file>', 'take only commits signed by these allowed_signers lines or OpenPGP keys')
  .option('--signing-key <file>', "a private SSH or OpenPGP key, with no passphrase, that signs Berth's commits")
  .optionsGroup('Delivery:')
  .addOption(
    new Option('--deliver <mode>', 'how manifests reach clusters; direct with a hub, else git').choices(DELIVERY_MODES),
  );

export const command = addHubOptions(withoutHub)
  .option('--members <file>', 'a kubeconfig with a context for each member, named after it')
  .option('--status-branch <name>', 'where the report is committed', DEFAULT_STATUS_BRANCH)
  .option('--deploy-branch <name>', 'git: where manifests are committed', 'berth/deploy')
  .option('--deploy-repo <url>', 'git: another repository for the deploy branch')
  .option('--deploy-token-file <file>', 'git: the token for --deploy-repo, if it is on another host')
  .option('--scheduler-name <name>', 'karmada: the schedulerName to serve', SCHEDULER_NAME)
  .option('--no-ingress-status', "karmada: leave MultiClusterIngresses' status to another controller")
  .option(
    '--decisions-namespace <name>',
    "publish each binding in this namespace for Argo CD's ApplicationSet",
    parseNamespace,
  )
  .option(
    '--move-pending-after <time>',
    'how long replicas stay unschedulable before they go to another cluster; 0 turns it off (default: 5m)',
    (text) => (/^0+(ms|s|m|h|d)?$/.test(text) ? 0 : parseDuration(text)),
  )
  .optionsGroup('Rollouts:')
  .option('--prometheus-url <url>', 'where checks are asked; it may have a path, and user:password@')
  .option('--prometheus-token-file <file>', 'a file with a bearer token for Prometheus, read again on each use')
  .optionsGroup('Notifications:')
  .option('--notify <file>', 'a YAML list of Slack, Teams and webhook receivers, with their addresses in files')
  .optionsGroup('Previews:')
  .addOption(new Option('--forge <kind>', 'the kind of forge, if its host does not tell').choices(FORGE_KINDS))
  .option('--forge-url <url>', "the forge's address, if the repository's does not tell")
  .option('--forge-token-file <file>', 'a file with the token for comments and commit statuses')
  .option('--webhook-secret-file <file>', 'a file with the secret that turns POST /webhook on')
  .optionsGroup('Process:')
  .option('--once', 'make one full pass, wait for its writes and exit')
  .option('--dry-run', 'print what would be written, and write nothing')
  .addOption(
    new Option('--listen <address>', 'where HTTP is served; not used with --once')
      .argParser(parseAddress)
      .default(parseAddress('127.0.0.1:8080'), '127.0.0.1:8080'),
  )
  .option('--state-dir <folder>', 'a cache of Git and charts, safe to delete; by default under ~/.cache/berth')
  .option('--no-leader-elect', 'take no Lease on the hub; only for a single replica')
  .addOption(duration('--lease-duration <time>', 'how long a silent leader is waited for', '15s'))
  .addOption(
    new Option('--log-level <level>', 'the least that is logged')
      .choices(['debug', 'info', 'warn', 'error'])
      .default('info'),
  )
  .addHelpText('after', SECRETS_HELP);

export type RunFlags = FlagsOf<typeof command>;

function duration<Usage extends string>(flags: Usage, description: string, fallback: string) {
  return new Option(flags, description).argParser(parseDuration).default(parseDuration(fallback), fallback);
}

function parseAddress(text: string): { host?: string; port: number } {
  const [, host, port] = /^(?:\[?(.*?)\]?:)?(\d{1,5})$/.exec(text) ?? [];
  if (!port || Number(port) > 65_535) throw new InvalidArgumentError('Write HOST:PORT, or :PORT for every address.');
  return { host: host === undefined ? '127.0.0.1' : host || undefined, port: Number(port) };
}

readEnvironment(command).action(async (flags) => {
  const stopping = new AbortController();
  // A second signal finds no handler, and ends the process at once.
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stopping.abort());
  const { runDaemon } = await import('./run-daemon.ts');
  await runDaemon(flags, stopping.signal);
});
