import type { Binding } from '../api/binding.ts';
import { KINDS } from '../api/kinds.ts';
import type { Address } from '../api/networking.ts';
import { keyOf, type TypeMeta } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import { withValue } from '../api/values.ts';
import type { ChangeSet } from '../decide/types.ts';
import { idOf } from '../kube/paths.ts';
import { groupBy, sortedSet } from '../lib/collections.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Dispatcher } from '../members/dispatch.ts';
import type { Placements, PlannedIngress, PlannedService } from '../plan/types.ts';
import type { Hub } from '../state/hub/hub.ts';
import { type Projected, Projection } from '../state/hub/projection.ts';
import type { Collection } from '../state/store.ts';
import { type DnsRecord, dnsRecords, gatherAddresses } from './addresses.ts';

const DNS_ENDPOINTS = { apiVersion: 'externaldns.k8s.io/v1alpha1', kind: 'DNSEndpoint', plural: 'dnsendpoints' };

const DEBOUNCE_MS = 5;

const hasAddresses = ({ kind }: TypeMeta): boolean => kind === 'Ingress' || kind === 'Service';
const listed = <T>(items: readonly T[]): readonly T[] | undefined => (items.length > 0 ? items : undefined);
const loadBalancer = (addresses: Address[]) => ({ ingress: listed(addresses) });

export function locationStatus({ serviceLocations, trafficBlockClusters }: PlannedIngress): object {
  return { serviceLocations: listed(serviceLocations), trafficBlockClusters: listed(trafficBlockClusters) };
}

/** The hub has one object for a name, so where several sources have one, each is named after its source too. */
function namedApart<T extends PlannedService | PlannedIngress>(
  all: readonly T[],
  project: (one: T) => Projected,
): Projected[] {
  return [...groupBy(all, idOf).values()].flatMap((group) =>
    group.map((one) => {
      const projected = project(one);
      if (group.length === 1 || !one.sourceName) return projected;
      return withValue(projected, ['object', 'metadata', 'name'], `${one.name}.${one.sourceName}`);
    }),
  );
}

/** One for all the sources that have an ingress of this name, so that no record moves when they change. */
function dnsEndpoint({ namespace, name }: PlannedIngress, lists: readonly DnsRecord[][]): Projected | undefined {
  if (lists.length === 0) return undefined;
  const alike = groupBy(lists.flat(), ({ dnsName, recordType }) => `${dnsName} ${recordType}`);
  const endpoints = Array.from(alike.values(), ([first, ...others]) =>
    others.length === 0 || first.recordType === 'CNAME'
      ? first
      : { ...first, targets: sortedSet([first, ...others].flatMap(({ targets }) => targets)) },
  );
  const { apiVersion, kind } = DNS_ENDPOINTS;
  // With no address known, the last record is better than none.
  return {
    object: { apiVersion, kind, metadata: { namespace, name }, spec: { endpoints } },
    asStored: !endpoints.length,
  };
}

/** How the fleet is reached from outside: MultiClusterServices, MultiClusterIngresses and DNS records on the hub. */
export class Ingresses {
  readonly #services: Projection;
  readonly #ingresses: Projection;
  readonly #dns: Projection;
  readonly #publishes: WorkQueue;
  #planned?: Pick<Placements, 'services' | 'ingresses'> & { lingering: Projected[]; unknown?: readonly string[] };
  #warnings: string[] = [];

  constructor(
    hub: Hub,
    private readonly bindings: Collection<Binding>,
    private readonly dispatcher: Pick<Dispatcher, 'get'>,
  ) {
    const options = { adopts: true };
    this.#services = new Projection(hub, { ...KINDS.MultiClusterService, kind: 'MultiClusterService' }, options);
    this.#ingresses = new Projection(hub, { ...KINDS.MultiClusterIngress, kind: 'MultiClusterIngress' }, options);
    this.#dns = new Projection(hub, DNS_ENDPOINTS, { optional: true });
    this.#publishes = new WorkQueue(hub.runtime, { run: async () => this.#publish() });
    // Addresses come from bindings' statuses, and change with no pass.
    bindings.watch((now, before) => {
      if (hasAddresses(((now ?? before) as Binding).spec.resource)) this.#publishes.add('all', DEBOUNCE_MS);
    });
  }

