import type { BindingSpec } from '../api/binding.ts';
import { MAX_REPLICAS } from '../api/common.ts';
import type { Config } from '../api/config.ts';
import { type KubeObject, keyOf, type ResourceRef, refOf, type TypeMeta, valueAt } from '../api/object.ts';
import { messageOf } from '../api/problem.ts';
import type { Sourced } from '../api/repository.ts';
import { stepsOf, typeOf, WORKLOAD_PATHS } from '../api/workloads.ts';
import { type Demand, listAt, podRequests, unitsOf } from './requests.ts';

/** An object to place. */
export interface Item {
  readonly key: string;
  /** Tells one source's version of it from another's. At the root it is the key. */
  readonly id: string;
  readonly resource: ResourceRef;
  /** `typeOf(resource)`. */
  readonly type: string;
  readonly source?: Sourced;
  readonly replicasPath?: readonly string[];
  readonly podSpecPath?: readonly string[];
  readonly replicas?: number;
  /** Empty for a kind with no replicas. */
  readonly demand: Demand;
  readonly hasVolumes: boolean;
  /** Why it cannot be scheduled as written. */
  readonly fault?: string;
}

const VOLUMES = new Set(['PersistentVolumeClaim.', 'PersistentVolume.']);

export const NAMESPACE = 'Namespace.';
export const CRD = 'CustomResourceDefinition.apiextensions.k8s.io';

/** No name has a tab in it. */
export const idIn = (sourceName: string | undefined, key: string) => (sourceName ? `${key}\t${sourceName}` : key);
export const keyAndSourceOf = (id: string) => id.split('\t') as [key: string, sourceName?: string];

export function pathsOf(resource: TypeMeta, type: string, kinds: Config['kinds']) {
  const custom = kinds.find(({ apiVersion, kind }) => apiVersion === resource.apiVersion && kind === resource.kind);
  const builtIn = WORKLOAD_PATHS.get(type);
  const template = custom?.podTemplatePath ? stepsOf(custom.podTemplatePath) : builtIn?.podTemplate;
  return {
    replicasPath: custom?.replicasPath ? stepsOf(custom.replicasPath) : builtIn?.counts[0],
    podSpecPath: template && [...template, 'spec'],
  };
}

export function itemOf(source: Sourced, kinds: Config['kinds']): Item {
  const { object } = source;
  const resource = refOf(object);
  const type = typeOf(resource);
  const { replicasPath, podSpecPath } = pathsOf(resource, type, kinds);
  const podSpec = podSpecPath && valueAt(object, podSpecPath);
  const size = replicasPath ? measure(valueAt(object, replicasPath) ?? 1, () => podRequests(podSpec)) : { demand: [] };
  const hasVolumes = VOLUMES.has(type) || claimsVolumes(object, podSpec);
  const key = keyOf(resource);
  return {
    key,
    id: idIn(source.sourceName, key),
    resource,
    type,
    source,
    replicasPath,
    podSpecPath,
    hasVolumes,
    ...size,
  };
}

/** The object behind one of Karmada's bindings, which leave out a count of zero and say nothing of volumes. */
export function boundItem(spec: BindingSpec, kinds: Config['kinds']): Item {
  const resource = refOf({ ...spec.resource, metadata: spec.resource });
  const type = typeOf(resource);
  const { replicasPath } = pathsOf(resource, type, kinds);
  const counted = replicasPath || spec.replicas;
  const size = counted ? measure(spec.replicas ?? 0, () => spec.replicaRequirements?.resourceRequest) : { demand: [] };
  const hasVolumes = VOLUMES.has(type) || type === 'StatefulSet.apps';
  const key = keyOf(resource);
  return { key, id: key, resource, type, replicasPath, hasVolumes, ...size };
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
