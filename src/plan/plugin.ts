import { isRecord, type KubeObject, type ResourceRef } from '../api/object.ts';
import type { ClusterFacts } from '../api/selectors.ts';

/** A cluster as a filter or a score sees it. */
export interface PluginCluster extends ClusterFacts {
  /** How many more replicas of this workload fit. Infinity where capacity is not known. */
  readonly room: number;
  /** The replicas that it has now. */
  readonly current: number;
}

/** A cluster that an assigner may use. Its `room` is net of what this plan gave to other workloads. */
export interface OfferedCluster extends PluginCluster {
  /** The room before this plan gave any away. Weighing by it keeps one workload's change from moving others. */
  readonly snapshotRoom: number;
  /** It takes nothing new, so its share may not pass `current`. */
  readonly closed: boolean;
  /** 1 where a spread constraint needs work on this cluster, otherwise 0. */
  readonly minimum: number;
  /** From the policy's `staticWeightList`; 1 without one. */
  readonly weight: number;
  /** The sum of the plugins' scores. */
  readonly score: number;
  /** A hash of the object's and the cluster's names. Let the lower one win a tie. */
  readonly tie: number;
}

interface PluginInput {
  readonly resource: ResourceRef;
  /** The manifest in Git. Absent when Berth schedules for Karmada. It must not be edited. */
  readonly object?: KubeObject;
}

export interface ClusterInput extends PluginInput {
  /** Absent for kinds that have none. */
  readonly replicas?: number;
  readonly cluster: PluginCluster;
}

export interface AssignInput extends PluginInput {
  readonly replicas: number;
  /** Sorted by name, and never empty. */
  readonly clusters: readonly OfferedCluster[];
  /** The JSON of the policy's `berth.dev/assigner-options`, or `{}`. */
  readonly options: unknown;
  /** A rebalance was asked for. */
  readonly fresh: boolean;
  /** Makes the answer for a workload that does not fit. */
  readonly noFit: (message: string) => NoFit;
}

/** Replicas by cluster name. */
export type Shares = Readonly<Record<string, number>> | ReadonlyMap<string, number>;

export class NoFit {
  readonly message: string;

  constructor(message: string) {
    this.message = String(message);
  }
}

/** Each function is synchronous and pure: its answers are kept for as long as its input is the same. */
export interface Plugin {
  readonly name: string;
  /** `true` lets the cluster pass. `false`, or a reason as text, rejects it. */
  filter?(input: ClusterInput): boolean | string;
  /** Where there is a choice of clusters, a higher score is preferred. */
  score?(input: ClusterInput): number;
  assign?(input: AssignInput): Shares | NoFit;
}

const HOOKS = ['filter', 'score', 'assign'] as const;

export function checkPlugin(value: unknown): Plugin {
  if (!isRecord(value)) {
    throw new Error('The default export of a plugin has to be an object with a name and filter, score or assign.');
  }
  const { name } = value;
  if (typeof name !== 'string' || !name) throw new Error('A plugin needs a name.');
  const hooks = HOOKS.filter((hook) => value[hook] !== undefined);
  if (!hooks.length) throw new Error(`Plugin ${name} has none of filter, score and assign.`);
  const wrong = hooks.find((hook) => typeof value[hook] !== 'function');
  if (wrong) throw new Error(`Plugin ${name}: ${wrong} has to be a function.`);
  return value as unknown as Plugin;
}
