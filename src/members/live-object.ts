import { HASH_ANNOTATION, INSTALLATION_ANNOTATION } from '../api/marks.ts';
import { type KubeObject, valueAt } from '../api/object.ts';
import { isOwnApply, lastOtherWriter, type Ownership, ownershipOf } from '../api/ownership.ts';
import { type PodQuery, podQueryOf } from './health/pod-query.ts';
import type { HealthRule } from './health/verdict.ts';
import { type Assessment, assess, NOT_SEEN } from './health.ts';

/** The little that is kept in memory of an object on a member. It holds no Secret's value. */
export interface LiveObject extends Assessment {
  readonly name: string;
  readonly namespace?: string;
  readonly uid?: string;
  readonly resourceVersion?: string;
  readonly generation?: number;
  readonly deleting: boolean;
  readonly hash?: string;
  /** The fields of Berth's own apply entry, as JSON. Absent when it has none. */
  readonly fields?: string;
  readonly replicas?: number;
  /** Whether its count was last set through `scale`, as autoscalers do. */
  readonly isScaled?: boolean;
  readonly ownership: Ownership;
  /** Whether its marks name an installation. */
  readonly isSigned: boolean;
  /** Changes when its spec may have. */
  readonly specVersion: string;
  readonly lastWriter?: string;
  /** Set for an unhealthy workload that does not itself say why. */
  readonly pods?: PodQuery;
}

export function liveObjectOf(
  object: KubeObject,
  installation: string,
  replicasPath?: readonly string[],
  ownRule?: HealthRule,
): LiveObject {
  const { metadata } = object;
  const { name, namespace, uid, resourceVersion, generation } = metadata;
  const stated = replicasPath && valueAt(object, replicasPath);
  const replicas = typeof stated === 'number' ? stated : undefined;
  const entry = metadata.managedFields?.find(isOwnApply);
  const assessment = assess(object, replicas, ownRule);
  const { health, reason, trouble } = assessment;
  const isUnexplained = health !== 'Healthy' && reason !== NOT_SEEN && !trouble?.cause && !metadata.deletionTimestamp;
  return {
    name,
    namespace,
    uid,
    resourceVersion,
    generation,
    deleting: metadata.deletionTimestamp !== undefined,
    hash: metadata.annotations?.[HASH_ANNOTATION],
    fields: entry && JSON.stringify(entry.fieldsV1 ?? {}),
    replicas,
    isScaled: metadata.managedFields?.some(({ subresource }) => subresource === 'scale'),
    ownership: ownershipOf(metadata, installation),
    isSigned: metadata.annotations?.[INSTALLATION_ANNOTATION] !== undefined,
    specVersion: `${uid} ${generation ?? resourceVersion}`,
    lastWriter: lastOtherWriter(metadata),
    pods: isUnexplained ? podQueryOf(object, replicas !== undefined) : undefined,
    ...assessment,
  };
}
