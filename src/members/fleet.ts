import { recordedClusters } from '../api/binding.ts';
import { type Cluster, type ClusterSpec, ROUTE_FIELDS } from '../api/cluster.ts';
import { findCondition } from '../api/common.ts';
import { isKind, KINDS } from '../api/kinds.ts';
import { canonicalJson } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { Stored } from '../api/state.ts';
import type { Observed } from '../decide/types.ts';
import type { Desired, ObservedCopy } from '../gates/types.ts';
import { Client } from '../kube/client.ts';
import { within } from '../lib/clock.ts';
import { NONE } from '../lib/collections.ts';
import type { Runtime } from '../lib/runtime.ts';
import { Memo } from '../plan/memo.ts';
import { type CredentialSources, memberCredentials } from './access.ts';
import { Backlog } from './backlog.ts';
import { Dispatcher } from './dispatch.ts';
import { OwnRules } from './health/own-rules.ts';
import { Member } from './member.ts';
import type { Interest } from './nodes/interest.ts';
import { interestOf } from './nodes/interest.ts';
import { unschedulableIn } from './nodes/waiting.ts';
import { NOT_PROBED, Probe, withReading } from './probe.ts';
import { kindsOnMembers, type SurveyedKind } from './strays.ts';

export interface FleetOptions extends CredentialSources {
  readonly readOnly?: boolean;
  readonly isPaused?: (cluster: string) => boolean;
}

interface MemberLink {
  readonly route: string;
  readonly member: Member;
  readonly probe: Probe;
  /** Whether it is in the inventory, as opposed to having left it with copies still there. */
  listed?: boolean;
  /** Whether a pass has waited for its first probe. None waits twice. */
  awaited?: boolean;
  probed?: { stored?: Cluster; reading: unknown; cluster: Cluster };
}

/** How long a first plan waits for a cluster, so that it knows what runs there, and deals work to slow ones too. */
const FIRST_PROBE_MS = 3000;

/** The members that Berth is connected to. */
export class Fleet {
  readonly dispatcher = new Dispatcher((name) => this.get(name));
  onCopy: (key: string) => void = () => {};
  readonly #links = new Map<string, MemberLink>();
  readonly #backlog: Backlog;
  readonly #ownRules = new OwnRules();
  readonly #interest = new Memo<() => Interest>();
  #isStarting = true;
  /** Former and second names, under which a server is only probed. */
  unusedNames: readonly string[] = [];

  constructor(
    private readonly runtime: Runtime,
    private readonly options: FleetOptions,
  ) {
    this.#backlog = new Backlog(runtime.clock);
  }

  get(name: string): Member | undefined {
    return this.#links.get(name)?.member;
  }

