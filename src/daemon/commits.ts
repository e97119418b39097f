import { capabilitiesOf } from '../api/capabilities.ts';
import type { Cluster } from '../api/cluster.ts';
import { errorIn, formatProblem, hasErrors, messageOf, type Problem } from '../api/problem.ts';
import { everyForm, type Repository } from '../api/repository.ts';
import type { FleetState } from '../api/state.ts';
import type { Desired } from '../gates/types.ts';
import type { Store } from '../git/store.ts';
import { NONE, sortedSet } from '../lib/collections.ts';
import type { Ambient } from '../lib/runtime.ts';
import type { Directed } from '../reconcile/directives.ts';
import type { Reconciler } from '../reconcile/reconciler.ts';
import type { Reader, ReadOptions } from '../source/reader.ts';
import { Directives } from './directives.ts';

/** The commit that is in force, with the approvals that came with it. */
interface InForce {
  readonly revision: string;
  readonly approvals: readonly string[];
  /** An earlier process has acted on them. */
  readonly spent?: boolean;
}

export interface BuiltCommit extends InForce, Directed {
  readonly repository: Repository;
  readonly previous?: Desired['previous'];
}

const PIN = 'in-force';
const MOST_LOGGED_ERRORS = 20;

const keyOfSets = (ids: readonly string[]) => sortedSet(ids).join('\n');

/** Decides which commit is in force: the newest one that is trusted and has no errors. */
export class Commits {
  inForce?: BuiltCommit;
  refused?: { readonly revision: string; readonly problems: readonly Problem[]; readonly transient?: boolean };
  /** What an earlier process left in force, until it has been read again. */
  #baseline?: InForce;
  /** What the state names as in force, while that rests on the word of whoever can push the status branch. */
  #claimed?: InForce;
  #approvalsUsed = false;
  #readAgain = false;
  /** The baseline could not be read again, for a cause that may pass, such as a key service that is down. */
  #awaitsBaseline = false;
  #fleet = { clusters: NONE as readonly Cluster[], key: '' };
  /** The key of the fleet that the commit in force was read for. */
  #readFor = '';
  #refusalFollowsFleet = false;
  #headRead?: AbortController;
  readonly #directives: Directives;

  constructor(
    private readonly store: Store,
    private readonly reader: Pick<Reader, 'read'>,
    private readonly folder: string,
    private readonly ambient: Ambient,
    /** For a tenant in the main repository, which is given the commits that the root has taken, trailers and all. */
    private readonly followsRoot?: { readonly pin: string },
  ) {
    this.#directives = new Directives(store, ambient.log);
  }

  /** Known even when its files are not. */
  get revision(): string | undefined {
    return (this.inForce ?? this.#baseline ?? this.#claimed)?.revision;
  }

  /** The objects of the last commit that a pass has recorded. A commit that none has has changed nothing that runs. */
  get delivered(): Desired['previous'] {
    return this.#approvalsUsed ? this.inForce?.repository : this.inForce?.previous;
  }

  get #pin(): string {
    return this.followsRoot?.pin ?? PIN;
  }

