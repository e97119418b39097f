import { keyOf } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import { isSuspended } from '../decide/types.ts';
import { hasStatus } from '../kube/errors.ts';
import { Informer } from '../kube/informer.ts';
import { ENDPOINT_SLICES, idOf } from '../kube/paths.ts';
import { groupBy, obtain } from '../lib/collections.ts';
import type { Runtime } from '../lib/runtime.ts';
import type { ClusterView } from '../members/cluster-view.ts';
import type { Fleet } from '../members/fleet.ts';
import type { PlannedService } from '../plan/types.ts';
import { Consumer, type Imports, serviceIdOf } from './consumer.ts';
import { COPIERS, copyOf, hasReadyEndpoint, MANAGER_LABEL, SERVICE_LABEL, type Slice, sourceLabel } from './slices.ts';

/** Carries each MultiClusterService's endpoints from its providers to its consumers, with no pass in between. */
export class Endpoints {
  readonly #consumers = new Map<string, Consumer>();
  /** By cluster and namespace. */
  readonly #sources = new Map<string, { view: ClusterView; informer: Informer<Slice> }>();
  /** By namespace and name, of which each source may have one. */
  #services = new Map<string, PlannedService[]>();

  constructor(
    private readonly fleet: Fleet,
    private readonly runtime: Runtime,
    private readonly isPaused: (cluster: string) => boolean,
  ) {}

