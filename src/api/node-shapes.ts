import { z } from 'zod';
import { count, labelSelectorSchema, optionalList, quantities, stringMap, strings } from './common.ts';

/** Stands for a node's name among its labels. */
export const NODE_NAME = 'metadata.name';
export const HOSTNAME = 'kubernetes.io/hostname';
/** How the scheduler sees a cordon. A pod may tolerate it. */
export const CORDON = 'node.kubernetes.io/unschedulable';
export const NOT_READY_TAINT = 'node.kubernetes.io/not-ready';

/** A Kubernetes object's part, cut down to the fields that are read. */
const part = z.object;

export const nodeTaintSchema = z.strictObject({
  key: z.string(),
  value: z.string().optional(),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
});
export type NodeTaint = z.infer<typeof nodeTaintSchema>;

export const podTolerationSchema = part({
  key: z.string().optional(),
  operator: z.string().optional(),
  value: z.string().optional(),
  effect: z.string().optional(),
});
export type PodToleration = z.infer<typeof podTolerationSchema>;

/** The pods that a term of required anti-affinity by host will not share a node with. */
const hostTermSchema = z.strictObject({
  labelSelector: labelSelectorSchema,
  namespaces: strings.optional(),
  namespaceSelector: labelSelectorSchema.optional(),
});
export type HostTerm = z.infer<typeof hostTermSchema>;

/** By a port, or by a term's id: how many of the shape's nodes have it. */
const marks = z.record(z.string(), count).optional();

const shapeSchema = z.strictObject({
  count: z.int().min(1).max(100_000),
  /** On each of them. */
  free: quantities,
  /** Host ports in use, such as `8080/TCP`, or `8080/TCP/10.0.0.1` for one address. */
  ports: marks,
  /** A pod there has the term. */
  repels: marks,
  /** A pod there matches the term. */
  holds: marks,
});
export type NodeShape = z.infer<typeof shapeSchema>;

/** Nodes with the same labels and taints. */
const poolSchema = z.strictObject({
  /** Each as `key=value`. */
  labels: strings.optional(),
  taints: z.array(nodeTaintSchema).optional(),
  /** The most that any of them has of each resource, with no pod on it. */
  allocatable: quantities,
  shapes: z.array(shapeSchema),
});
export type NodePool = z.infer<typeof poolSchema>;

const scopeSchema = part({ scopeName: z.string(), operator: z.string(), values: strings.optional() });

export const quotaFactsSchema = part({
  namespace: z.string(),
  name: z.string(),
  scopes: z.array(scopeSchema).optional(),
  hard: quantities,
  used: quantities.optional(),
});
export type QuotaFacts = z.infer<typeof quotaFactsSchema>;

export const limitRangeFactsSchema = part({
  namespace: z.string(),
  name: z.string(),
  limits: z.array(
    part({
      type: z.string(),
      default: quantities.optional(),
      defaultRequest: quantities.optional(),
      min: quantities.optional(),
      max: quantities.optional(),
      maxLimitRequestRatio: quantities.optional(),
    }),
  ),
});
export type LimitRangeFacts = z.infer<typeof limitRangeFactsSchema>;

export const runtimeFactsSchema = part({
  name: z.string(),
  overhead: quantities.optional(),
  nodeSelector: stringMap.optional(),
  tolerations: z.array(podTolerationSchema).optional(),
});
export type RuntimeFacts = z.infer<typeof runtimeFactsSchema>;

/** What decides how many more pods a cluster takes. Berth adds it to a Cluster's status. */
export const nodeShapesSchema = z.strictObject({
  /** Those that all nodes have. */
  labels: strings.optional(),
  /** Keys that were left out, for telling too many nodes apart. A selector on one of them passes. */
  omittedLabels: strings.optional(),
  pools: z.array(poolSchema),
  terms: optionalList({ id: z.string(), ...hostTermSchema.shape }),
  quotas: z.array(quotaFactsSchema).optional(),
  limitRanges: z.array(limitRangeFactsSchema).optional(),
  runtimeClasses: z.array(runtimeFactsSchema).optional(),
});
export type NodeShapes = z.infer<typeof nodeShapesSchema>;