  /** With `mayLag`, the state folder may know of a newer commit than the store. A hub's word needs no signature. */
  async resume(
    { revision, approvals, spent, since }: Pick<FleetState, 'revision' | 'approvals' | 'spent' | 'since'>,
    mayLag = false,
    isFromHub = false,
  ): Promise<void> {
    if (revision) this.#directives.startAfter({ revision, at: since });
    const recalled = revision ? { revision, approvals, spent } : undefined;
    const pinned = await this.store.pinned(this.#pin);
    const timeOf = async (commit: string) => (await this.store.commitTime(commit)) ?? Infinity;
    const pinIsNewer = pinned && (!recalled || (mayLag && (await timeOf(pinned)) >= (await timeOf(recalled.revision))));
    this.#baseline = pinIsNewer ? { revision: pinned, approvals: [] } : recalled;
    if (this.store.verifies && !isFromHub) [this.#claimed, this.#baseline] = [this.#baseline, undefined];
  }

  /** Believes the state if its commit verifies, or if this daemon took it, as before a key expired. */
  async #checkClaim({ revision, approvals, spent }: InForce): Promise<void> {
    const [reason, pinned] = [await this.#distrustOf(revision), await this.store.pinned(this.#pin)];
    const { log } = this.ambient;
    if (reason && revision !== pinned) {
      log.warn({ revision, reason }, 'the stored commit is not trusted, and is not built');
      this.#baseline = pinned ? { revision: pinned, approvals: [] } : undefined;
    } else {
      if (reason) log.warn({ revision, reason }, 'the commit in force would be refused now');
      const signed = reason || approvals.length === 0 ? undefined : await this.store.approvals(revision);
      this.#baseline = { revision, approvals: approvals.filter((id) => signed?.has(id)), spent };
    }
    this.#claimed = undefined;
  }

  #distrustOf(revision: string): Promise<string | undefined> {
    return this.store.distrustOf(revision).then(
      (distrust) => distrust && `The commit is not trusted (${distrust.cause}): ${distrust.detail}.`,
      (error) => `The commit's signature cannot be verified. ${messageOf(error)}`,
    );
  }

  /** Takes `head` into force unless it has errors, in its files or in its plan. */
  async advance(head: string | undefined, planner: Pick<Reconciler, 'refusalOf'>): Promise<void> {
    const { key } = this.#fleet;
    this.#headRead = new AbortController();
    const { signal } = this.#headRead;
    if (this.#claimed && (await this.store.has(this.#claimed.revision))) await this.#checkClaim(this.#claimed);
    const baseline = this.#baseline;
    if (baseline && !this.inForce && (await this.store.has(baseline.revision))) {
      const repository = await this.#read(baseline.revision, { isInForce: true });
      this.#awaitsBaseline = repository.transient === true;
      if (!hasErrors(repository.problems)) await this.#accept({ ...baseline, repository }, key);
    }
    if (head === this.inForce?.revision) this.refused = undefined;
    if (head && head === this.inForce?.revision) this.#directives.startAfter({ revision: head });
    if (!head || head === this.inForce?.revision || (head === this.refused?.revision && !this.#readAgain)) return;
    this.#readAgain = false;

    const reason = this.followsRoot ? undefined : await this.#distrustOf(head);
    // Transient, since the signers may change, and so may the date.
    if (reason) return this.#refuse(head, { problems: [errorIn(undefined, reason)], transient: true });
    const repository = await this.#read(head, { inForce: this.inForce?.repository, signal });
    if (signal.aborted && repository.transient) return;
    if (hasErrors(repository.problems)) return this.#refuse(head, repository);
    const problems = await planner.refusalOf({ repository }, this.inForce);
    // These depend on the fleet too, which may change.
    if (problems.length > 0)
      return this.#refuse(head, { ...repository, problems: this.ambient.redactor.problems(problems), transient: true });
    const trailers = this.followsRoot ? { approvals: NONE } : await this.#trailersUpTo(head);
    const before = this.delivered ?? this.inForce?.repository;
    const previous = before && { config: before.config, objects: before.objects };
    this.refused = undefined;
    await this.#accept({ revision: head, repository, previous, ...trailers }, key);
  }

  async #trailersUpTo(head: string): Promise<Pick<InForce, 'approvals'> & Directed> {
    const earlier = this.inForce ?? this.#baseline;
    // An approval that no pass has recorded yet, as during a pause, outlives its commit.
    const unused = this.#approvalsUsed || earlier?.spent ? [] : (earlier?.approvals ?? []);
    const found = await this.store.approvals(head, earlier?.revision, (revision, { cause, detail }) =>
      this.ambient.log.warn({ revision, cause, detail }, 'trailers ignored: their commit is not trusted'),
    );
    const approvals = sortedSet([...unused, ...found]);
    return { approvals, ...(await this.#directives.take(head)) };
  }

  /** What a commit is read with has changed, so one that was refused may now pass. */
  readAgain(): void {
    this.#readAgain = true;
  }

  /** Reads the commit in force again, for the same reason. If it no longer passes, none is in force. */
  async reread(): Promise<void> {
    const { inForce } = this;
    if (!inForce) return;
    const { revision, approvals, spent } = inForce;
    const repository = await this.#read(revision, { isInForce: true });
    if (!hasErrors(repository.problems)) {
      return this.#accept({ ...inForce, repository, previous: this.delivered }, this.#fleet.key);
    }
    [this.inForce, this.#baseline, this.#awaitsBaseline] = [
      undefined,
      { revision, approvals, spent },
      repository.transient === true,
    ];
    if (!this.refused) this.#refuse(revision, repository);
  }

  /** Gives up the downloads for a commit that is no longer the newest, so that they delay no other. */
  interrupt(): void {
    this.#headRead?.abort();
  }

  /** Takes note of the clusters that charts are rendered for. True if that calls for a build. */
  seeFleet(clusters: readonly Cluster[]): boolean {
    const key = keyOfSets(clusters.map((cluster) => capabilitiesOf(cluster)?.id ?? ''));
    const mayNowFit = key !== this.#fleet.key && this.refused !== undefined && this.#refusalFollowsFleet;
    this.#fleet = { clusters, key };
    this.#readAgain ||= mayNowFit;
    return mayNowFit || this.#isRenderedForOthers;
  }

  /** Renders the commit in force again if the fleet's versions or APIs have changed. A failure leaves it as it was. */
  async followFleet(): Promise<void> {
    const { inForce } = this;
    if (!inForce || !this.#isRenderedForOthers) return;
    const { key } = this.#fleet;
    const repository = await this.#read(inForce.revision, { inForce: inForce.repository, isInForce: true });
    const error = repository.problems.find(({ severity }) => severity === 'error');
    if (error) throw new Error(`Cannot render the charts for the clusters as they are now: ${formatProblem(error)}`);
    this.inForce = { ...inForce, repository };
    this.#readFor = key;
    this.ambient.log.info({ revision: inForce.revision }, 'charts rendered again');
  }

  get #isRenderedForOthers(): boolean {
    const rendered = this.inForce?.repository.capabilities;
    return rendered !== undefined && ![this.#readFor, keyOfSets(rendered)].includes(this.#fleet.key);
  }

  /** A pass has saved its state for this commit. With `recorded`, it has also stored all that it decided. */
  passed(commit: BuiltCommit, recorded: boolean): void {
    this.#directives.saved(commit.revision);
    if (recorded && commit === this.inForce) this.#approvalsUsed = true;
  }

  /** Whether a refusal may have had a passing cause, such as a tool that ran out of time, and is now due again. */
  reconsider(): boolean {
    this.#readAgain = this.refused !== undefined && (this.#readAgain || this.refused.transient === true);
    return this.#readAgain || (this.#awaitsBaseline && !this.inForce);
  }

  async #read(revision: string, options: ReadOptions): Promise<Repository> {
    const repository = await this.reader.read(this.store.tree(revision), {
      ...options,
      folder: this.folder,
      clusters: this.#fleet.clusters,
    });
    this.ambient.redactor.learnDecrypted(repository.encrypted);
    for (const object of repository.objects.flatMap(everyForm)) this.ambient.redactor.learnFrom(object);
    return repository;
  }

  async #accept(commit: BuiltCommit, readFor: string): Promise<void> {
    this.#readFor = readFor;
    this.inForce = commit;
    this.#claimed = undefined;
    this.#approvalsUsed = false;
    this.ambient.log.info({ revision: commit.revision, objects: commit.repository.objects.length }, 'commit in force');
    await this.store
      .pin(this.#pin, commit.revision)
      .catch((error) =>
        this.ambient.log.warn({ error: messageOf(error) }, 'cannot keep the commit in the state folder'),
      );
  }

  #refuse(
    revision: string,
    { problems, transient, capabilities }: Pick<Repository, 'problems' | 'transient' | 'capabilities'>,
  ): void {
    this.#refusalFollowsFleet = capabilities !== undefined;
    const errors = problems.filter(({ severity }) => severity === 'error');
    if (this.refused?.revision !== revision) {
      const shown = { count: errors.length, errors: errors.slice(0, MOST_LOGGED_ERRORS).map(formatProblem) };
      this.ambient.log.error({ revision, inForce: this.revision, ...shown }, 'commit refused');
    }
    this.refused = { revision, problems: errors, transient };
  }
}
