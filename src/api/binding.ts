import { z } from 'zod';
import { remembered } from '../lib/collections.ts';
import {
  conditionSchema,
  count,
  optionalList,
  optionalObject,
  quantities,
  resourceRefSchema,
  stringMap,
  strings,
} from './common.ts';
import { keyOf, type Typed } from './object.ts';
import {
  conflictResolutionSchema,
  failoverSchema,
  placementSchema,
  purgeModeSchema,
  suspensionSchema,
} from './policy.ts';

const targetSchema = z.strictObject({ name: z.string(), replicas: count.optional() });
export type Target = z.infer<typeof targetSchema>;

const evictionTaskSchema = z.strictObject({
  fromCluster: z.string(),
  replicas: count.optional(),
  reason: z.string(),
  message: z.string().optional(),
  producer: z.string(),
  purgeMode: purgeModeSchema.optional(),
  gracePeriodSeconds: count.optional(),
  suppressDeletion: z.boolean().optional(),
  creationTimestamp: z.string().optional(),
  clustersBeforeFailover: strings.optional(),
  preservedLabelState: stringMap.optional(),
});
export type EvictionTask = z.infer<typeof evictionTaskSchema>;

export const bindingSpecSchema = z.strictObject({
  resource: resourceRefSchema.extend({ uid: z.string().optional(), resourceVersion: z.string().optional() }),
  replicas: count.optional(),
  replicaRequirements: z.looseObject({ resourceRequest: quantities.optional() }).optional(),
  components: z.array(z.looseObject({})).optional(),
  clusters: z.array(targetSchema).optional(),
  placement: placementSchema.optional(),
  gracefulEvictionTasks: z.array(evictionTaskSchema).optional(),
  requiredBy: optionalList({
    namespace: z.string().optional(),
    name: z.string(),
    clusters: z.array(targetSchema).optional(),
  }),
  schedulerName: z.string().optional(),
  propagateDeps: z.boolean().optional(),
  failover: failoverSchema.optional(),
  conflictResolution: conflictResolutionSchema.optional(),
  rescheduleTriggeredAt: z.string().optional(),
  suspension: suspensionSchema.extend({ scheduling: z.boolean().optional() }).optional(),
  preserveResourcesOnDeletion: z.boolean().optional(),
  schedulePriority: optionalObject({ priority: z.int().optional() }),
  workloadAffinityGroups: optionalObject({
    affinityGroup: z.string().optional(),
    antiAffinityGroup: z.string().optional(),
  }),
});
export type BindingSpec = z.infer<typeof bindingSpecSchema>;

const copyStatusSchema = z.strictObject({
  clusterName: z.string(),
  applied: z.boolean().optional(),
  appliedMessage: z.string().optional(),
  health: z.enum(['Healthy', 'Unhealthy', 'Unknown']).optional(),
  status: z
    .looseObject({
      replicas: count.optional(),
      readyReplicas: count.optional(),
      /** Stored so that the timer of application failover survives a restart. */
      unhealthySince: z.string().optional(),
      /** Why it has failed, which Karmada's `Unhealthy` cannot tell from being on its way. */
      failure: z.string().optional(),
      /** What keeps it from being healthy, such as its pods' ImagePullBackOff. */
      cause: z.string().optional(),
      /** An autoscaler has chosen `replicas`, in place of the cluster's share. */
      autoscaled: z.boolean().optional(),
      maxReplicas: count.optional(),
      /** Whether a divided autoscaler wants more than its `maxReplicas`, once it has said. */
      scalingLimited: z.boolean().optional(),
    })
    .optional(),
});
/** How one cluster's copy of an object is doing. */
export type CopyStatus = z.infer<typeof copyStatusSchema>;

export const bindingStatusSchema = z.strictObject({
  schedulerObservedGeneration: z.int().optional(),
  schedulerObservingAffinityName: z.string().optional(),
  lastScheduledTime: z.string().optional(),
  conditions: z.array(conditionSchema).optional(),
  aggregatedStatus: z.array(copyStatusSchema).optional(),
});
export type BindingStatus = z.infer<typeof bindingStatusSchema>;

/** A ResourceBinding or a ClusterResourceBinding. */
export type Binding = Typed<BindingSpec, BindingStatus>;

/** Every cluster that a binding records a copy on. */
export function recordedClusters({ spec }: Binding): string[] {
  return [
    ...(spec.clusters ?? []).map((target) => target.name),
    ...(spec.gracefulEvictionTasks ?? []).map((task) => task.fromCluster),
  ];
}

const keyOfSpec = remembered(({ resource }: BindingSpec) => keyOf(resource));

/** By the key of the object that each is for. */
export const bindingsByKey = (bindings: readonly Binding[]) =>
  new Map(bindings.map((one) => [keyOfSpec(one.spec), one]));
