import path from 'node:path';
import type { Cluster } from '../api/cluster.ts';
import { digest } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import { errorIn, messageOf } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import type { Source } from '../api/source.ts';
import { DEFAULT_SOURCE_BRANCH } from '../api/source.ts';
import type { StoredSource } from '../api/state.ts';
import type { SourceStanding } from '../api/tenancy.ts';
import type { Desired } from '../gates/types.ts';
import { Store } from '../git/store.ts';
import type { Activity } from '../lib/activity.ts';
import { defined, NONE } from '../lib/collections.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Ambient, Runtime } from '../lib/runtime.ts';
import type { SourcePiece } from '../source/compose.ts';
import type { ReaderOptions } from '../source/options.ts';
import type { ReadOptions } from '../source/reader.ts';
import { Reader } from '../source/reader.ts';
import type { SeparateSource } from '../source/separate.ts';
import type { Tree } from '../source/tree.ts';
import { cannotFetch } from '../source/whole.ts';
import type { BuiltCommit } from './commits.ts';
import { Commits } from './commits.ts';
import type { Services } from './controller.ts';
import { Fetcher } from './fetcher.ts';

/** What a follower needs of the controller. */
export interface FollowerHost {
  readonly services: Services;
  readonly runtime: Runtime;
  readonly readerOptions: ReaderOptions;
  /** The errors that planning finds with `repository` in this source's place. */
  refusalOf(name: string, repository: Repository): Promise<Problem[]>;
  onChange(): void;
}

const BUILD = 'build';
const LONGEST_RETRY_MS = 10_000;

/** Keeps one separate source at its newest good commit. It has its own fetches and builds, and so delays no other. */
export class SourceFollower {
  /** Absent for a tenant in the main repository. */
  fetcher?: Fetcher;
  #commits?: Commits;
  readonly #reader: Reader;
  readonly #builds: WorkQueue;
  readonly #activity?: Activity;
  /** The key of the settings that each commit was read with. */
  readonly #readWith = new WeakMap<Repository, string>();
  /** The head and the settings that the last whole build was for. */
  #builtFor?: string;
  #clusters: readonly Cluster[] = NONE;

  constructor(
    private separate: SeparateSource,
    private rootRevision: string,
    private readonly stored: StoredSource | undefined,
    private readonly host: FollowerHost,
  ) {
    // Only --once waits for every source. Otherwise a slow one would delay the others' statuses.
    this.#activity = host.services.settings.once ? host.runtime.activity : undefined;
    this.#reader = new Reader(host.readerOptions);
    this.#builds = new WorkQueue(
      { clock: host.runtime.clock, activity: this.#activity },
      {
        run: () => this.#build(),
        longestRetryMs: LONGEST_RETRY_MS,
        onFailure: host.onChange,
        onRecovery: host.onChange,
      },
    );
    this.#builds.add(BUILD);
  }

  get source(): Source {
    return this.separate.source;
  }

  get inForce(): BuiltCommit | undefined {
    return this.#commits?.inForce;
  }

  /** Its objects as they were last delivered. */
  get delivered(): Desired['previous'] {
    return this.#commits?.delivered;
  }

  get isPending(): boolean {
    return this.#builtFor !== this.#wanted && this.#failures.length === 0;
  }

