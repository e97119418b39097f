import { obtain } from '../../lib/collections.ts';
import { NodeBook, untouchedRoom } from '../nodes/book.ts';
import { canAddNodeFor } from '../nodes/growth.ts';
import type { NodeSet } from '../nodes/node-set.ts';
import type { PodNeeds } from '../nodes/pod.ts';
import type { WorkloadPods } from '../nodes/pods.ts';
import type { Demand } from '../requests.ts';
import type { ClusterResources } from './capacity.ts';
import type { ClusterInfo, ClusterSet } from './cluster-info.ts';

/** Replicas by cluster, as pairs of a cluster's index and a count. Flat, since every plan replays all of them. */
export type Entries = readonly number[];

/** A workload's pod on a cluster whose nodes are known. */
interface PodOnNodes {
  readonly nodes: NodeSet;
  readonly needs: PodNeeds;
  readonly canGrow: boolean;
}

/** What is free on each cluster. Given a workload's `pods`, it goes node by node wherever the nodes are known. */
export class Ledger {
  readonly #columns = new Map<string, Float64Array>();
  /** By cluster index, from the first booking on. */
  readonly #books = new Map<number, NodeBook>();

  constructor(private readonly fleet: ClusterSet) {}

  /** How many more replicas fit, by cluster index. */
  rooms(demand: Demand, pods?: WorkloadPods): Float64Array {
    if (pods && demand.length > 0) {
      return Float64Array.from(this.fleet.clusters, ({ index }) => this.#room(index, demand, pods));
    }
    const rooms = new Float64Array(this.fleet.clusters.length).fill(Infinity);
    for (const [resource, units] of demand) {
      const free = this.#column(resource);
      for (let cluster = 0; cluster < rooms.length; cluster++) {
        rooms[cluster] = Math.min(rooms[cluster] as number, Math.max(0, Math.floor((free[cluster] as number) / units)));
      }
    }
    return rooms;
  }

  fits(demand: Demand, entries: Entries, pods?: WorkloadPods): boolean {
    for (let at = 0; at < entries.length; at += 2) {
      const replicas = entries[at + 1] as number;
      if (replicas > 0 && this.#room(entries[at] as number, demand, pods) < replicas) return false;
    }
    return true;
  }

  debit(demand: Demand, entries: Entries, pods?: WorkloadPods): void {
    if (entries.length === 0) return;
    if (!pods) {
      this.#debitTotals(demand, entries);
      return;
    }
    for (let at = 0; at < entries.length; at += 2) {
      const [cluster, replicas] = [entries[at] as number, entries[at + 1] as number];
      const pod = this.#podOn(cluster, pods);
      this.#debitTotals(pod ? pod.nodes.admit(pod.needs).demand : demand, [cluster, replicas]);
      if (!pod) continue;
      obtain(this.#books, cluster, () => new NodeBook(pod.nodes)).book(pods.owner, pod.needs, replicas, pod.canGrow);
    }
  }

  /** The resources that a cluster has too little of. */
  overdrawn({ index }: ClusterInfo): string[] {
    return [...this.#columns].filter(([, free]) => (free[index] as number) < 0).map(([resource]) => resource);
  }

  /** By their object's id, the replicas that a cluster was given and has no node or quota for. */
  unseated(index: number): Record<string, number> | undefined {
    const unseated = this.#books.get(index)?.unseated();
    return unseated?.length ? Object.fromEntries(unseated) : undefined;
  }

  load(index: number): number | undefined {
    const capacity = this.fleet.clusters[index]?.capacity;
    if (!capacity) return undefined;
    let fullest = 0;
    for (const [resource, total] of capacity.allocatable) {
      const free = this.#columns.get(resource)?.[index] ?? capacity.free.get(resource) ?? total;
      if (total > 0) fullest = Math.max(fullest, (total - free) / total);
    }
    return fullest;
  }

  #podOn(index: number, pods: WorkloadPods | undefined): PodOnNodes | undefined {
    const cluster = this.fleet.clusters[index] as ClusterInfo;
    const nodes = cluster.capacity?.nodes;
    const needs = nodes && pods?.on(this.fleet, cluster);
    return needs && { nodes, needs, canGrow: canAddNodeFor(cluster.capacity as ClusterResources, needs) };
  }

  #room(cluster: number, demand: Demand, pods: WorkloadPods | undefined): number {
    const pod = this.#podOn(cluster, pods);
    if (!pod) return this.#roomInTotals(cluster, demand);
    const { nodes, needs, canGrow } = pod;
    const { onNodes, admitted } = this.#books.get(cluster)?.room(needs) ?? untouchedRoom(nodes, needs);
    return Math.min(admitted, Math.max(onNodes, canGrow ? this.#roomInTotals(cluster, nodes.admit(needs).demand) : 0));
  }

  #roomInTotals(cluster: number, demand: Demand): number {
    let room = Infinity;
    for (const [resource, units] of demand) room = Math.min(room, (this.#column(resource)[cluster] as number) / units);
    return Math.max(0, Math.floor(room));
  }

  #debitTotals(demand: Demand, entries: Entries): void {
    for (const [resource, units] of demand) {
      const free = this.#column(resource);
      for (let at = 0; at < entries.length; at += 2) {
        const cluster = entries[at] as number;
        free[cluster] = (free[cluster] as number) - (entries[at + 1] as number) * units;
      }
    }
  }

  #column(resource: string): Float64Array {
    return obtain(this.#columns, resource, () => {
      // Capacity written by hand seldom counts pods, and no manifest asks for them.
      const unlisted = resource === 'pods' ? Infinity : 0;
      const freeOn = ({ capacity }: ClusterInfo) => (capacity ? (capacity.free.get(resource) ?? unlisted) : Infinity);
      return Float64Array.from(this.fleet.clusters, freeOn);
    });
  }
}
