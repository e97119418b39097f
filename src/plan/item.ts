import { Pointer } from 'rfc6902';
import type { BindingSpec } from '../api/binding.ts';
import { MAX_REPLICAS } from '../api/common.ts';
import type { Config } from '../api/config.ts';
import { groupOf, type KubeObject, keyOf, type ResourceRef, refOf, valueAt } from '../api/object.ts';
import { messageOf } from '../api/problem.ts';
import type { Sourced } from '../api/repository.ts';
import { type Demand, listAt, podRequests, unitsOf } from './requests.ts';

/** Where a kind keeps what the planner reads. */
interface Shape {
  readonly replicasPath?: readonly string[];
  readonly podSpecPath?: readonly string[];
}

/** An object to place. */
export interface Item extends Shape {
  readonly key: string;
  readonly resource: ResourceRef;
  /** Such as `Deployment.apps`, or `Secret.` in the core group. */
  readonly type: string;
  readonly source?: Sourced;
  readonly replicas?: number;
  /** Empty for a kind with no replicas. */
  readonly demand: Demand;
  readonly hasVolumes: boolean;
  /** Why it cannot be scheduled as written. */
  readonly fault?: string;
}

const POD_SPEC = ['spec', 'template', 'spec'];
const REPLICATED: Shape = { replicasPath: ['spec', 'replicas'], podSpecPath: POD_SPEC };
const SHAPES = new Map<string, Shape>([
  ['Deployment.apps', REPLICATED],
  ['StatefulSet.apps', REPLICATED],
  ['ReplicaSet.apps', REPLICATED],
  ['Job.batch', { replicasPath: ['spec', 'parallelism'], podSpecPath: POD_SPEC }],
  ['DaemonSet.apps', { podSpecPath: POD_SPEC }],
  ['CronJob.batch', { podSpecPath: ['spec', 'jobTemplate', ...POD_SPEC] }],
  ['Pod.', { podSpecPath: ['spec'] }],
]);
const VOLUMES = new Set(['PersistentVolumeClaim.', 'PersistentVolume.']);

export const NAMESPACE = 'Namespace.';
export const CRD = 'CustomResourceDefinition.apiextensions.k8s.io';

export const stepsOf = (pointer: string): string[] => Pointer.fromJSON(pointer).tokens.slice(1);

const typeOf = ({ apiVersion, kind }: ResourceRef): string => `${kind}.${groupOf(apiVersion)}`;

function shapeOf(resource: ResourceRef, type: string, kinds: Config['kinds']): Shape {
  const custom = kinds.find(({ apiVersion, kind }) => apiVersion === resource.apiVersion && kind === resource.kind);
  const builtIn = SHAPES.get(type);
  return {
    replicasPath: custom?.replicasPath ? stepsOf(custom.replicasPath) : builtIn?.replicasPath,
    podSpecPath: custom?.podTemplatePath ? [...stepsOf(custom.podTemplatePath), 'spec'] : builtIn?.podSpecPath,
  };
}

export function itemOf(source: Sourced, kinds: Config['kinds']): Item {
  const { object } = source;
  const resource = refOf(object);
  const type = typeOf(resource);
  const { replicasPath, podSpecPath } = shapeOf(resource, type, kinds);
  const podSpec = podSpecPath && valueAt(object, podSpecPath);
  const size = replicasPath ? measure(valueAt(object, replicasPath) ?? 1, () => podRequests(podSpec)) : { demand: [] };
  const hasVolumes = VOLUMES.has(type) || claimsVolumes(object, podSpec);
  return { key: keyOf(resource), resource, type, source, replicasPath, podSpecPath, hasVolumes, ...size };
}

/** The object behind one of Karmada's bindings, which leave out a count of zero and say nothing of volumes. */
export function boundItem(spec: BindingSpec, kinds: Config['kinds']): Item {
  const { apiVersion, kind, namespace, name } = spec.resource;
  const resource = namespace ? { apiVersion, kind, namespace, name } : { apiVersion, kind, name };
  const type = typeOf(resource);
  const { replicasPath } = shapeOf(resource, type, kinds);
  const counted = replicasPath || spec.replicas;
  const size = counted ? measure(spec.replicas ?? 0, () => spec.replicaRequirements?.resourceRequest) : { demand: [] };
  const hasVolumes = VOLUMES.has(type) || type === 'StatefulSet.apps';
  return { key: keyOf(resource), resource, type, replicasPath, hasVolumes, ...size };
}

function measure(replicas: unknown, requests: () => unknown): Pick<Item, 'replicas' | 'demand' | 'fault'> {
  if (typeof replicas !== 'number' || !Number.isInteger(replicas) || replicas < 0 || replicas > MAX_REPLICAS) {
    return { demand: [], fault: `Its replica count has to be a whole number from 0 to ${MAX_REPLICAS}.` };
  }
  try {
    return { replicas, demand: [...unitsOf(requests()).set('pods', 1)].filter(([, units]) => units > 0) };
  } catch (error) {
    return { replicas, demand: [], fault: `Its requests cannot be read: ${messageOf(error)}.` };
  }
}

function claimsVolumes(object: KubeObject, podSpec: unknown): boolean {
  return (
    listAt(object, 'spec', 'volumeClaimTemplates').length > 0 ||
    listAt(podSpec, 'volumes').some((volume) => valueAt(volume, ['persistentVolumeClaim']))
  );
}