  get piece(): SourcePiece {
    const { name, repo } = this.source;
    const { inForce, isPending } = this;
    const refused = this.#commits?.refused;
    const faults = [...(refused?.problems ?? NONE), ...this.#failures];
    const state = !inForce ? 'unread' : isPending || faults.length > 0 ? 'behind' : 'current';
    const revision = this.#commits?.revision ?? this.stored?.revision;
    const { approvals, directives, carried } = (repo !== undefined && inForce) || {};
    const standing = {
      name,
      state,
      revision,
      refused: refused?.revision,
      isPending: isPending || undefined,
      isUnreachable: this.fetcher?.error ? true : undefined,
      approvals,
      directives,
      carried,
    } as const;
    return { standing: defined(standing), repository: inForce?.repository, faults };
  }

  /** Takes in the root's commit in force. */
  follow(separate: SeparateSource, rootRevision: string): void {
    const [wanted, { key }] = [this.#wanted, this.separate];
    [this.separate, this.rootRevision] = [separate, rootRevision];
    if (key !== separate.key) this.#commits?.readAgain();
    if (wanted !== this.#wanted) this.#restart();
  }

  /** Tries again what may have been refused for a passing cause. */
  reconsider(): void {
    if (this.#commits?.reconsider()) this.#builds.restart(BUILD);
  }

  passed(standing: SourceStanding | undefined, clusters: readonly Cluster[], recorded: boolean): void {
    const { inForce } = this;
    this.#clusters = clusters;
    if (this.#commits?.seeFleet(clusters)) this.#builds.add(BUILD);
    if (inForce && standing?.state !== 'unread' && standing?.revision === inForce.revision)
      this.#commits?.passed(inForce, recorded);
  }

  seeFleet(clusters: readonly Cluster[]): void {
    this.#clusters = clusters;
  }

  async stop(): Promise<void> {
    this.#commits?.interrupt();
    await Promise.all([this.#builds.stop(), this.fetcher?.stop()]);
  }

  get #head(): string | undefined {
    return this.source.repo === undefined ? this.rootRevision : this.fetcher?.head?.revision;
  }

  get #wanted(): string {
    return `${this.#head ?? 'unknown'} ${this.separate.key}`;
  }

  get #failures(): Problem[] {
    const [fetching, building] = [this.fetcher?.error, this.#builds.errors.get(BUILD)];
    return [
      ...(fetching ? [cannotFetch(this.source, fetching)] : NONE),
      ...(building ? [errorIn(undefined, `Cannot read the source ${this.source.name}: ${messageOf(building)}`)] : NONE),
    ];
  }

  #restart(): void {
    this.#commits?.interrupt();
    this.#builds.restart(BUILD);
  }

  async #build(): Promise<void> {
    this.#commits ??= await this.#start();
    const [commits, head, wanted, { host }] = [this.#commits, this.#head, this.#wanted, this];
    const refusalOf = ({ repository }: Desired) => host.refusalOf(this.source.name, repository as Repository);
    // What runs is known first, so that a slow new commit leaves it scaled and repaired.
    if (!commits.inForce) await commits.advance(undefined, { refusalOf }).then(host.onChange);
    await commits.advance(head, { refusalOf });
    if (commits.inForce && this.#readWith.get(commits.inForce.repository) !== this.separate.key) await commits.reread();
    if (head) this.#builtFor = wanted;
    host.onChange();
    await commits.followFleet();
    host.onChange();
  }

  async #start(): Promise<Commits> {
    const { services, runtime } = this.host;
    const { name, repo } = this.source;
    const ambient = { ...runtime, log: runtime.log.child({ source: name }) };
    if (repo !== undefined) this.fetcher ??= await this.#fetcherOf(repo, ambient);
    const read = async (tree: Tree, options: ReadOptions = {}) => {
      const { separate } = this;
      const repository = await this.#reader.readSource(tree, separate, options);
      this.#readWith.set(repository, separate.key);
      return repository;
    };
    const followsRoot = repo === undefined ? { pin: `source-${digest(name)}` } : undefined;
    const commits = new Commits((this.fetcher ?? services.fetcher).store, { read }, '.', ambient, followsRoot);
    commits.seeFleet(this.#clusters);
    await commits.resume({ approvals: [], ...this.stored }, false, services.settings.delivery.hub !== undefined);
    return commits;
  }

  async #fetcherOf(repo: string, ambient: Ambient): Promise<Fetcher> {
    const { settings } = this.host.services;
    const { name, branch = DEFAULT_SOURCE_BRANCH } = this.source;
    const remote = settings.sourceRemote(repo);
    const store = await Store.open(
      path.join(settings.stateDir, 'sources', digest(`${name} ${repo} ${branch}`)),
      remote,
    );
    const fetcher = new Fetcher(store, { remote, branch, intervalMs: settings.intervalMs }, ambient);
    fetcher.onAttempt = (moved) => {
      if (moved) this.#restart();
      else this.reconsider();
      // The fetcher notes a failure, or its end, only after this.
      ambient.clock.after(0, this.host.onChange);
    };
    this.#activity?.during(fetcher.tried);
    if (this.#builds.stopped) await fetcher.stop();
    return fetcher;
  }
}
