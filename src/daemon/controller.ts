import type { Config } from '../api/config.ts';
import { messageOf } from '../api/problem.ts';
import type { FleetState } from '../api/state.ts';
import { type Opened, openDelivery } from '../deliver/open.ts';
import type { Store } from '../git/store.ts';
import { Activity } from '../lib/activity.ts';
import { within } from '../lib/clock.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Ambient, Runtime } from '../lib/runtime.ts';
import { liveWriter, NotLeadingError } from '../lib/writer.ts';
import { Notifier } from '../notify/notifier.ts';
import type { ForgeHooks } from '../preview/hooks.ts';
import { type PassResult, Reconciler } from '../reconcile/reconciler.ts';
import type { Report } from '../report/types.ts';
import type { ReaderOptions } from '../source/options.ts';
import { Reader } from '../source/reader.ts';
import { ownBindingsIn } from '../state/published.ts';
import { StatusBranch } from '../state/status-branch.ts';
import { Blame } from './blame.ts';
import { type BuiltCommit, Commits } from './commits.ts';
import type { Fetcher } from './fetcher.ts';
import { establish, ForeignStateError, refuseUnknownCommit } from './installation.ts';
import type { LivePage } from './live-page.ts';
import type { Metrics } from './metrics.ts';
import { Progress } from './progress.ts';
import { askPrometheus } from './prometheus.ts';
import { Publisher } from './publisher.ts';
import { reportOf } from './report.ts';
import { Schedule } from './schedule.ts';
import { readerOptionsOf, type Settings } from './settings.ts';
import { Sources } from './sources.ts';

/** What lasts from one controller to the next. */
export interface Services extends Ambient {
  readonly settings: Settings;
  readonly fetcher: Fetcher;
  readonly statusStore: Store;
  readonly metrics: Metrics;
  readonly hooks: ForgeHooks;
  readonly page: LivePage;
}

export interface Session extends Opened {
  readonly reconciler: Reconciler<BuiltCommit>;
  /** As it was found at the start. */
  readonly state: FleetState;
  readonly blame: Blame;
}

const BUILD = 'build';
const LONGEST_RETRY_MS = 10_000;
/** How long a start waits for Git before it goes on with the last good commit. */
const FIRST_FETCH_MS = 5000;

/** One stretch of leading. It builds commits, has them reconciled, and reports what came of that. */
export class Controller {
  readonly publisher?: Publisher;
  readonly notifier?: Notifier;
  readonly #runtime: Runtime;
  readonly #status: StatusBranch;
  readonly #commits: Commits;
  /** Apart from the passes, so that a slow build delays no drain or failover. */
  readonly #builds: WorkQueue;
  readonly #progress?: Progress;
  readonly #fetched: Promise<void>;
  readonly #rebalances = new Schedule();
  #refuse: (error: Error) => void = () => {};
  /** Rejects when the stored state turns out to be another installation's. */
  readonly refused = new Promise<never>((_resolve, reject) => {
    this.#refuse = reject;
  });
  #session?: Session;
  #sources?: Sources;
  readonly #readerOptions: ReaderOptions;
  #installation = '';
  #onFailure?: (error: unknown) => void;
  #stopped = false;

