import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster, ClusterSpec } from '../api/cluster.ts';
import { findCondition } from '../api/common.ts';
import { KINDS } from '../api/kinds.ts';
import { canonicalJson } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { Copy } from '../changes/types.ts';
import type { Context } from '../deliver/types.ts';
import { Client } from '../kube/client.ts';
import { type CredentialSources, memberCredentials } from './access.ts';
import { Member } from './member.ts';
import { NOT_PROBED, Probe, withReading } from './probe.ts';

export interface FleetOptions extends CredentialSources {
  readonly readOnly?: boolean;
  readonly isPaused?: (cluster: string) => boolean;
  readonly onCopy: (key: string) => void;
}

interface Link {
  readonly route: string;
  readonly member: Member;
  readonly probe: Probe;
  /** Whether a pass has waited for its first probe. None waits twice. */
  awaited?: boolean;
  view?: { stored?: Cluster; reading: unknown; cluster: Cluster };
}

/** How long a first plan waits for a new cluster, so that work is not dealt to only those that answered first. */
const FIRST_PROBE_MS = 3000;

/** The members that Berth is connected to. */
export class Fleet {
  readonly #links = new Map<string, Link>();

  constructor(
    private readonly context: Context,
    private readonly options: FleetOptions,
  ) {}

  get(name: string): Member | undefined {
    return this.#links.get(name)?.member;
  }

  get members(): Member[] {
    return Array.from(this.#links.values(), ({ member }) => member);
  }

  get busy(): boolean {
    return [...this.#links.values()].some(({ member, probe }) => member.busy || !probe.reading);
  }

  isReachable(name: string): boolean | undefined {
    const reading = this.#links.get(name)?.probe.reading;
    return reading && reading.ready.status === 'True';
  }

  /**
   * Connects to the inventory's clusters, and gives each with what its probe found. `former` are those that have
   * left the inventory but still hold copies.
   */
  async connect(
    stored: readonly Cluster[],
    declared: readonly Cluster[],
    former: ReadonlySet<string>,
    now: number,
  ): Promise<Cluster[]> {
    const known = new Map(stored.map((cluster) => [cluster.metadata.name, cluster]));
    const specs = new Map(stored.map(({ metadata, spec }) => [metadata.name, spec]));
    for (const { metadata, spec } of declared) specs.set(metadata.name, { ...specs.get(metadata.name), ...spec });
    for (const name of this.#links.keys()) if (!specs.has(name) && !former.has(name)) this.#disconnect(name);
    for (const name of former) if (!specs.has(name) && !this.#links.has(name)) this.#link(name, undefined);
    const links = [...specs].map(([name, spec]) => ({ name, link: this.#link(name, spec) }));

    const fresh = links.filter(({ name, link }) => {
      const isNew = !link.awaited && !findCondition(known.get(name)?.status?.conditions, 'Ready');
      link.awaited = true;
      return isNew;
    });
    if (fresh.length > 0) {
      const answers = Promise.all(fresh.map(({ link }) => link.probe.tried));
      await Promise.race([answers, sleep(FIRST_PROBE_MS, undefined, { ref: false })]);
    }
    return links.map(({ name, link }) => viewOf(name, link, known.get(name), now));
  }

  /** A copy's state, for deciding whether a move may go on. */
  observe(cluster: string, key: string): Copy | undefined {
    const member = this.get(cluster);
    const [copy, resource] = [member?.copy(key), member?.resourceOf(key)];
    if (copy?.health !== 'Healthy' || !resource || member?.view.seen(resource)?.judged !== false) return copy;
    // Where another copy has a status to judge by, this one's controller has yet to write its own.
    const judgedElsewhere = this.members.some(({ view }) => view.seen(resource)?.judged);
    return judgedElsewhere && resource.kind !== 'Service' ? { ...copy, health: 'Unknown' } : copy;
  }

  problems(): Problem[] {
    return this.members.flatMap((member) => member.problems());
  }

  resync(): void {
    for (const member of this.members) member.resync();
  }

  stop(): void {
    for (const name of this.#links.keys()) this.#disconnect(name);
  }

  #link(name: string, spec: ClusterSpec | undefined): Link {
    const route = canonicalJson([
      spec?.apiEndpoint,
      spec?.secretRef,
      spec?.proxyURL,
      spec?.insecureSkipTLSVerification,
    ]);
    const existing = this.#links.get(name);
    if (existing?.route === route) return existing;
    this.#disconnect(name);

    const { context, options } = this;
    const client = new Client(memberCredentials(name, spec, options), {
      onToken: (token) => context.redactor.learn(token),
      beforeWrite: () => {
        context.beforeWrite();
        if (options.readOnly || options.isPaused?.(name)) throw new Error('The cluster is paused.');
      },
    });
    const member = new Member(name, client, context, options.onCopy, { readOnly: options.readOnly });
    let wasReady: boolean | undefined;
    const probe = new Probe(client, context, ({ ready }) => {
      const isReady = ready.status === 'True';
      if (isReady && !wasReady) context.log.info({ cluster: name }, 'cluster is ready');
      if (!isReady && wasReady !== false)
        context.log.warn({ cluster: name, error: ready.message }, 'cluster is not ready');
      wasReady = isReady;
      member.setUnreachable(isReady ? undefined : `The cluster is not ready: ${ready.message}`);
      context.replan();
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
function viewOf(name: string, link: Link, stored: Cluster | undefined, now: number): Cluster {
  const reading = link.probe.reading ?? NOT_PROBED;
  if (!link.view || link.view.stored !== stored || link.view.reading !== reading) {
    const bare = { apiVersion: KINDS.Cluster.apiVersion, kind: 'Cluster', metadata: { name }, spec: undefined };
    link.view = { stored, reading, cluster: withReading(stored ?? bare, reading, now) };
  }
  return link.view.cluster;
}