  get members(): Member[] {
    return [...this.#links].flatMap(([name, { member }]) => (this.unusedNames.includes(name) ? [] : member));
  }

  get reachable(): Member[] {
    return this.members.filter(({ view }) => this.isReachable(view.name));
  }

  isReachable(name: string): boolean | undefined {
    const reading = this.#links.get(name)?.probe.reading;
    return reading && reading.ready.status === 'True';
  }

  /** A cluster that is in no inventory and does not answer is given up on. */
  isGone(cluster: string, key: string): boolean {
    const link = this.#links.get(cluster);
    return link !== undefined && (link.member.isGone(key) || (!link.listed && this.isReachable(cluster) === false));
  }

  copy(cluster: string, key: string): ObservedCopy | undefined {
    return this.get(cluster)?.copy(key);
  }

  caughtUp(): Promise<void> {
    return this.#backlog.caughtUp();
  }

  /** Connects to the inventory's clusters and to those that still hold copies, and says what it knows of them. */
  async observe(
    repository: Desired['repository'],
    { clusters, bindings }: Stored,
  ): Promise<Pick<Observed, 'probed' | 'copies' | 'clusterIds' | 'unschedulable'>> {
    const { clock } = this.runtime;
    const ownRuleOf = await this.#ownRules.of(repository.config);
    const stored = new Map(clusters.map((cluster) => [cluster.metadata.name, cluster]));
    const specs = new Map(clusters.map(({ metadata, spec }) => [metadata.name, spec]));
    for (const { object } of repository.objects) {
      const { name } = object.metadata;
      if (isKind(object, 'Cluster')) specs.set(name, { ...specs.get(name), ...object.spec });
    }
    const inUse = new Set(bindings.flatMap(recordedClusters));
    for (const name of this.#links.keys()) if (!specs.has(name) && !inUse.has(name)) this.#disconnect(name);
    for (const name of inUse) if (!specs.has(name) && !this.#links.has(name)) this.#link(name, undefined);
    const links = [...specs].map(([name, spec]) => ({ name, link: this.#link(name, spec) }));
    const interest = this.#interestIn(repository);
    for (const [name, link] of this.#links) {
      link.listed = specs.has(name);
      link.member.view.judgeBy(ownRuleOf);
      link.probe.storedApis = stored.get(name)?.status?.apiEnablements;
      link.probe.census.stored = stored.get(name)?.status;
      link.probe.askAbout(interest);
    }

    const fresh = links.filter(({ name, link }) => {
      const isNew =
        !link.awaited && (this.#isStarting || !findCondition(stored.get(name)?.status?.conditions, 'Ready'));
      link.awaited = true;
      return isNew;
    });
    this.#isStarting = false;
    await within(clock, FIRST_PROBE_MS, Promise.all(fresh.map(({ link }) => link.probe.tried)));

    let kinds: SurveyedKind[] | undefined;
    const kindsInUse = () => {
      kinds ??= kindsOnMembers(repository, bindings);
      return kinds;
    };
    const surveys = new Map(this.reachable.map((member) => [member, member.strays.survey(kindsInUse)]));
    await within(clock, FIRST_PROBE_MS, Promise.all(fresh.map(({ link }) => surveys.get(link.member))));
    const uidOf = ([name, { probe }]: [string, MemberLink]) =>
      probe.reading?.uid ? [[name, probe.reading.uid] as const] : [];
    return {
      probed: links.map(({ name, link }) => probedCluster(name, link, stored.get(name), clock.now())),
      clusterIds: new Map([...this.#links].flatMap(uidOf)),
      copies: new Map([...this.#links].map(([name, { member }]) => [name, member.copies()])),
      unschedulable: this.#unschedulable(),
    };
  }

  problems(): Problem[] {
    const ofProbes = [...this.#links].flatMap(([name, { probe }]) => probe.census.problems(name));
    return [...this.members.flatMap((member) => member.problems()), ...ofProbes];
  }

  resync(): void {
    for (const member of this.members) member.resync();
  }

  stop(): void {
    for (const name of this.#links.keys()) this.#disconnect(name);
  }

  /** The same function for as long as the commit is the same. */
  #interestIn(repository: Desired['repository']): () => Interest {
    return this.#interest.for([repository.config, ...repository.objects], () => {
      const known = new Memo<Interest>();
      return () => known.for(NONE, () => interestOf(repository));
    });
  }

  #unschedulable(): Observed['unschedulable'] {
    const ready = [...this.#links].filter(([name]) => this.isReachable(name) && !this.unusedNames.includes(name));
    return unschedulableIn(
      ready.map(([cluster, { probe }]) => ({
        cluster,
        waiting: probe.census.waiting(),
        pods: () => probe.census.pods(),
      })),
    );
  }

  #link(name: string, spec: ClusterSpec | undefined): MemberLink {
    const route = canonicalJson(ROUTE_FIELDS.map((field) => spec?.[field]));
    const existing = this.#links.get(name);
    if (existing?.route === route) return existing;
    this.#disconnect(name);

    const { runtime, options } = this;
    const { readOnly, isPaused } = options;
    const client = new Client(memberCredentials(name, spec, options, runtime.clock), {
      onToken: (token) => runtime.redactor.learn(token),
      beforeWrite: () => {
        runtime.writer.check();
        if (readOnly || isPaused?.(name)) throw new Error('The cluster is paused.');
      },
    });
    const onCopy = (key: string) => {
      this.onCopy(key);
      if (this.dispatcher.isInMotion(key)) runtime.replan();
    };
    const member = new Member(name, client, runtime, { readOnly, onCopy, backlog: this.#backlog });
    let wasReady: boolean | undefined;
    const probe = new Probe(client, runtime, ({ ready }) => {
      const isReady = ready.status === 'True';
      if (isReady && !wasReady) runtime.log.info({ cluster: name }, 'cluster is ready');
      if (!isReady && wasReady !== false)
        runtime.log.warn({ cluster: name, error: ready.message }, 'cluster is not ready');
      wasReady = isReady;
      member.setUnreachable(isReady ? undefined : `The cluster is not ready: ${ready.message}`);
      runtime.replan();
    });
    const link = { route, member, probe };
    this.#links.set(name, link);
    return link;
  }

  #disconnect(name: string): void {
    const link = this.#links.get(name);
    link?.probe.stop();
    link?.member.stop();
    link?.member.view.client.close();
    this.#links.delete(name);
  }
}

/** Equal inputs give the same object, which the planner's caches go by. */
function probedCluster(name: string, link: MemberLink, stored: Cluster | undefined, now: number): Cluster {
  const reading = link.probe.reading ?? NOT_PROBED;
  if (!link.probed || link.probed.stored !== stored || link.probed.reading !== reading) {
    const bare = { apiVersion: KINDS.Cluster.apiVersion, kind: 'Cluster', metadata: { name }, spec: undefined };
    link.probed = { stored, reading, cluster: withReading(stored ?? bare, reading, now) };
  }
  return link.probed.cluster;
}