  constructor(
    private readonly services: Services,
    isLeading: () => boolean,
  ) {
    const { settings, log, redactor, clock, fetcher, statusStore } = services;
    const assertLeading = () => {
      if (this.#stopped || !isLeading()) throw new NotLeadingError();
    };
    this.#runtime = {
      log,
      redactor,
      clock,
      intervalMs: settings.intervalMs,
      writer: settings.dryRun ?? liveWriter(assertLeading),
      activity: new Activity(),
      installation: () => this.#installation,
      replan: () => this.#session?.reconciler.replan(),
      refreshReport: () => {
        this.publisher?.wake(this.#commits.revision);
        this.#progress?.wake();
        services.page.wake();
      },
    };
    if (settings.receivers?.length && !settings.dryRun)
      this.notifier = new Notifier(this.#runtime, settings.receivers, () => this.#status.saveOutbox());
    this.#status = new StatusBranch(statusStore, settings.statusBranch, this.#runtime, this.notifier);
    this.#readerOptions = readerOptionsOf(settings);
    this.#commits = new Commits(fetcher.store, new Reader(this.#readerOptions), settings.folder, services);
    if (!settings.dryRun) {
      const whole = () => (this.#sources?.isCatchingUp && !settings.once ? undefined : this.report());
      this.publisher = new Publisher(this.#runtime, this.#status, () => {
        const report = whole();
        if (report && settings.listen && !settings.once) void services.page.timeline.see(report);
        return report;
      });
      this.#progress = new Progress(this.#runtime, services, whole);
    }
    this.#builds = new WorkQueue(this.#runtime, {
      run: () => this.#build(),
      longestRetryMs: LONGEST_RETRY_MS,
      onFailure: (_key, error, repeated) => this.#failed(error, repeated),
    });
    fetcher.onAttempt = (moved) => {
      if (moved) this.#commits.interrupt();
      if (moved || this.#commits.reconsider()) this.#builds.restart(BUILD);
      this.#sources?.reconsider();
      services.page.wake();
    };
    // A single pass has fetched for itself, since it fails where that does.
    this.#fetched = settings.once ? fetcher.tried : fetcher.refresh();
    this.#builds.add(BUILD);
  }

  /** Why the last start, build or pass failed. */
  get error(): unknown {
    return this.#builds.errors.get(BUILD) ?? this.#session?.reconciler.error;
  }

  /** Resolves when no queue has work left, and rejects when a start, a build or a pass fails. */
  finished(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#onFailure = reject;
      void this.#runtime.activity.idle().then(resolve);
    });
  }

  /** Whether there is anything to report: a commit has been through a pass, or the only one has been refused. */
  get ready(): boolean {
    const { inForce, refused } = this.#commits;
    return this.#session?.reconciler.last !== undefined || (refused !== undefined && !inForce);
  }

  report(): Report | undefined {
    if (!this.#session || !this.ready) return undefined;
    return reportOf(this.services, this.#session, this.#commits, this.#builds.errors.get(BUILD));
  }

  /** The settings of the root's commit in force. */
  get config(): Config | undefined {
    return this.#commits.inForce?.repository.config;
  }

  /** Has these sources' repositories fetched now. */
  fetchSources(names: readonly string[]): void {
    for (const { source, fetcher } of this.#sources?.followers ?? []) if (names.includes(source.name)) fetcher?.wake();
  }

  resync(): void {
    this.#session?.reconciler.resync();
    for (const { fetcher } of this.#sources?.followers ?? []) fetcher?.wake();
    this.#status.expire();
    this.publisher?.resync();
  }

  /** Writes stop at once. The promise is for the work that was under way. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.services.fetcher.onAttempt = () => {};
    this.#commits.interrupt();
    this.#rebalances.set(undefined);
    await Promise.all(
      [this.#builds, this.#sources, this.#session?.reconciler, this.publisher, this.#progress, this.notifier].map(
        (part) => part?.stop(),
      ),
    );
  }

  async #build(): Promise<void> {
    this.#session ??= await this.#start();
    const { services } = this;
    const host = {
      services,
      runtime: this.#runtime,
      readerOptions: this.#readerOptions,
      onChange: () => this.#follow(),
    };
    this.#sources ??= new Sources(this.#commits, this.#session, host);
    // What was fetched before this replica led may be older than the commit that the last leader left in force.
    const { head, isFresh } = services.fetcher;
    await this.#commits.advance(isFresh || !this.#commits.revision ? head?.revision : undefined, this.#sources);
    await this.#takeCommit(this.#sources);
    await this.#commits.followFleet();
    await this.#takeCommit(this.#sources);
  }

  async #takeCommit(sources: Sources): Promise<void> {
    if (!this.#stopped) await sources.follow();
    this.#follow();
  }

  #follow(): void {
    const { reconciler } = this.#session as Session;
    const commit = this.#sources?.inForce;
    if (commit && !this.#stopped) {
      const { rebalancer } = reconciler;
      if (this.#rebalances.set(commit.repository.config.rebalance, () => rebalancer.start())) rebalancer.cancel();
      reconciler.follow(commit);
    }
    this.#runtime.refreshReport();
  }

  async #start(): Promise<Session> {
    const { settings, fetcher, clock, redactor } = this.services;
    const opened = await openDelivery(settings.delivery, this.#status, this.#runtime);
    const { store, delivery } = opened;
    try {
      store.clusters.watch((cluster) => cluster && redactor.learnFrom(cluster));
      const read = settings.delivery.mode === 'git' ? Promise.resolve(opened.published) : this.#status.read();
      const reading = read.then((published) => ({ published })).catch(() => undefined);
      const [stored, early] = await Promise.all([
        store.read(),
        within(clock, FIRST_FETCH_MS, reading),
        within(clock, FIRST_FETCH_MS, this.#fetched),
      ]);
      // A hub that knows nothing may have been lost, and then the branch is worth any wait.
      const branch = early ?? (stored.state.revision ? undefined : await reading);
      const published = branch?.published;
      await refuseUnknownCommit(settings, stored.state, fetcher.store, async () => {
        await this.#fetched;
        if (fetcher.head && fetcher.isFresh) return (await read)?.state;
        throw new Error('Cannot tell whose this hub is until the repository has been fetched.');
      });
      const { installation, state } = establish(settings, stored, published?.state);
      this.#installation = installation.id;
      if (state !== stored.state) await store.saveState(state);
      this.#commits.seeFleet(stored.clusters);
      await this.#commits.resume(state, opened.mayLag, settings.delivery.hub !== undefined);
      if (this.#stopped) throw new Error('Berth is stopping.');
      const reconciler = new Reconciler<BuiltCommit>(this.#runtime, {
        store,
        delivery,
        installation,
        remembered: settings.delivery.mode === 'direct' ? ownBindingsIn(published, installation.id) : undefined,
        plugins: settings.plugins,
        movePendingAfterMs: settings.movePendingAfterMs,
        ask: settings.prometheus && askPrometheus(settings.prometheus, clock),
        onPass: (result) => this.#passed(result),
        onFailure: (error, repeated) => this.#failed(error, repeated),
      });
      return { store, delivery, reconciler, state, blame: new Blame(published) };
    } catch (error) {
      for (const part of delivery.parts) part.stop();
      if (error instanceof ForeignStateError) this.#refuse(error);
      throw error;
    }
  }

  #passed({ desired, decision, recorded, ms }: PassResult<BuiltCommit>): void {
    const clusters = decision.plan.clusters.map(({ cluster }) => cluster);
    if (this.#commits.seeFleet(clusters)) this.#builds.add(BUILD);
    this.#sources?.passed(desired, clusters, recorded);
    this.services.metrics.passSeconds.observe(ms / 1000);
    this.#runtime.refreshReport();
  }

  #failed(error: unknown, repeated: boolean): void {
    this.services.metrics.failedPasses.inc();
    this.services.log[repeated ? 'debug' : 'error']({ error: messageOf(error) }, 'pass failed');
    this.#runtime.refreshReport();
    this.#onFailure?.(error);
  }
}
