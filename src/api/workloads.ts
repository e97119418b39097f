import { Pointer } from 'rfc6902';
import { groupOf, type ResourceRef } from './object.ts';

/** Where a kind keeps what the planner reads. The rest of a workload is for its API server to judge. */
export interface WorkloadPaths {
  /** The first is its replica count. */
  readonly counts: readonly (readonly string[])[];
  readonly podTemplate?: readonly string[];
}

const TEMPLATE = ['spec', 'template'];
const REPLICATED: WorkloadPaths = { counts: [['spec', 'replicas']], podTemplate: TEMPLATE };

/** By `typeOf`. */
export const WORKLOAD_PATHS = new Map<string, WorkloadPaths>([
  ['Deployment.apps', REPLICATED],
  ['ReplicaSet.apps', REPLICATED],
  ['StatefulSet.apps', REPLICATED],
  ['DaemonSet.apps', { counts: [], podTemplate: TEMPLATE }],
  ['Job.batch', { counts: ['parallelism', 'completions'].map((field) => ['spec', field]), podTemplate: TEMPLATE }],
  ['CronJob.batch', { counts: [], podTemplate: ['spec', 'jobTemplate', ...TEMPLATE] }],
  ['Pod.', { counts: [], podTemplate: [] }],
]);

/** Names a kind whatever its version, such as `Deployment.apps`, or `Secret.` in the core group. */
export const typeOf = ({ apiVersion, kind }: Pick<ResourceRef, 'apiVersion' | 'kind'>) =>
  `${kind}.${groupOf(apiVersion)}`;

export const stepsOf = (pointer: string): string[] => Pointer.fromJSON(pointer).tokens.slice(1);
