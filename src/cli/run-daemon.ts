import fs from 'node:fs/promises';
import path from 'node:path';
import v8 from 'node:v8';
import cron from 'node-cron';
import { dayFieldsWarning } from '../api/day-fields.ts';
import { digest } from '../api/object.ts';
import { messageOf } from '../api/problem.ts';
import { Daemon } from '../daemon/daemon.ts';
import { createLog } from '../daemon/log.ts';
import { type PrometheusAccess, prometheusAt } from '../daemon/prometheus.ts';
import type { Settings } from '../daemon/settings.ts';
import { parseLocation, refOf } from '../git/location.ts';
import { openSigningKey } from '../git/signatures/signing-key.ts';
import { TrustedSigners } from '../git/signatures/trusted-signers.ts';
import { sourceRemotes } from '../git/source-credentials.ts';
import { KubeconfigFile } from '../kube/credentials.ts';
import { userCache } from '../lib/cache-home.ts';
import { systemClock } from '../lib/clock.ts';
import { proxyRedactor } from '../lib/proxy.ts';
import type { Redactor } from '../lib/redact.ts';
import { recordingWriter } from '../lib/writer.ts';
import { readReceivers } from '../notify/receivers.ts';
import type { SecretSource } from '../preview/types.ts';
import { printable } from '../report/document.ts';
import { isFailing } from '../report/outcome.ts';
import type { DeliveryMode } from '../report/types.ts';
import { hubOf } from './arguments.ts';
import { loadPlugins } from './load.ts';
import type { RunFlags } from './run.ts';
import { appTokensOf } from './run-github-app.ts';

/** How long a finished daemon waits for something that will not end, such as a hanging credential plugin. */
const EXIT_MS = 1000;
/** Not the flag's own default, since asking for it is refused where no pods are seen. */
const MOVE_PENDING_AFTER_MS = 5 * 60_000;

export async function runDaemon(flags: RunFlags, signal: AbortSignal): Promise<void> {
  // By itself V8 lets the heap grow to four times what is alive, and a pod's limit has to cover that.
  v8.setFlagsFromString('--heap-growing-percent=30');
  const redactor = proxyRedactor();
  const log = createLog(flags.logLevel, redactor);
  try {
    const foreseen = new Set<string>();
    const foresee = printOnce(foreseen, redactor);
    const dryRun = flags.dryRun ? recordingWriter(foresee) : undefined;
    const settings = { ...(await settingsOf(flags, redactor, signal)), dryRun };
    const { branch, delivery } = settings;
    log.info(
      { repo: parseLocation(flags.repo).display, branch, deliver: delivery.mode, dryRun: flags.dryRun },
      'starting',
    );
    const ofDays = dayFieldsWarning(flags.resync);
    if (ofDays) log.warn(`--resync ${ofDays}`);
    const report = await Daemon.run(settings, { log, redactor, clock: systemClock }, signal);
    if (report && isFailing(report.problems, report.plan)) process.exitCode = 1;
    if (report && dryRun && foreseen.size === 0) foresee('write nothing');
    log.info('stopped');
  } catch (error) {
    throw new Error(redactor.text(messageOf(error)));
  } finally {
    exitSoon();
  }
}

export function exitSoon(): void {
  setTimeout(() => process.stdout.write('', () => process.exit()), EXIT_MS).unref();
}

