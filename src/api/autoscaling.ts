import { z } from 'zod';
import { count, labelSelectorSchema, MAX_REPLICAS, optionalList, optionalObject } from './common.ts';
import type { Typed } from './object.ts';

export const AUTOSCALING = 'autoscaling.karmada.io/v1alpha1';

/** Each rule's last firing has to be searched for. */
const MOST_RULES = 200;

const replicas = (least: number) => z.int().min(least).max(MAX_REPLICAS);
const name = z.string().min(1);
const quantity = z.union([z.string(), z.number()]);
const reference = z.strictObject({ apiVersion: z.string().optional(), kind: name, name });

const metric = z.strictObject({ name, selector: labelSelectorSchema.optional() });
const target = z.strictObject({
  type: z.enum(['Utilization', 'Value', 'AverageValue']),
  value: quantity.optional(),
  averageValue: quantity.optional(),
  averageUtilization: z.int().min(1).optional(),
});

const scalingRules = optionalObject({
  stabilizationWindowSeconds: count.max(3600).optional(),
  selectPolicy: z.enum(['Max', 'Min', 'Disabled']).optional(),
  policies: optionalList({
    type: z.enum(['Pods', 'Percent']),
    value: z.int().min(1),
    periodSeconds: z.int().min(1).max(1800),
  }),
  tolerance: quantity.optional(),
});

export const federatedHpaSpecSchema = z.strictObject({
  scaleTargetRef: reference,
  minReplicas: replicas(1).optional(),
  maxReplicas: replicas(1),
  metrics: optionalList({
    type: z.enum(['Resource', 'ContainerResource', 'Pods', 'Object', 'External']),
    resource: optionalObject({ name, target }),
    containerResource: optionalObject({ name, container: name, target }),
    pods: optionalObject({ metric, target }),
    object: optionalObject({ describedObject: reference, metric, target }),
    external: optionalObject({ metric, target }),
  }),
  behavior: optionalObject({ scaleUp: scalingRules, scaleDown: scalingRules }),
});
export type FederatedHpa = Typed<z.infer<typeof federatedHpaSpecSchema>>;

const cronRuleSchema = z.strictObject({
  name: name.max(32),
  schedule: z.string(),
  timeZone: z.string().optional(),
  targetReplicas: replicas(0).optional(),
  targetMinReplicas: replicas(1).optional(),
  targetMaxReplicas: replicas(1).optional(),
  suspend: z.boolean().optional(),
  successfulHistoryLimit: z.int().min(1).max(32).optional(),
  failedHistoryLimit: count.max(32).optional(),
});
export type CronRule = z.infer<typeof cronRuleSchema>;

export const cronFederatedHpaSpecSchema = z.strictObject({
  scaleTargetRef: reference,
  rules: z.array(cronRuleSchema).max(MOST_RULES),
});
export type CronFederatedHpa = Typed<z.infer<typeof cronFederatedHpaSpecSchema>>;
