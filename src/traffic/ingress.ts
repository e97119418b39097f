import type { Binding } from '../api/binding.ts';
import { KINDS } from '../api/kinds.ts';
import type { Address } from '../api/networking.ts';
import { keyOf, type TypeMeta } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import { withValue } from '../api/values.ts';
import type { ChangeSet } from '../decide/types.ts';
import { idOf } from '../kube/paths.ts';
import { groupBy } from '../lib/collections.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Dispatcher } from '../members/dispatch.ts';
import type { Placements, PlannedIngress, PlannedService } from '../plan/types.ts';
import type { Hub } from '../state/hub/hub.ts';
import { type Projected, Projection } from '../state/hub/projection.ts';
import type { Collection } from '../state/store.ts';
import { gatherAddresses } from './addresses.ts';
import { DNS_ENDPOINTS, DnsEndpoints } from './dns.ts';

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
    const dns = new DnsEndpoints(Array.from(published, ([planned, { addresses }]) => ({ ...planned, addresses })));
    this.#dns.set([...lingering.map(({ object }) => dns.kept(object.metadata)), ...dns.wanted()], unknown);
    if (this.#dns.served) this.#warnings.push(...dns.warnings);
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

  #ingress(planned: PlannedIngress): { ingress: Projected; addresses: Address[] } {
    const { namespace, name, object, serviceLocations, trafficBlockClusters: blocked } = planned;
    const subject = `MultiClusterIngress ${idOf(planned)}`;
    const binding = this.#bindingOf(keyOf({ apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', namespace, name }));
    const locations = serviceLocations.flatMap(({ clusters }) => clusters);
    const { addresses, regardless } = gatherAddresses(binding, locations, blocked);
    if (regardless || (blocked.length > 0 && locations.every((cluster) => blocked.includes(cluster)))) {
      this.#warnAllBlocked(subject);
    }
    const ingress = { object, status: { ...locationStatus(planned), loadBalancer: loadBalancer(addresses) } };
    return { ingress, addresses };
  }

  #warnAllBlocked(subject: string): void {
    this.#warnings.push(
      `${subject}: every cluster that can serve it is under TrafficControl, so Berth keeps serving from them.`,
    );
  }
}
