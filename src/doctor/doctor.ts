import path from 'node:path';
import type { Cluster } from '../api/cluster.ts';
import { isKind } from '../api/kinds.ts';
import { compareText } from '../api/object.ts';
import { distinctProblems } from '../api/problem.ts';
import { everyForm, NO_LIVE_STATE, type Repository } from '../api/repository.ts';
import type { Source } from '../api/source.ts';
import { NO_STATE, type Stored } from '../api/state.ts';
import { establish, refuseUnknownCommit } from '../daemon/installation.ts';
import { readerOptionsOf, type Settings } from '../daemon/settings.ts';
import { admitClusters } from '../decide/clusters.ts';
import { DecisionCache, decide } from '../decide/decide.ts';
import type { Decision } from '../decide/types.ts';
import type { Desired } from '../gates/types.ts';
import { obtain } from '../lib/collections.ts';
import type { Ambient } from '../lib/runtime.ts';
import { withScratch } from '../source/build/tool.ts';
import { type SourceTree, WholeReader } from '../source/whole.ts';
import { noteDecision, noteProblems } from './commit.ts';
import { type Diagnosis, Examination } from './diagnosis.ts';
import { type FetchedCommit, FOREIGN_REMEDY, GitCheck } from './git.ts';
import { examineHost } from './host.ts';
import { HubCheck } from './hub.ts';
import { MemberCheck } from './members.ts';
import { examineForge, examinePrometheus } from './services.ts';

type Surroundings = Omit<Ambient, 'log'>;

/** What a daemon with these settings would run into. All that it fetches goes into a folder that is removed again. */
export function diagnose(settings: Settings, ambient: Surroundings, signal: AbortSignal): Promise<Diagnosis[]> {
  return withScratch(async (scratch) => {
    const doctor = new Doctor(settings, ambient, scratch);
    return doctor.examine(signal).finally(() => doctor.close());
  });
}

class Doctor {
  readonly #git: GitCheck;
  readonly #hub?: HubCheck;
  readonly #commit = new Examination('commit');
  readonly #reader: WholeReader;
  readonly #sourceTrees = new Map<string, Promise<SourceTree | undefined>>();
  #members: MemberCheck[] = [];

  constructor(
    private readonly settings: Settings,
    private readonly ambient: Surroundings,
    scratch: string,
  ) {
    const { hub } = settings.delivery;
    this.#git = new GitCheck(settings, scratch);
    this.#hub = hub && new HubCheck(hub, settings, ambient);
    this.#reader = new WholeReader({ ...readerOptionsOf(settings), chartCache: path.join(scratch, 'charts') });
  }