export async function settingsOf(
  flags: RunFlags,
  redactor: Redactor,
  signal: AbortSignal,
): Promise<Omit<Settings, 'dryRun'>> {
  const { repo, branch, statusBranch } = flags;
  const hub = hubOf(flags);
  const mode = flags.deliver ?? (hub ? 'direct' : 'git');
  checkFlags(flags, mode, hub !== undefined);
  const members = flags.members ? new KubeconfigFile(flags.members) : undefined;
  await Promise.all([hub?.credentials(false), members?.hasContext('')]);

  const secret = (variable: string, file?: string) => secretSource(variable, file, redactor);
  const [source, deploy] = [parseLocation(repo), parseLocation(flags.deployRepo ?? repo)];
  for (const location of [source, deploy]) if (location.kind === 'http') redactor.learn(location.password);
  // An empty name, as from a shell variable that is not set, is an error too.
  const signers = flags.trustedSigners === undefined ? undefined : await TrustedSigners.open(flags.trustedSigners);
  const sign = flags.signingKey === undefined ? undefined : await openSigningKey(flags.signingKey);
  const app = await appTokensOf(flags, redactor, signal);
  const gitToken = await secret('BERTH_GIT_TOKEN', flags.gitTokenFile);
  const remote = { url: repo, username: flags.gitUsername, token: gitToken ?? app?.main, sign, signers };
  // The source's token goes to no other host.
  const sameHost = source.kind === 'http' && deploy.kind === 'http' && source.url.origin === deploy.url.origin;
  const deployToken =
    (await secret('BERTH_DEPLOY_TOKEN', flags.deployTokenFile)) ?? (sameHost ? gitToken : undefined) ?? app?.deploy;
  const stateDir =
    flags.stateDir ?? userCache('state', digest(`${source.display} ${branch} ${statusBranch} ${flags.dryRun}`));
  const deployRemote = { ...remote, url: flags.deployRepo ?? repo, token: deployToken };
  const forgeToken = (await secret('BERTH_FORGE_TOKEN', flags.forgeTokenFile)) ?? app?.main;
  const sourceRemote = await sourceRemotes({ file: flags.sourceCredentials, main: remote, redactor });
  return {
    ...flags,
    remote,
    // A copy would fix the user name, which follows the file of credentials.
    sourceRemote: (url) => Object.assign(sourceRemote(url), { signers }),
    stateDir,
    chartCache: path.join(stateDir, 'charts'),
    folder: flags.path,
    pluginFiles: flags.plugin,
    webhookSecret: await secret('BERTH_WEBHOOK_SECRET', flags.webhookSecretFile),
    forge: app ? 'github' : flags.forge,
    forgeToken: flags.dryRun ? undefined : forgeToken,
    prometheus: await prometheusOf(flags, redactor),
    receivers: flags.notify === undefined ? undefined : await readReceivers(flags.notify, redactor),
    plugins: await loadPlugins(flags.plugin),
    intervalMs: flags.interval,
    movePendingAfterMs: flags.movePendingAfter ?? MOVE_PENDING_AFTER_MS,
    leaseMs: flags.leaderElect && !flags.dryRun ? flags.leaseDuration : undefined,
    listen: flags.once ? undefined : flags.listen,
    delivery: { ...flags, mode, hub, members, stateDir, deployRemote },
  };
}

async function prometheusOf(flags: RunFlags, redactor: Redactor): Promise<PrometheusAccess | undefined> {
  const token = await secretSource('BERTH_PROMETHEUS_TOKEN', flags.prometheusTokenFile, redactor);
  // It may hold a password.
  delete process.env.BERTH_PROMETHEUS_URL;
  if (token && !flags.prometheusUrl) throw new Error('A token for Prometheus needs --prometheus-url.');
  return flags.prometheusUrl ? prometheusAt(flags.prometheusUrl, token, redactor) : undefined;
}

function checkFlags(flags: RunFlags, mode: DeliveryMode, hasHub: boolean): void {
  const needsHub = mode !== 'git' ? `--deliver ${mode}` : flags.decisionsNamespace && '--decisions-namespace';
  if (needsHub && !hasHub) throw new Error(`${needsHub} needs a hub. Add --kubeconfig or --in-cluster.`);
  if (mode === 'karmada' && flags.members) throw new Error('Karmada reaches its members itself. Leave out --members.');
  if (flags.movePendingAfter && mode === 'karmada') {
    throw new Error("--move-pending-after needs the members' pods, which only Karmada sees. Use its descheduler.");
  }
  if (flags.movePendingAfter && mode === 'git' && !flags.members) {
    throw new Error("--move-pending-after needs the members' pods. Add --members.");
  }
  if (mode !== 'git' && flags.deployRepo) throw new Error('--deploy-repo is for --deliver git.');
  if (!cron.validate(flags.resync)) throw new Error('--resync is not a cron expression, such as "*/15 * * * *".');
  if (flags.leaseDuration < 1000) throw new Error('--lease-duration has to be at least 1s.');
  if (flags.interval < 50 || flags.interval > 86_400_000) throw new Error('--interval has to be between 50ms and 24h.');
  const sameRepo = !flags.deployRepo || parseLocation(flags.deployRepo).display === parseLocation(flags.repo).display;
  const branches = [flags.branch, flags.statusBranch, ...(mode === 'git' && sameRepo ? [flags.deployBranch] : [])].map(
    refOf,
  );
  if (new Set(branches).size < branches.length) {
    throw new Error(
      'Berth rewrites --status-branch and --deploy-branch, so they have to differ from --branch and each other.',
    );
  }
}

/** From a file, read again on each use, or else from the environment. */
async function secretSource(
  variable: string,
  file: string | undefined,
  redactor: Redactor,
): Promise<SecretSource | undefined> {
  const given = process.env[variable];
  // The programs that Berth starts, such as kustomize, have no need of it.
  delete process.env[variable];
  if (!file && !given) return undefined;
  const source = async () => {
    const value = (file ? await fs.readFile(file, 'utf8') : given)?.trim();
    redactor.learn(value);
    return value || undefined;
  };
  await source();
  return source;
}

function printOnce(printed: Set<string>, redactor: Redactor): (action: string) => void {
  return (action) => {
    if (!printed.has(action)) process.stdout.write(`Would ${printable(redactor.text(action))}\n`);
    printed.add(action);
  };
}