  follow(services: readonly PlannedService[]): void {
    const shared = services.filter(({ object }) => object.spec.types.includes('CrossCluster'));
    this.#services = groupBy(shared, idOf);
    this.#connect();

    const sharedNames = new Map<PlannedService, Set<string>>();
    for (const [name, consumer] of this.#consumers) {
      consumer.queue.setOpen(this.fleet.isReachable(name) !== false && !this.isPaused(name));
      const inputs = [...this.#services.keys(), ...consumer.services()].map((id) => {
        const service = this.#consumedOn(id, name);
        const { providers, blocked } = service ?? {};
        const reach = [name, ...(providers ?? [])].map((cluster) => this.fleet.isReachable(cluster));
        const hostnames = service && [...obtain(sharedNames, service, () => this.#sharedHostnames(service))];
        return [id, [providers, blocked, reach, this.#isFrozen(id, name), hostnames]] as const;
      });
      consumer.follow(new Map(inputs));
    }
  }

  problems(): Problem[] {
    const warnings = [
      ...[...this.#services.values()]
        .flat()
        .filter((service) => this.#servesRegardless(service))
        .map(
          (service) =>
            `MultiClusterService ${idOf(service)}: every cluster with endpoints is under TrafficControl, so Berth keeps serving from ${service.blocked.join(', ')}.`,
        ),
      ...[...this.#sources]
        .filter(([, { informer }]) => hasStatus(informer.error, 403))
        .map(([id]) => `Berth may not watch the EndpointSlices of ${id}, so other clusters do not get them.`),
    ];
    return [
      ...warnings.map((message): Problem => ({ severity: 'warning', message })),
      ...[...this.#consumers.values()].flatMap((consumer) => consumer.queue.problems()),
    ];
  }

  /** With their inputs forgotten, all Services count as changed. */
  resync(): void {
    for (const consumer of this.#consumers.values()) consumer.follow(new Map());
  }

  stop(): void {
    for (const consumer of this.#consumers.values()) consumer.stop();
    for (const { informer } of this.#sources.values()) informer.stop();
  }

  #connect(): void {
    const views = new Set(this.fleet.members.map(({ view }) => view));
    for (const [name, consumer] of this.#consumers) {
      if (views.has(consumer.view)) continue;
      consumer.stop();
      this.#consumers.delete(name);
    }
    for (const view of views) {
      if (this.#consumers.has(view.name) || !this.fleet.isReachable(view.name)) continue;
      this.#consumers.set(view.name, new Consumer(view, (id) => this.#importsOf(id, view.name)));
    }

    const needed = new Map<string, { view: ClusterView; namespace: string }>();
    for (const { namespace, providers } of [...this.#services.values()].flat()) {
      for (const name of providers) {
        const view = this.fleet.get(name)?.view;
        if (view) needed.set(`${namespace} on ${name}`, { view, namespace });
      }
    }
    for (const [id, { view, informer }] of this.#sources) {
      if (needed.get(id)?.view === view) continue;
      informer.stop();
      this.#sources.delete(id);
    }
    for (const [id, { view, namespace }] of needed) {
      const { informer } = this.#sources.get(id) ?? {};
      if (!informer) this.#sources.set(id, { view, informer: this.#watchSource(view, namespace) });
      else if (this.fleet.isReachable(view.name) && !hasStatus(informer.error, 403)) informer.hurry();
    }
  }

  #watchSource(view: ClusterView, namespace: string): Informer<Slice> {
    const informer = new Informer<Slice>(view.client, ENDPOINT_SLICES, this.runtime, {
      namespace,
      labelSelector: `${SERVICE_LABEL},${MANAGER_LABEL} notin (${COPIERS.join(',')})`,
      keep: (slice) => ({ ...(slice as Slice), metadata: { ...slice.metadata, managedFields: undefined } }),
      onChange: (now, before) => {
        for (const slice of [now, before])
          for (const service of (slice && this.#services.get(serviceIdOf(slice))) ?? []) this.#wake(service);
      },
      onState: () => {
        for (const service of [...this.#services.values()].flat())
          if (service.namespace === namespace) this.#wake(service);
      },
    });
    this.runtime.activity.during(informer.tried);
    return informer;
  }

  #consumedOn(id: string, cluster: string): PlannedService | undefined {
    return this.#services.get(id)?.find(({ consumers }) => consumers.includes(cluster));
  }

  #wake(service: PlannedService): void {
    for (const name of service.consumers) this.#consumers.get(name)?.queue.add(idOf(service));
    if (service.blocked.length > 0) this.runtime.refreshReport();
  }

  /** Undefined until a provider has been listed. After that its last known slices stand, through any outage. */
  #slicesOf(service: PlannedService, provider: string): Slice[] | undefined {
    const informer = this.#sources.get(`${service.namespace} on ${provider}`)?.informer;
    return informer?.filled ? informer.values().filter((slice) => serviceIdOf(slice) === idOf(service)) : undefined;
  }

  /**
   * The hostnames that pods have on more than one cluster. A StatefulSet counts wherever it is placed, so that another
   * cluster's pod does not answer to the name while the local one restarts.
   */
  #sharedHostnames(service: PlannedService): Set<string> {
    const holders = new Map<string, Set<string>>();
    const placesOf = (hostname: string) => {
      const name = hostname.replace(/-\d+$/, '');
      const key = keyOf({ apiVersion: 'apps/v1', kind: 'StatefulSet', namespace: service.namespace, name });
      const clusters = this.fleet.dispatcher.get(key)?.works.map(({ cluster }) => cluster) ?? [];
      return new Set(clusters.filter((one) => service.providers.includes(one) || service.consumers.includes(one)));
    };
    for (const provider of service.providers) {
      for (const { hostname } of this.#slicesOf(service, provider)?.flatMap(({ endpoints }) => endpoints ?? []) ?? [])
        if (hostname) obtain(holders, hostname, () => placesOf(hostname)).add(provider);
    }
    return new Set([...holders].flatMap(([hostname, clusters]) => (clusters.size > 1 ? hostname : [])));
  }

  #servesRegardless(service: PlannedService): boolean {
    const serves = (provider: string) => this.#slicesOf(service, provider)?.some(hasReadyEndpoint) ?? true;
    const { providers, blocked } = service;
    return blocked.some(serves) && !providers.some((provider) => !blocked.includes(provider) && serves(provider));
  }

  /** A Service that is suspended, or stays only because its removal waits, keeps the endpoints that it has. */
  #isFrozen(id: string, cluster: string): boolean {
    const [namespace, name = ''] = id.split('/');
    const change = this.fleet.dispatcher.get(keyOf({ apiVersion: 'v1', kind: 'Service', namespace, name }));
    const work = change?.works.find((candidate) => candidate.cluster === cluster);
    return work?.verb === 'keep' && (isSuspended(work) || !this.#consumedOn(id, cluster));
  }

  #importsOf(id: string, cluster: string): Imports | undefined {
    if (this.#isFrozen(id, cluster)) return undefined;
    const service = this.#consumedOn(id, cluster);
    const imports = { slices: [] as Slice[], unknown: new Set<string>() };
    if (!service) return imports;
    const blocked = this.#servesRegardless(service) ? [] : service.blocked;
    const shared = this.#sharedHostnames(service);
    for (const provider of service.providers) {
      if (provider === cluster || blocked.includes(provider)) continue;
      const slices = this.#slicesOf(service, provider);
      if (slices)
        imports.slices.push(
          ...slices.map((slice) => copyOf(slice, service.name, provider, (hostname) => shared.has(hostname))),
        );
      else imports.unknown.add(sourceLabel(provider));
    }
    return imports;
  }
}