  async examine(signal: AbortSignal): Promise<Diagnosis[]> {
    const { settings } = this;
    const { clock } = this.ambient;
    const [head, onHub] = await Promise.all([this.#git.head(), this.#hub?.read()]);
    const stored = this.#stored(onHub);
    const installation = await this.#establish(onHub);
    if (!head) this.#commit.skip('With no commit to read, the members and the rights for its objects are not checked.');
    const { repository, decision } = head ? await this.#plan(head, stored, installation) : {};
    const [host, prometheus, forge] = await Promise.all([
      examineHost(settings, repository),
      examinePrometheus(settings, repository, clock, signal),
      examineForge(settings, head?.revision, clock, signal),
      this.#hub?.review(repository, decision),
      ...this.#members.map((member) => decision && member.review(decision, settings.delivery.mode === 'git')),
    ]);
    const members = this.#members.map(({ examination }) => examination);
    const all = [host, this.#git.examination, this.#commit, this.#hub?.examination, ...members, prometheus, forge];
    return all.flatMap((examination) => examination?.diagnoses ?? []);
  }

  async close(): Promise<void> {
    for (const member of this.#members) member.close();
    this.#hub?.client.close();
    await this.#git.close();
  }

  /** What this mode's store would hold. */
  #stored(onHub: Stored | undefined): Stored {
    const { mode, hub } = this.settings.delivery;
    const { live = NO_LIVE_STATE, state = NO_STATE } = (mode === 'git' && this.#git.published) || {};
    const bindings = mode === 'git' ? live.bindings : (onHub?.bindings ?? []);
    return { ...live, pauses: [], state: { ...state, hub: hub !== undefined }, ...onHub, bindings };
  }

  async #establish(onHub: Stored | undefined): Promise<Desired['installation']> {
    const { source, published } = this.#git;
    const { examination } = this.#hub ?? this.#git;
    const stored = this.#stored(onHub);
    const installation = await examination.attempt(FOREIGN_REMEDY, async () => {
      if (source) await refuseUnknownCommit(this.settings, stored.state, source, async () => published?.state);
      return establish(this.settings, stored, published?.state).installation;
    });
    if (installation && source) await this.#git.checkDeployOwner(installation.id);
    return installation;
  }

  async #plan(
    head: FetchedCommit,
    stored: Stored,
    installation: Desired['installation'],
  ): Promise<{ repository?: Repository; decision?: Decision }> {
    const { plugins, delivery } = this.settings;
    const { revision } = head;
    const planned = await this.#commit.attempt('`berth plan` in a clone may say more.', async () => {
      const first = await this.#read(head, stored.clusters);
      const signed = (await this.#git.source?.approvals(revision, stored.state.revision)) ?? [];
      const desired = { repository: first, revision, installation, approvals: [...stored.state.approvals, ...signed] };
      const probed = await this.#probe(desired, stored);
      // Charts are rendered for the versions and APIs that the members turn out to have.
      const repository = first.capabilities && probed ? await this.#read(head, probed) : first;
      // A separate source's errors stop nobody else.
      if (repository.problems.some(({ severity, source }) => severity === 'error' && source === undefined))
        return { repository };
      const observed = {
        stored,
        probed,
        karmada: delivery.mode === 'karmada' ? { schedulerName: delivery.schedulerName } : undefined,
        staysEncrypted: delivery.mode === 'git',
        isBlind: delivery.mode === 'git' && !delivery.members,
      };
      const now = this.ambient.clock.now();
      return {
        repository,
        decision: decide({ ...desired, repository, skipsStages: true }, observed, now, new DecisionCache(plugins)),
      };
    });
    if (!planned) return {};
    const { repository, decision } = planned;
    noteProblems(this.#commit, distinctProblems([...repository.problems, ...(decision?.problems ?? [])]));
    if (decision) noteDecision(this.#commit, repository, decision);
    else this.#commit.skip('The commit would be refused, so the rights for its objects are not checked.');
    return planned;
  }

  async #read({ tree }: SourceTree, clusters: readonly Cluster[]): Promise<Repository> {
    const { redactor } = this.ambient;
    const treeOf = (source: Source) => obtain(this.#sourceTrees, source.name, () => this.#git.treeOf(source));
    const repository = await this.#reader.read(tree, { folder: this.settings.folder, clusters, treeOf });
    redactor.learnDecrypted(repository.encrypted);
    for (const object of repository.objects.flatMap(everyForm)) redactor.learnFrom(object);
    return repository;
  }

  /** Undefined where the daemon reaches no member. */
  async #probe(desired: Desired, stored: Stored): Promise<Cluster[] | undefined> {
    const { mode, members } = this.settings.delivery;
    if (mode === 'karmada' || (mode === 'git' && !members)) return undefined;
    const known = new Map(stored.clusters.map((cluster) => [cluster.metadata.name, cluster]));
    const specs = new Map(stored.clusters.map(({ metadata, spec }) => [metadata.name, spec]));
    // Past the gate, so that no Secret goes to an address that the daemon would wait to have approved.
    for (const { object } of admitClusters(desired, stored).repository.objects) {
      if (isKind(object, 'Cluster'))
        specs.set(object.metadata.name, { ...specs.get(object.metadata.name), ...object.spec });
    }
    const sources = { members, hub: mode === 'direct' ? this.#hub?.client : undefined };
    this.#members = Array.from(specs, ([name, spec]) => new MemberCheck(name, spec, sources, this.ambient));
    this.#members.sort((a, b) => compareText(a.name, b.name));
    const probed = await Promise.all(this.#members.map((member) => member.probe(known.get(member.name))));
    return probed.filter((cluster) => cluster !== undefined);
  }
}
