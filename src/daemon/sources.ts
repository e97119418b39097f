import type { Cluster } from '../api/cluster.ts';
import { canonicalJson } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import type { Source } from '../api/source.ts';
import type { Desired } from '../gates/types.ts';
import { Activity } from '../lib/activity.ts';
import { within } from '../lib/clock.ts';
import { NONE, obtain, sameItems } from '../lib/collections.ts';
import { Memo } from '../plan/memo.ts';
import { asksForOrder } from '../plan/order/order.ts';
import { rolloutPoliciesIn } from '../plan/rollouts/units.ts';
import { refusesSource } from '../report/attribution.ts';
import { compose } from '../source/compose.ts';
import type { RootRepository } from '../source/separate.ts';
import type { BuiltCommit, Commits } from './commits.ts';
import type { Session } from './controller.ts';
import type { FollowerHost } from './source-follower.ts';
import { SourceFollower } from './source-follower.ts';

/** Lets the sources that a commit leaves as they were catch up, so that it mostly arrives in one pass. */
const GATHER_MS = 100;
/** How long a report waits for the sources, so that it mostly tells of the whole commit. */
const REPORT_PATIENCE_MS = 5000;

const identityOf = ({ name, repo, branch }: Source) => canonicalJson([name, repo, branch]);

/** Joins the root's commit in force with that of each separate source. */
export class Sources {
  readonly #followers = new Map<string, SourceFollower>();
  readonly #composed = new Memo<BuiltCommit>();
  /** The root's commit that each joined one was made from. */
  readonly #roots = new WeakMap<BuiltCommit, BuiltCommit>();
  readonly #catchingUp = new Activity();
  readonly #host: FollowerHost;
  #root?: BuiltCommit;
  #clusters: readonly Cluster[];
  #isGathering = false;
  #cancelPatience?: () => void;

  constructor(
    private readonly commits: Commits,
    private readonly session: Pick<Session, 'reconciler' | 'state' | 'store'>,
    host: Omit<FollowerHost, 'refusalOf'>,
  ) {
    this.#clusters = session.store.clusters.values();
    const onChange = () => {
      for (const follower of this.followers) if (!follower.isPending) this.#catchingUp.set(follower, false);
      if (!this.#isGathering) host.onChange();
    };
    this.#host = { ...host, onChange, refusalOf: (name, repository) => this.#refusalOfSource(name, repository) };
  }

  get followers(): SourceFollower[] {
    return [...this.#followers.values()];
  }

  /** Whether a report had better wait for a source that is still being read. */
  get isCatchingUp(): boolean {
    return this.#cancelPatience !== undefined && this.#catchingUp.busy;
  }

  /** The same for as long as nothing in it changes. */
  get inForce(): BuiltCommit | undefined {
    const root = this.#root;
    if (!root) return undefined;
    const pieces = new Map(Array.from(this.#followers, ([name, { piece }]) => [name, piece]));
    const inputs = [...pieces.values()].flatMap(({ standing, repository, faults }) => [
      repository,
      JSON.stringify([standing, faults]),
    ]);
    return this.#composed.for([root, ...inputs], () => {
      const repository = compose(root.repository, ({ source }) => pieces.get(source.name));
      const joined = { ...root, repository, previous: looksBack(repository) ? this.#previous() : undefined };
      this.#roots.set(joined, root);
      return joined;
    });
  }

  /** Takes in the root's commit in force, and starts or stops following its sources. */
  async follow(): Promise<void> {
    const root = this.commits.inForce;
    if (!root || root === this.#root) return;
    const { clock, activity } = this.#host.runtime;
    const wanted = new Map((root.repository as RootRepository).separate?.map((one) => [one.source.name, one]));
    const stored = (this.session.reconciler.state ?? this.session.state).sources;
    this.#root = root;
    for (const [name, follower] of this.#followers) {
      const now = wanted.get(name);
      if (now && identityOf(now.source) === identityOf(follower.source)) continue;
      this.#followers.delete(name);
      this.#catchingUp.set(follower, false);
      activity.during(follower.stop());
    }
    if (wanted.size === 0) return;
    for (const [name, separate] of wanted) {
      // One that is still busy with an earlier commit is not waited for again.
      const isSlow = this.#followers.get(name)?.isPending;
      const follower = obtain(
        this.#followers,
        name,
        () =>
          new SourceFollower(
            separate,
            root.revision,
            stored?.find((one) => one.name === name),
            this.#host,
          ),
      );
      follower.seeFleet(this.#clusters);
      follower.follow(separate, root.revision);
      this.#catchingUp.set(follower, follower.isPending && !isSlow);
    }
    this.#cancelPatience?.();
    this.#cancelPatience = clock.after(REPORT_PATIENCE_MS, () => {
      this.#cancelPatience = undefined;
      this.#host.runtime.refreshReport();
    });
    this.#isGathering = true;
    await within(clock, GATHER_MS, this.#catchingUp.idle());
    this.#isGathering = false;
  }

  /** The errors that planning finds in a commit of the root. What it does to a separate source's objects is that source's affair. */
  async refusalOf({ repository }: Desired): Promise<Problem[]> {
    const next = compose(repository as RootRepository, ({ source }) => this.#followers.get(source.name)?.piece);
    const problems = await this.session.reconciler.refusalOf({ repository: next }, this.inForce);
    return problems.filter(({ source }) => !next.standings?.some(({ name }) => name === source));
  }

  reconsider(): void {
    for (const follower of this.followers) follower.reconsider();
  }

  /** A pass has saved its state for this commit. With `recorded`, it has also stored all that it decided. */
  passed(commit: BuiltCommit, clusters: readonly Cluster[], recorded: boolean): void {
    this.#clusters = clusters;
    this.commits.passed(this.#roots.get(commit) ?? commit, recorded);
    const standings = new Map(commit.repository.standings?.map((standing) => [standing.name, standing]));
    for (const [name, follower] of this.#followers) follower.passed(standings.get(name), clusters, recorded);
  }

  async stop(): Promise<void> {
    this.#cancelPatience?.();
    await Promise.all(this.followers.map((follower) => follower.stop()));
  }

  async #refusalOfSource(name: string, repository: Repository): Promise<Problem[]> {
    const [root, own] = [this.#root as BuiltCommit, this.#followers.get(name)?.inForce];
    if (own && sameItems(own.repository.objects, repository.objects)) return [];
    const next = compose(root.repository, ({ source }) =>
      source.name === name
        ? { standing: { name, state: 'current' }, repository }
        : this.#followers.get(source.name)?.piece,
    );
    const problems = await this.session.reconciler.refusalOf({ repository: next }, this.inForce);
    return problems.filter((problem) => refusesSource(next.config, name, problem));
  }

  /** What ran before the commits that have yet to be recorded. */
  #previous(): Desired['previous'] {
    const root = this.commits.delivered;
    const others = this.followers.flatMap(({ delivered }) => delivered?.objects ?? NONE);
    return root && (others.length > 0 ? { config: root.config, objects: [...root.objects, ...others] } : root);
  }
}

/** Order and rollouts keep some clusters on what the commit before asked for. */
const looksBack = (repository: Repository) =>
  asksForOrder(repository) || rolloutPoliciesIn(repository.objects).length > 0;
