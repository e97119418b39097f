import { z } from 'zod';

export const MAX_REPLICAS = 1_000_000;

export const strings = z.array(z.string());
export const stringMap = z.record(z.string(), z.string());
export const count = z.int().min(0);
export const quantities = z.record(z.string(), z.union([z.string(), z.number()]));

export const optionalObject = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).optional();
export const optionalList = <Shape extends z.ZodRawShape>(item: Shape) => z.array(z.strictObject(item)).optional();

export const conditionSchema = z.strictObject({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string().optional(),
  message: z.string().optional(),
  lastTransitionTime: z.string().optional(),
  observedGeneration: z.int().optional(),
});
export type Condition = z.infer<typeof conditionSchema>;

export const labelSelectorSchema = z.strictObject({
  matchLabels: stringMap.optional(),
  matchExpressions: optionalList({
    key: z.string(),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: strings.optional(),
  }),
});
export type LabelSelector = z.infer<typeof labelSelectorSchema>;

export const clusterAffinitySchema = z.strictObject({
  labelSelector: labelSelectorSchema.optional(),
  fieldSelector: optionalObject({
    matchExpressions: optionalList({
      key: z.enum(['provider', 'region', 'zone']),
      operator: z.enum(['In', 'NotIn']),
      values: strings.optional(),
    }),
  }),
  clusterNames: strings.optional(),
  exclude: strings.optional(),
});
export type ClusterAffinity = z.infer<typeof clusterAffinitySchema>;

export const resourceRefSchema = z.strictObject({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
});

export const resourceSelectorSchema = resourceRefSchema.extend({
  name: z.string().optional(),
  labelSelector: labelSelectorSchema.optional(),
});
export type ResourceSelector = z.infer<typeof resourceSelectorSchema>;

export function findCondition(conditions: readonly Condition[] | undefined, type: string): Condition | undefined {
  return conditions?.find((condition) => condition.type === type);
}

/** Sets some conditions and keeps the rest. A transition time moves only when the status does. */
export function mergeConditions(
  existing: readonly Condition[] | undefined,
  updates: readonly Condition[],
  now: string,
): Condition[] {
  const merged = [...(existing ?? [])];
  for (const update of updates) {
    const index = merged.findIndex((condition) => condition.type === update.type);
    const earlier = merged[index];
    const lastTransitionTime = (earlier?.status === update.status && earlier.lastTransitionTime) || now;
    merged[index < 0 ? merged.length : index] = { ...update, lastTransitionTime };
  }
  return merged;
}
