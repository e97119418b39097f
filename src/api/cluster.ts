import { z } from 'zod';
import {
  clusterAffinitySchema,
  conditionSchema,
  optionalList,
  optionalObject,
  quantities,
  stringMap,
  strings,
} from './common.ts';
import { nodeShapesSchema } from './node-shapes.ts';
import type { Typed } from './object.ts';

const taintSchema = z.strictObject({
  key: z.string(),
  value: z.string().optional(),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
  timeAdded: z.string().optional(),
});
export type Taint = z.infer<typeof taintSchema>;

const secretRefSchema = z.strictObject({ namespace: z.string(), name: z.string() });

export const clusterSpecSchema = z.strictObject({
  id: z.string().optional(),
  syncMode: z.enum(['Push', 'Pull']).optional(),
  apiEndpoint: z.string().optional(),
  secretRef: secretRefSchema.optional(),
  impersonatorSecretRef: secretRefSchema.optional(),
  insecureSkipTLSVerification: z.boolean().optional(),
  proxyURL: z.string().optional(),
  proxyHeader: stringMap.optional(),
  provider: z.string().optional(),
  region: z.string().optional(),
  zone: z.string().optional(),
  zones: strings.optional(),
  taints: z.array(taintSchema).optional(),
  resourceModels: z.array(z.looseObject({})).optional(),
});
export type ClusterSpec = z.infer<typeof clusterSpecSchema>;

/** The fields that say how a cluster is reached, and with which Secret. */
export const ROUTE_FIELDS = [
  'apiEndpoint',
  'proxyURL',
  'insecureSkipTLSVerification',
  'secretRef',
  'impersonatorSecretRef',
] as const;

export const clusterStatusSchema = z.strictObject({
  kubernetesVersion: z.string().optional(),
  apiEnablements: optionalList({
    groupVersion: z.string(),
    resources: optionalList({ name: z.string(), kind: z.string() }),
  }),
  conditions: z.array(conditionSchema).optional(),
  nodeSummary: optionalObject({ totalNum: z.int().optional(), readyNum: z.int().optional() }),
  resourceSummary: optionalObject({
    allocatable: quantities.optional(),
    allocated: quantities.optional(),
    allocating: quantities.optional(),
    allocatableModelings: z.array(z.looseObject({})).optional(),
  }),
  nodeShapes: nodeShapesSchema.optional(),
  remedyActions: strings.optional(),
});
export type ClusterStatus = z.infer<typeof clusterStatusSchema>;
export type Cluster = Typed<ClusterSpec | undefined, ClusterStatus>;

export const TRAFFIC_CONTROL = 'TrafficControl';

export const remedySpecSchema = z.strictObject({
  clusterAffinity: optionalObject({ clusterNames: strings.optional() }),
  decisionMatches: optionalList({
    clusterConditionMatch: optionalObject({
      conditionType: z.string(),
      operator: z.enum(['Equal', 'NotEqual']),
      conditionStatus: z.string(),
    }),
  }),
  actions: strings.optional(),
});
export type Remedy = Typed<z.infer<typeof remedySpecSchema>>;

const conditionMatches = z.array(
  z.strictObject({
    conditionType: z.string(),
    operator: z.enum(['In', 'NotIn']),
    statusValues: z.array(conditionSchema.shape.status),
  }),
);

export const taintPolicySpecSchema = z.strictObject({
  targetClusters: clusterAffinitySchema.optional(),
  addOnConditions: conditionMatches.optional(),
  removeOnConditions: conditionMatches.optional(),
  taints: z.array(taintSchema.omit({ timeAdded: true })).min(1),
});
export type ClusterTaintPolicy = Typed<z.infer<typeof taintPolicySpecSchema>>;
