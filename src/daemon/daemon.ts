import { once } from 'node:events';
import type { Server } from 'node:http';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf } from '../api/problem.ts';
import { Store } from '../git/store.ts';
import type { Redactor } from '../lib/redact.ts';
import { createForgeHooks } from '../preview/hooks.ts';
import type { Report } from '../report/types.ts';
import { type Services, Term } from './controller.ts';
import { Election } from './election.ts';
import { Fetcher } from './fetcher.ts';
import { serve } from './http.ts';
import { Metrics } from './metrics.ts';
import { onSchedule } from './schedule.ts';
import type { Settings } from './settings.ts';

/** How long a stop waits for work under way. Whatever is cut short is picked up by the next start. */
const STOP_MS = 3000;

/** The process: it fetches and serves all the time, and delivers while it leads. */
export class Daemon {
  readonly #election?: Election;
  #term?: Term;

  private constructor(private readonly services: Services) {
    const { settings, log, redactor } = services;
    const { hub } = settings.delivery;
    if (hub && settings.leaseMs) this.#election = new Election(hub, settings.leaseMs, log, redactor);
  }

  /** Runs until `signal` fires. With `once`, it gives the report of its one pass. */
  static async run(
    settings: Settings,
    log: Logger,
    redactor: Redactor,
    signal: AbortSignal,
  ): Promise<Report | undefined> {
    const { remote, branch, folder, statusBranch, stateDir } = settings;
    const open = (name: string) => Store.open(path.join(stateDir, name), remote);
    const [source, statusStore] = await Promise.all([open('source'), open('status')]);
    const fetcher = new Fetcher(source, settings, log);
    const hooks = createForgeHooks({
      ...settings.forge,
      ...(settings.would && { forgeToken: undefined }),
      repoUrl: remote.url,
      gitUsername: remote.username,
      gitToken: remote.token,
      branch,
      folder,
      statusBranch,
      stateDir,
      log,
      onPush: () => fetcher.wake(),
    });
    const daemon = new Daemon({ settings, log, redactor, fetcher, statusStore, hooks, metrics: new Metrics() });
    let server: Server | undefined;
    try {
      server = settings.listen && (await daemon.#serve(settings.listen));
      return settings.once ? await daemon.#runOnce(signal) : await daemon.#runForever(signal);
    } finally {
      server?.close();
      server?.closeAllConnections();
      await daemon.#endTerm();
      await Promise.all([daemon.#election?.leave(), fetcher.stop(), statusStore.close(), hooks.stop()]);
    }
  }

  async #runForever(signal: AbortSignal): Promise<undefined> {
    const { settings, fetcher } = this.services;
    const election = this.#election;
    const stopped = signal.aborted ? Promise.resolve() : once(signal, 'abort');
    const cancelResync = onSchedule(settings.resync, 'UTC', () => {
      fetcher.wake();
      this.#term?.resync();
    });
    while (!signal.aborted && (!election || (await Promise.race([election.win(signal, false), stopped])) === true)) {
      this.#term = new Term(this.services, () => election?.leading ?? true);
      await Promise.race([stopped, ...(election ? [election.hold(signal)] : [])]);
      await this.#endTerm();
    }
    cancelResync();
  }

  async #runOnce(signal: AbortSignal): Promise<Report | undefined> {
    const { settings, fetcher } = this.services;
    const election = this.#election;
    await Promise.race([fetcher.tried, once(signal, 'abort')]);
    if (fetcher.error) throw new Error(`Cannot fetch the repository: ${messageOf(fetcher.error)}`);
    const over = new AbortController();
    try {
      const patience = AbortSignal.any([signal, AbortSignal.timeout((settings.leaseMs ?? 0) * 1.5)]);
      if (election && !(await election.win(patience, true)) && !signal.aborted) {
        throw new Error(`Another Berth leads this hub: ${election.leader}. Stop it first, or use --dry-run.`);
      }
      void election?.hold(over.signal);
      const term = new Term(this.services, () => election?.leading ?? true);
      this.#term = term;
      // Twice, since one piece of work may end a moment before the next is asked for.
      for (let idle = 0; idle < 2 && !signal.aborted; await sleep(30))
        idle = term.busy && !term.passes.error ? 0 : idle + 1;
      if (signal.aborted) throw new Error('Stopped before the pass had ended.');
      if (term.passes.error) throw term.passes.error;
      await term.publisher?.stop();
      await term.publisher?.publish().catch((error) => {
        throw new Error(`The pass is done, but its status cannot be pushed: ${messageOf(error)}`);
      });
      return term.report();
    } finally {
      over.abort();
    }
  }

  async #endTerm(): Promise<void> {
    const term = this.#term;
    this.#term = undefined;
    await Promise.race([term?.stop(), sleep(STOP_MS, undefined, { ref: false })]);
  }

  #serve(listen: NonNullable<Settings['listen']>): Promise<Server> {
    const { log, fetcher, metrics, hooks, redactor } = this.services;
    const absence = (): string => {
      const leader = this.#election?.leader;
      if (!this.#term && leader) return `This replica stands by. The leader is ${leader}.`;
      const error = this.#election?.error ?? this.#term?.passes.error ?? fetcher.error;
      return error ? redactor.text(messageOf(error)) : 'Berth is starting.';
    };
    const isReady = () => (this.#term ? this.#term.report() !== undefined : this.#election?.leader !== undefined);
    return serve(
      listen,
      {
        unready: () => (isReady() ? undefined : absence()),
        report: () => this.#term?.report() ?? absence(),
        webhook: (request, response) => hooks.handleWebhook(request, response),
        metrics: () =>
          metrics.text({
            report: this.#term?.report(),
            leading: this.#term !== undefined,
            fetchedAt: fetcher.fetchedAt,
            statusPushFailing: this.#term?.publisher?.failing ?? false,
          }),
      },
      log,
    );
  }
}
