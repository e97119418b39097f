import { once } from 'node:events';
import type { Server } from 'node:http';
import path from 'node:path';
import { messageOf } from '../api/problem.ts';
import { Store } from '../git/store.ts';
import { within } from '../lib/clock.ts';
import { NONE } from '../lib/collections.ts';
import type { Ambient } from '../lib/runtime.ts';
import { createForgeHooks } from '../preview/hooks.ts';
import type { SourceBranch } from '../report/other-repositories.ts';
import { sourceBranchesOf } from '../report/other-repositories.ts';
import type { FleetView } from '../report/page/page.ts';
import type { Report } from '../report/types.ts';
import { settingsIn } from '../source/config.ts';
import { Files } from '../source/files.ts';
import { Controller, type Services } from './controller.ts';
import { Election, MAIN_BRANCH } from './election.ts';
import { Fetcher } from './fetcher.ts';
import { serve } from './http.ts';
import { refuseForeignHub } from './installation.ts';
import { LivePage } from './live-page.ts';
import { Metrics } from './metrics.ts';
import { Schedule } from './schedule.ts';
import type { Settings } from './settings.ts';

/** How long a stop waits for work under way. Whatever is cut short is picked up by the next start. */
const STOP_MS = 3000;
/** How long a single pass stays for its notifications. What is left waits for the next. */
const LAST_NOTICES_MS = 30_000;

/** The process: it fetches and serves all the time, and delivers while it leads. */
export class Daemon {
  readonly #election?: Election;
  #controller?: Controller;

  private readonly services: Services;