  get projections(): Projection[] {
    return [this.#services, this.#ingresses, this.#dns];
  }

  follow({ services, ingresses }: Placements, changes: ChangeSet, unknown?: readonly string[]): void {
    // An Ingress that has left the plan serves on while its removal waits, and so does its DNS record.
    const lingering = changes.bindings
      .filter(
        ({ resource, planned, works }) =>
          !planned && resource.kind === 'Ingress' && works.some(({ verb }) => verb === 'keep'),
      )
      .map(({ resource: { namespace, name } }) => ({
        object: { apiVersion: '', kind: '', metadata: { namespace, name } },
        asStored: true,
      }));
    this.#planned = { services, ingresses, lingering, unknown };
    this.#publish();
  }

  stop(): void {
    void this.#publishes.stop();
  }

  #publish(): void {
    if (!this.#planned) return;
    const { services, ingresses, lingering, unknown } = this.#planned;
    this.#warnings = [];
    this.#services.set(
      namedApart(services, (service) => this.#service(service)),
      unknown,
    );
    const published = new Map(ingresses.map((ingress) => [ingress, this.#ingress(ingress)]));
    this.#ingresses.set(
      [...lingering, ...namedApart(ingresses, (ingress) => published.get(ingress)?.ingress as Projected)],
      unknown,
    );
    const names = [...groupBy(ingresses, idOf).values()];
    const records = names.flatMap(
      (group) =>
        dnsEndpoint(
          group[0],
          group.flatMap((one) => published.get(one)?.records ?? []),
        ) ?? [],
    );
    this.#dns.set([...lingering, ...records], unknown);
  }

  problems(): Problem[] {
    return this.#warnings.map((message) => ({ severity: 'warning', message }));
  }

  #bindingOf(key: string): Binding | undefined {
    const { record, earlier } = this.dispatcher.get(key) ?? {};
    const named = (record ?? earlier)?.metadata;
    return named && this.bindings.get(named);
  }

  #service({ namespace, name, object, providers, blocked }: PlannedService): Projected {
    if (!object.spec.types.includes('LoadBalancer')) return { object, status: { loadBalancer: undefined } };
    const binding = this.#bindingOf(keyOf({ apiVersion: 'v1', kind: 'Service', namespace, name }));
    const { addresses, regardless } = gatherAddresses(binding, providers, blocked);
    if (regardless) this.#warnAllBlocked(`MultiClusterService ${namespace}/${name}`);
    return { object, status: { loadBalancer: loadBalancer(addresses) } };
  }

  #ingress(planned: PlannedIngress): { ingress: Projected; records?: DnsRecord[][] } {
    const { namespace, name, object, serviceLocations, trafficBlockClusters: blocked } = planned;
    const subject = `MultiClusterIngress ${idOf(planned)}`;
    const binding = this.#bindingOf(keyOf({ apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', namespace, name }));
    const locations = serviceLocations.flatMap(({ clusters }) => clusters);
    const { addresses, regardless } = gatherAddresses(binding, locations, blocked);
    if (regardless || (blocked.length > 0 && locations.every((cluster) => blocked.includes(cluster)))) {
      this.#warnAllBlocked(subject);
    }
    const ingress = { object, status: { ...locationStatus(planned), loadBalancer: loadBalancer(addresses) } };
    if (!object.spec.rules?.some(({ host }) => host)) return { ingress };

    const endpoints = dnsRecords(object, addresses);
    const used = new Set(endpoints.flatMap(({ targets }) => targets));
    const unused = addresses.flatMap(({ hostname }) => (hostname && !used.has(hostname) ? hostname : []));
    if (unused.length > 0 && this.#dns.served) {
      this.#warnings.push(
        `${subject}: DNS cannot list a host name beside other targets, so it leaves out ${unused.join(', ')}.`,
      );
    }
    return { ingress, records: [endpoints] };
  }

  #warnAllBlocked(subject: string): void {
    this.#warnings.push(
      `${subject}: every cluster that can serve it is under TrafficControl, so Berth keeps serving from them.`,
    );
  }
}
