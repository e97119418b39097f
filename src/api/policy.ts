import { z } from 'zod';
import { clusterAffinitySchema, count, resourceRefSchema, resourceSelectorSchema, strings } from './common.ts';
import type { Typed } from './object.ts';

const namedAffinity = clusterAffinitySchema.extend({ affinityName: z.string() });
const labelGroup = z.strictObject({ groupByLabelKey: z.string() });

export const placementSchema = z.strictObject({
  clusterAffinity: clusterAffinitySchema.optional(),
  clusterAffinities: z
    .array(namedAffinity.extend({ overflowAffinities: z.array(namedAffinity).optional() }))
    .optional(),
  clusterTolerations: z
    .array(
      z.strictObject({
        key: z.string().optional(),
        operator: z.enum(['Exists', 'Equal']).optional(),
        value: z.string().optional(),
        effect: z.enum(['', 'NoSchedule', 'PreferNoSchedule', 'NoExecute']).optional(),
        tolerationSeconds: z.int().optional(),
      }),
    )
    .optional(),
  spreadConstraints: z
    .array(
      z.strictObject({
        spreadByField: z.enum(['cluster', 'region', 'zone', 'provider']).optional(),
        spreadByLabel: z.string().optional(),
        minGroups: count.optional(),
        maxGroups: count.optional(),
      }),
    )
    .optional(),
  replicaScheduling: z
    .strictObject({
      replicaSchedulingType: z.enum(['Duplicated', 'Divided']).optional(),
      replicaDivisionPreference: z.enum(['Aggregated', 'Weighted']).optional(),
      weightPreference: z
        .strictObject({
          staticWeightList: z
            .array(z.strictObject({ targetCluster: clusterAffinitySchema, weight: z.int().min(1) }))
            .optional(),
          dynamicWeight: z.enum(['AvailableReplicas']).optional(),
        })
        .optional(),
    })
    .optional(),
  workloadAffinity: z.strictObject({ affinity: labelGroup.optional(), antiAffinity: labelGroup.optional() }).optional(),
});
export type Placement = z.infer<typeof placementSchema>;

/** `Immediately` and `Graciously` are Karmada's older spellings of `Directly` and `Gracefully`. */
export const purgeModeSchema = z.enum(['Directly', 'Gracefully', 'Never', 'Immediately', 'Graciously']);

const statePreservation = z.strictObject({
  rules: z.array(z.strictObject({ aliasLabelName: z.string(), jsonPath: z.string() })),
});

export const failoverSchema = z.strictObject({
  application: z
    .strictObject({
      decisionConditions: z.strictObject({ tolerationSeconds: count.optional() }),
      purgeMode: purgeModeSchema.optional(),
      gracePeriodSeconds: count.optional(),
      statePreservation: statePreservation.optional(),
    })
    .optional(),
  cluster: z
    .strictObject({
      purgeMode: z.enum(['Directly', 'Gracefully']).optional(),
      statePreservation: statePreservation.optional(),
    })
    .optional(),
});

export const suspensionSchema = z.strictObject({
  dispatching: z.boolean().optional(),
  dispatchingOnClusters: z.strictObject({ clusterNames: strings.optional() }).optional(),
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
  schedulePriority: z
    .strictObject({ priorityClassSource: z.enum(['KubePriorityClass']), priorityClassName: z.string() })
    .optional(),
});
/** A PropagationPolicy or a ClusterPropagationPolicy. */
export type PropagationPolicy = Typed<z.infer<typeof propagationSpecSchema>>;

export const rebalancerSpecSchema = z.strictObject({
  workloads: z.array(resourceRefSchema).min(1),
  ttlSecondsAfterFinished: count.optional(),
});
export type WorkloadRebalancer = Typed<z.infer<typeof rebalancerSpecSchema>>;
