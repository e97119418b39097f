import { isRecord, valueAt } from '../api/object.ts';
import { parseQuantity } from '../api/quantity.ts';

type Amounts = Map<string, number>;

/** What one replica takes of each resource, in the units of `toUnits`. */
export type Demand = readonly (readonly [resource: string, units: number])[];

/** CPU is counted in thousandths and the rest in whole units, rounded up as Kubernetes does, so sums are exact. */
export function toUnits(resource: string, quantity: unknown): number {
  const value = parseQuantity(quantity);
  return resource === 'cpu' ? Math.ceil(Math.round(value * 1e9) / 1e6) : Math.ceil(value);
}

export function unitsOf(quantities: unknown): Amounts {
  const entries = isRecord(quantities) ? Object.entries(quantities) : [];
  const stated = entries.filter(([, quantity]) => quantity !== null);
  return new Map(stated.map(([resource, quantity]) => [resource, toUnits(resource, quantity)]));
}

export function listAt(root: unknown, ...path: string[]): unknown[] {
  const value = valueAt(root, path);
  return Array.isArray(value) ? value : [];
}

/** What a pod asks of each resource, in base units such as cores and bytes. Throws on a bad quantity. */
export function podRequests(podSpec: unknown): Record<string, number> {
  return Object.fromEntries(
    [...podUnits(podSpec, 'requests')].map(([resource, units]) => [
      resource,
      resource === 'cpu' ? units / 1000 : units,
    ]),
  );
}

/** A pod's requests or limits as Kubernetes sums them, in the units of `toUnits`. Throws on a bad quantity. */
export function podUnits(podSpec: unknown, field: 'requests' | 'limits'): Amounts {
  const stated = (owner: unknown, which: string) => unitsOf(valueAt(owner, ['resources', which]));
  // A request that is left out is the limit.
  const amountsOf = (container: unknown) => new Map([...stated(container, 'limits'), ...stated(container, field)]);
  const running: Amounts = new Map();
  const peak: Amounts = new Map();
  for (const container of listAt(podSpec, 'initContainers')) {
    const sidecar = valueAt(container, ['restartPolicy']) === 'Always';
    // An init container runs beside the sidecars that started before it.
    const together = add(sidecar ? running : new Map(running), amountsOf(container));
    raise(peak, together);
  }
  for (const container of listAt(podSpec, 'containers')) add(running, amountsOf(container));
  raise(peak, running);
  const total = new Map([...stated(podSpec, 'limits'), ...peak, ...stated(podSpec, field)]);
  const overhead = [...unitsOf(valueAt(podSpec, ['overhead']))];
  // Overhead sets no limit where there is none.
  return add(total, new Map(overhead.filter(([resource]) => field === 'requests' || total.get(resource))));
}

export function add(total: Amounts, more: Amounts): Amounts {
  for (const [resource, units] of more) total.set(resource, (total.get(resource) ?? 0) + units);
  return total;
}

function raise(peak: Amounts, amounts: Amounts): void {
  for (const [resource, units] of amounts) peak.set(resource, Math.max(peak.get(resource) ?? 0, units));
}

/** What a replica requests, as Kubernetes would write it. Undefined when it requests nothing. */
export function requestTexts(demand: Demand): Record<string, string> | undefined {
  const requests = demand.filter(([resource]) => resource !== 'pods');
  if (requests.length === 0) return undefined;
  return Object.fromEntries(requests.map(([resource, units]) => [resource, quantityText(resource, units)]));
}

export function quantityText(resource: string, units: number): string {
  if (resource === 'cpu') return units % 1000 === 0 ? `${units / 1000}` : `${units}m`;
  const suffixes = ['', 'Ki', 'Mi', 'Gi', 'Ti'];
  const power = suffixes.findLastIndex((_, index) => units % 1024 ** index === 0);
  return `${units / 1024 ** power}${suffixes[power]}`;
}
