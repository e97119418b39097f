import { obtain } from '../../lib/collections.ts';
import type { Demand } from '../requests.ts';
import type { ClusterInfo } from './cluster-info.ts';

/** Replicas by cluster, as pairs of a cluster's index and a count. Flat, since every plan replays all of them. */
export type Entries = readonly number[];

/** What is free on each cluster. */
export class Ledger {
  readonly #columns = new Map<string, Float64Array>();

  constructor(private readonly clusters: readonly ClusterInfo[]) {}

  /** How many more replicas fit, by cluster index. */
  rooms(demand: Demand): Float64Array {
    const rooms = new Float64Array(this.clusters.length).fill(Infinity);
    for (const [resource, units] of demand) {
      const free = this.#column(resource);
      for (let cluster = 0; cluster < rooms.length; cluster++) {
        rooms[cluster] = Math.min(rooms[cluster] as number, Math.max(0, Math.floor((free[cluster] as number) / units)));
      }
    }
    return rooms;
  }

  fits(demand: Demand, entries: Entries): boolean {
    if (entries.length === 0) return true;
    for (const [resource, units] of demand) {
      const free = this.#column(resource);
      for (let at = 0; at < entries.length; at += 2) {
        const replicas = entries[at + 1] as number;
        if (replicas > 0 && (free[entries[at] as number] as number) < replicas * units) return false;
      }
    }
    return true;
  }

  debit(demand: Demand, entries: Entries): void {
    if (entries.length === 0) return;
    for (const [resource, units] of demand) {
      const free = this.#column(resource);
      for (let at = 0; at < entries.length; at += 2) {
        const cluster = entries[at] as number;
        free[cluster] = (free[cluster] as number) - (entries[at + 1] as number) * units;
      }
    }
  }

  /** The resources that a cluster has too little of. */
  overdrawn({ index }: ClusterInfo): string[] {
    return [...this.#columns].filter(([, free]) => (free[index] as number) < 0).map(([resource]) => resource);
  }

  load(index: number): number | undefined {
    const capacity = this.clusters[index]?.capacity;
    if (!capacity) return undefined;
    let fullest = 0;
    for (const [resource, total] of capacity.allocatable) {
      const free = this.#columns.get(resource)?.[index] ?? capacity.free.get(resource) ?? total;
      if (total > 0) fullest = Math.max(fullest, (total - free) / total);
    }
    return fullest;
  }

  #column(resource: string): Float64Array {
    return obtain(this.#columns, resource, () => {
      // Capacity written by hand seldom counts pods, and no manifest asks for them.
      const unlisted = resource === 'pods' ? Infinity : 0;
      const freeOn = ({ capacity }: ClusterInfo) => (capacity ? (capacity.free.get(resource) ?? unlisted) : Infinity);
      return Float64Array.from(this.clusters, freeOn);
    });
  }
}
