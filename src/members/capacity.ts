import type { ClusterStatus } from '../api/cluster.ts';
import { type Condition, findCondition } from '../api/common.ts';
import { isRecord, type Typed } from '../api/object.ts';
import type { Client } from '../kube/client.ts';
import { NODES, PODS } from '../kube/paths.ts';
import { add, podRequests, quantityText, toUnits, unitsOf } from '../plan/requests.ts';

type Node = Typed<{ unschedulable?: boolean } | undefined, { allocatable?: object; conditions?: Condition[] }>;
type Pod = Typed<{ nodeName?: string }>;
type Summary = NonNullable<ClusterStatus['resourceSummary']>;
type Totals = Map<string, number>;

export type MeasuredCapacity = Pick<ClusterStatus, 'nodeSummary' | 'resourceSummary'>;

/** Pods come and go all day. A change under this share of a cluster's size is not worth a write and a commit. */
const DEAD_BAND = 0.02;

/** What the nodes that take new pods have, and what pods ask of them. Nothing, for a cluster with no nodes. */
export async function measureCapacity(client: Client): Promise<MeasuredCapacity> {
  const [allocatable, allocated, allocating]: [Totals, Totals, Totals] = [new Map(), new Map(), new Map()];
  const usable = new Set<string>();
  const nodeSummary = { totalNum: 0, readyNum: 0 };
  for await (const { items } of client.pages<Node>(NODES)) {
    for (const { metadata, spec, status } of items) {
      nodeSummary.totalNum++;
      if (findCondition(status?.conditions, 'Ready')?.status !== 'True') continue;
      nodeSummary.readyNum++;
      if (spec?.unschedulable) continue;
      usable.add(metadata.name);
      add(allocatable, unitsOf(status?.allocatable));
    }
  }
  if (!allocatable.has('pods')) allocatable.set('pods', 0);

  const fieldSelector = 'status.phase!=Succeeded,status.phase!=Failed';
  for await (const { items } of client.pages<Pod>(PODS, { fieldSelector })) {
    for (const { spec } of items) {
      if (spec.nodeName && !usable.has(spec.nodeName)) continue;
      add(spec.nodeName ? allocated : allocating, unitsOf({ ...podRequests(spec), pods: 1 }));
    }
  }
  if (nodeSummary.totalNum === 0) return {};
  const resourceSummary = {
    allocatable: quantities(allocatable),
    allocated: quantities(allocated),
    allocating: quantities(allocating),
  };
  return { nodeSummary, resourceSummary };
}

function quantities(totals: Totals): Record<string, string> {
  const isCount = (resource: string) => !/^(cpu|memory|.*storage)$/.test(resource);
  const text = (resource: string, units: number) =>
    units === 0 || isCount(resource) ? String(units) : quantityText(resource, units);
  return Object.fromEntries([...totals].map(([resource, units]) => [resource, text(resource, units)]));
}

export function isAboutTheSame(stored: Summary, measured: Summary): boolean {
  const amount = (of: unknown, resource: string) => toUnits(resource, (isRecord(of) && of[resource]) || 0);
  const used = (summary: Summary, resource: string) =>
    amount(summary.allocated, resource) + amount(summary.allocating, resource);
  return Object.keys({ ...stored.allocatable, ...measured.allocatable }).every((resource) => {
    const size = amount(measured.allocatable, resource);
    const sameSize = amount(stored.allocatable, resource) === size;
    return sameSize && Math.abs(used(stored, resource) - used(measured, resource)) <= size * DEAD_BAND;
  });
}
