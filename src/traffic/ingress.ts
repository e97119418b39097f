import type { Binding } from '../api/binding.ts';
import { KINDS } from '../api/kinds.ts';
import type { Address } from '../api/networking.ts';
import { keyOf, type TypeMeta } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { ChangeSet } from '../decide/types.ts';
import { idOf } from '../kube/paths.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Dispatcher } from '../members/dispatch.ts';
import type { Placements, PlannedIngress, PlannedService } from '../plan/types.ts';
import type { Hub } from '../state/hub/hub.ts';
import { type Projected, Projection } from '../state/hub/projection.ts';
import type { Collection } from '../state/store.ts';
import { dnsRecords, gatherAddresses } from './addresses.ts';

const DNS_ENDPOINTS = { apiVersion: 'externaldns.k8s.io/v1alpha1', kind: 'DNSEndpoint', plural: 'dnsendpoints' };

const DEBOUNCE_MS = 5;

const hasAddresses = ({ kind }: TypeMeta): boolean => kind === 'Ingress' || kind === 'Service';
const listed = <T>(items: readonly T[]): readonly T[] | undefined => (items.length > 0 ? items : undefined);
const loadBalancer = (addresses: Address[]) => ({ ingress: listed(addresses) });

export function locationStatus({ serviceLocations, trafficBlockClusters }: PlannedIngress): object {
  return { serviceLocations: listed(serviceLocations), trafficBlockClusters: listed(trafficBlockClusters) };
}

/** How the fleet is reached from outside: MultiClusterServices, MultiClusterIngresses and DNS records on the hub. */
export class Ingresses {
  readonly #services: Projection;
  readonly #ingresses: Projection;
  readonly #dns: Projection;
  readonly #publishes: WorkQueue;
  #planned?: Pick<Placements, 'services' | 'ingresses'> & { lingering: Projected[] };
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

  follow({ services, ingresses }: Placements, changes: ChangeSet): void {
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
    this.#planned = { services, ingresses, lingering };
    this.#publish();
  }

  stop(): void {
    void this.#publishes.stop();
  }

  #publish(): void {
    if (!this.#planned) return;
    const { services, ingresses, lingering } = this.#planned;
    this.#warnings = [];
    this.#services.set(services.map((service) => this.#service(service)));
    const published = ingresses.map((ingress) => this.#ingress(ingress));
    this.#ingresses.set([...lingering, ...published.map(({ ingress }) => ingress)]);
    this.#dns.set([...lingering, ...published.flatMap(({ dns }) => dns ?? [])]);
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

  #ingress(planned: PlannedIngress): { ingress: Projected; dns?: Projected } {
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
    const { apiVersion, kind } = DNS_ENDPOINTS;
    // With no address known, the last record is better than none.
    const dns = {
      object: { apiVersion, kind, metadata: { namespace, name }, spec: { endpoints } },
      asStored: !endpoints.length,
    };
    return { ingress, dns };
  }

  #warnAllBlocked(subject: string): void {
    this.#warnings.push(
      `${subject}: every cluster that can serve it is under TrafficControl, so Berth keeps serving from them.`,
    );
  }
}
