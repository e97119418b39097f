import { z } from 'zod';
import {
  clusterAffinitySchema,
  count,
  optionalList,
  optionalObject,
  resourceRefSchema,
  resourceSelectorSchema,
  strings,
} from './common.ts';
import type { Typed } from './object.ts';

const namedAffinity = clusterAffinitySchema.extend({ affinityName: z.string() });
const labelGroup = z.strictObject({ groupByLabelKey: z.string() });

export const placementSchema = z.strictObject({
  clusterAffinity: clusterAffinitySchema.optional(),
  clusterAffinities: z
    .array(namedAffinity.extend({ overflowAffinities: z.array(namedAffinity).optional() }))
    .optional(),
  clusterTolerations: optionalList({
    key: z.string().optional(),
    operator: z.enum(['Exists', 'Equal']).optional(),
    value: z.string().optional(),
    effect: z.enum(['', 'NoSchedule', 'PreferNoSchedule', 'NoExecute']).optional(),
    tolerationSeconds: z.int().optional(),
  }),
  spreadConstraints: optionalList({
    spreadByField: z.enum(['cluster', 'region', 'zone', 'provider']).optional(),
    spreadByLabel: z.string().optional(),
    minGroups: count.optional(),
    maxGroups: count.optional(),
  }),
  replicaScheduling: optionalObject({
    replicaSchedulingType: z.enum(['Duplicated', 'Divided']).optional(),
    replicaDivisionPreference: z.enum(['Aggregated', 'Weighted']).optional(),
    weightPreference: optionalObject({
      staticWeightList: optionalList({ targetCluster: clusterAffinitySchema, weight: z.int().min(1) }),
      dynamicWeight: z.enum(['AvailableReplicas']).optional(),
    }),
  }),
  workloadAffinity: optionalObject({ affinity: labelGroup.optional(), antiAffinity: labelGroup.optional() }),
});
export type Placement = z.infer<typeof placementSchema>;

/** `Immediately` and `Graciously` are Karmada's older spellings of `Directly` and `Gracefully`. */
export const purgeModeSchema = z.enum(['Directly', 'Gracefully', 'Never', 'Immediately', 'Graciously']);

const statePreservation = z.strictObject({
  rules: z.array(z.strictObject({ aliasLabelName: z.string(), jsonPath: z.string() })),
});

export const failoverSchema = z.strictObject({
  application: optionalObject({
    decisionConditions: z.strictObject({ tolerationSeconds: count.optional() }),
    purgeMode: purgeModeSchema.optional(),
    gracePeriodSeconds: count.optional(),
    statePreservation: statePreservation.optional(),
  }),
  cluster: optionalObject({
    purgeMode: z.enum(['Directly', 'Gracefully']).optional(),
    statePreservation: statePreservation.optional(),
  }),
});

export const suspensionSchema = z.strictObject({
  dispatching: z.boolean().optional(),
  dispatchingOnClusters: optionalObject({ clusterNames: strings.optional() }),
});

export const conflictResolutionSchema = z.enum(['Abort', 'Overwrite']);

export const propagationSpecSchema = z.strictObject({
  resourceSelectors: z.array(resourceSelectorSchema).min(1),
  placement: placementSchema.optional(),
  priority: z.int().optional(),
  preemption: z.enum(['Always', 'Never']).optional(),
  propagateDeps: z.boolean().optional(),
  association: z.boolean().optional(),
  dependentOverrides: strings.optional(),
  schedulerName: z.string().optional(),
  failover: failoverSchema.optional(),
  conflictResolution: conflictResolutionSchema.optional(),
  activationPreference: z.enum(['Lazy']).optional(),
  suspension: suspensionSchema.optional(),
  preserveResourcesOnDeletion: z.boolean().optional(),
  schedulePriority: optionalObject({
    priorityClassSource: z.enum(['KubePriorityClass']),
    priorityClassName: z.string(),
  }),
});
/** A PropagationPolicy or a ClusterPropagationPolicy. */
export type PropagationPolicy = Typed<z.infer<typeof propagationSpecSchema>>;

export const rebalancerSpecSchema = z.strictObject({
  workloads: z.array(resourceRefSchema).min(1),
  ttlSecondsAfterFinished: count.optional(),
});
export type WorkloadRebalancer = Typed<z.infer<typeof rebalancerSpecSchema>>;