  private constructor(given: Omit<Services, 'hooks' | 'page'>) {
    const { settings } = given;
    const hooks = createForgeHooks(
      settings,
      given,
      (branch) => this.#onPush(branch?.sources ?? [MAIN_BRANCH]),
      () => this.#sourceBranches(),
    );
    this.services = { ...given, hooks, page: new LivePage(given, () => this.#view()) };
    const { delivery, leaseMs } = settings;
    if (delivery.hub && leaseMs)
      this.#election = new Election(delivery.hub, leaseMs, this.services, (sources) => this.#fetch(sources));
  }

  #onPush(sources: readonly string[]): void {
    this.#fetch(sources);
    if (!this.#controller) this.#election?.tellLeader(sources);
  }

  #fetch(sources: readonly string[]): void {
    if (sources.includes(MAIN_BRANCH)) this.services.fetcher.wake();
    this.#controller?.fetchSources(sources);
  }

  /** Runs until `signal` fires. With `once`, it gives the report of its one pass. */
  static async run(settings: Settings, ambient: Ambient, signal: AbortSignal): Promise<Report | undefined> {
    const open = (name: string) => Store.open(path.join(settings.stateDir, name), settings.remote);
    const [source, statusStore] = await Promise.all([open('source'), open('status')]);
    const fetcher = new Fetcher(source, settings, ambient);
    const metrics = new Metrics(ambient.clock);
    const daemon = new Daemon({ ...ambient, settings, fetcher, statusStore, metrics });
    let server: Server | undefined;
    try {
      await refuseForeignHub(settings, ambient);
      if (settings.delivery.repoMoved)
        ambient.log.warn('--repo-moved takes over whatever state there is; leave it out of the next start');
      server = settings.listen && (await daemon.#serve(settings.listen));
      return settings.once ? await daemon.#runOnce(signal) : await daemon.#runForever(signal);
    } finally {
      server?.close();
      server?.closeAllConnections();
      await daemon.#stopController();
      await Promise.all([daemon.#election?.leave(), fetcher.stop(), statusStore.close(), daemon.services.hooks.stop()]);
    }
  }

  async #runForever(signal: AbortSignal): Promise<undefined> {
    const { settings, fetcher } = this.services;
    const election = this.#election;
    const stopped = signal.aborted ? Promise.resolve() : once(signal, 'abort');
    const resyncs = new Schedule();
    resyncs.set({ schedule: settings.resync, timezone: 'UTC' }, () => {
      fetcher.wake();
      this.#controller?.resync();
    });
    try {
      while (!signal.aborted && (!election || (await Promise.race([election.win(signal, false), stopped])) === true)) {
        this.#controller = new Controller(this.services, () => election?.leading ?? true);
        await Promise.race([stopped, this.#controller.refused, ...(election ? [election.renew(signal)] : [])]);
        if (signal.aborted) await this.#finishNotifying(STOP_MS);
        await this.#stopController();
      }
    } finally {
      resyncs.set(undefined);
    }
  }

  async #runOnce(signal: AbortSignal): Promise<Report | undefined> {
    const { settings, fetcher } = this.services;
    const election = this.#election;
    const fetched = async (attempt: Promise<void>) => {
      await Promise.race([attempt, once(signal, 'abort')]);
      if (fetcher.error) throw new Error(`Cannot fetch the repository: ${messageOf(fetcher.error)}`);
    };
    await fetched(fetcher.tried);
    const over = new AbortController();
    try {
      const patience = AbortSignal.any([signal, AbortSignal.timeout((settings.leaseMs ?? 0) * 1.5)]);
      if (election && !(await election.win(patience, true)) && !signal.aborted) {
        throw new Error(`Another Berth leads this hub: ${election.leader}. Stop it first, or use --dry-run.`);
      }
      void election?.renew(over.signal);
      // The last leader may have taken a newer commit while this waited for the Lease.
      if (election && !signal.aborted) await fetched(fetcher.refresh());
      const controller = new Controller(this.services, () => election?.leading ?? true);
      this.#controller = controller;
      if (!signal.aborted) await Promise.race([controller.finished(), controller.refused, once(signal, 'abort')]);
      if (signal.aborted) throw new Error('Stopped before the pass had ended.');
      await controller.publisher?.stop();
      await controller.publisher?.publish().catch((error) => {
        throw new Error(`The pass is done, but its status cannot be pushed: ${messageOf(error)}`);
      });
      await this.#finishNotifying(LAST_NOTICES_MS);
      return controller.report();
    } finally {
      over.abort();
    }
  }

  /** A standby has no commit in force, and still makes previews, so it goes by the newest. */
  async #sourceBranches(): Promise<readonly SourceBranch[]> {
    const { fetcher, settings } = this.services;
    const inForce = this.#controller?.config;
    if (inForce || !fetcher.head) return inForce ? sourceBranchesOf(inForce) : NONE;
    try {
      const tree = fetcher.store.tree(fetcher.head.revision);
      const files = new Files(tree, await tree.list());
      await files.enter(settings.folder);
      return sourceBranchesOf((await settingsIn(files)).config);
    } catch {
      // The leader reports what is wrong with the commit.
      return NONE;
    }
  }

  /** Before writes stop, since what has been sent has to be noted. */
  async #finishNotifying(patienceMs: number): Promise<void> {
    const notifier = this.#controller?.notifier;
    if (notifier) await within(this.services.clock, patienceMs + STOP_MS, notifier.finish(patienceMs));
  }

  async #stopController(): Promise<void> {
    const controller = this.#controller;
    this.#controller = undefined;
    this.services.page.wake();
    if (controller) await within(this.services.clock, STOP_MS, controller.stop());
  }

  /** Why there is no report. */
  #absence(): string {
    const { fetcher, redactor } = this.services;
    const leader = this.#election?.leader;
    if (!this.#controller && leader) return `This replica stands by. The leader is ${leader}.`;
    const error = this.#election?.error ?? this.#controller?.error ?? fetcher.error;
    return error ? redactor.text(messageOf(error)) : 'Berth is starting.';
  }

  #view(): FleetView | string {
    const { fetcher, redactor } = this.services;
    const report = this.#controller?.report();
    if (!report) return this.#absence();
    const { head, fetchedAt, trouble } = fetcher;
    const git = {
      head: head?.revision,
      fetchedAt: fetchedAt === undefined ? undefined : new Date(fetchedAt).toISOString(),
      error: trouble && redactor.text(trouble),
      statusPushFailing: this.#controller?.publisher?.failing ?? false,
    };
    return { report, git };
  }

  #serve(listen: NonNullable<Settings['listen']>): Promise<Server> {
    const { log, fetcher, metrics, hooks, page } = this.services;
    const isReady = () => (this.#controller ? this.#controller.ready : this.#election?.leader !== undefined);
    return serve(
      listen,
      {
        unready: () => (isReady() ? undefined : this.#absence()),
        page,
        webhook: (request, response) => hooks.handleWebhook(request, response),
        metrics: () =>
          metrics.text({
            report: this.#controller?.report(),
            leading: this.#controller !== undefined,
            fetchedAt: fetcher.fetchedAt,
            statusPushFailing: this.#controller?.publisher?.failing ?? false,
          }),
      },
      log,
    );
  }
}
