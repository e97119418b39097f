import type { FeasibleCluster } from '../schedule/feasible.ts';
import type { Constraint } from './constraints.ts';

/** A cluster as the search sees it. */
export interface Option {
  readonly cluster: FeasibleCluster;
  readonly capacity: number;
  /** Its groups in each of the selection's dimensions. */
  readonly groups: readonly (readonly string[])[];
}

interface Dimension extends Constraint {
  /** How many chosen clusters are in each group. */
  readonly used: Map<string, number>;
}

/** A set of clusters in the making, and how far it is from meeting the constraints. */
export class Selection {
  readonly chosen: Option[] = [];
  /** The constraints other than those on the number of clusters. */
  readonly dimensions: readonly Dimension[];
  readonly #fewest: number;
  readonly #most: number;
  #capacity = 0;

  /** The chosen clusters need room for `need` replicas, and be no more than `limit`. */
  constructor(
    constraints: readonly Constraint[],
    private readonly need: number,
    limit: number,
  ) {
    const onCount = constraints.filter(({ by }) => by === 'cluster');
    this.#fewest = Math.max(1, ...onCount.map(({ min }) => min));
    this.#most = Math.min(limit, ...onCount.map(({ max }) => max));
    this.dimensions = constraints.filter(({ by }) => by !== 'cluster').map((rule) => ({ ...rule, used: new Map() }));
  }

  optionOf(cluster: FeasibleCluster, capacity: number): Option {
    const groups = this.dimensions.map(({ groupsOf }) => groupsOf(cluster));
    return { cluster, capacity: Math.min(capacity, this.need), groups };
  }

  get slots(): number {
    return this.#most - this.chosen.length;
  }

  get missingClusters(): number {
    return this.#fewest - this.chosen.length;
  }

  get missingRoom(): number {
    return this.need - this.#capacity;
  }

  get complete(): boolean {
    const spread = this.dimensions.every(({ used, min }) => used.size >= min);
    return spread && this.missingClusters <= 0 && this.missingRoom <= 0;
  }

  newGroups({ groups }: Option, dimension: number): string[] {
    return (groups[dimension] ?? []).filter((group) => !this.dimensions[dimension]?.used.has(group));
  }

  /** Whether adding it would pass no maximum. */
  admits(option: Option): boolean {
    const within = ({ used, max }: Dimension, at: number) =>
      max === Infinity || used.size + this.newGroups(option, at).length <= max;
    return this.slots > 0 && this.dimensions.every(within);
  }

  /** Whether adding it would bring anything that is still missing. */
  gainsFrom(option: Option): boolean {
    const widens = ({ used, min }: Dimension, at: number) => used.size < min && this.newGroups(option, at).length > 0;
    return this.missingClusters > 0 || this.missingRoom > 0 || this.dimensions.some(widens);
  }

  add(option: Option): void {
    this.chosen.push(option);
    this.#count(option, 1);
  }

  remove(option: Option): void {
    this.chosen.splice(this.chosen.lastIndexOf(option), 1);
    this.#count(option, -1);
  }

  #count({ capacity, groups }: Option, step: number): void {
    this.#capacity += step * capacity;
    this.dimensions.forEach(({ used }, at) => {
      for (const group of groups[at] ?? []) {
        const count = (used.get(group) ?? 0) + step;
        if (count > 0) used.set(group, count);
        else used.delete(group);
      }
    });
  }
}
