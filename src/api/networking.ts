import { z } from 'zod';
import { conditionSchema, strings } from './common.ts';
import type { Typed } from './object.ts';

const clusterList = z.array(z.strictObject({ name: z.string() }));

const addressSchema = z.strictObject({
  ip: z.string().optional(),
  hostname: z.string().optional(),
  ipMode: z.string().optional(),
  ports: z.array(z.looseObject({})).optional(),
});
export type Address = z.infer<typeof addressSchema>;
const loadBalancerSchema = z.strictObject({ ingress: z.array(addressSchema).optional() });

export const serviceSpecSchema = z.strictObject({
  types: z.array(z.enum(['CrossCluster', 'LoadBalancer'])).min(1),
  ports: z.array(z.strictObject({ name: z.string().optional(), port: z.int() })).optional(),
  providerClusters: clusterList.optional(),
  consumerClusters: clusterList.optional(),
  serviceProvisionClusters: strings.optional(),
  serviceConsumptionClusters: strings.optional(),
  range: z.strictObject({ clusterNames: strings.optional() }).optional(),
});
export const serviceStatusSchema = z.strictObject({
  loadBalancer: loadBalancerSchema.optional(),
  conditions: z.array(conditionSchema).optional(),
});
export type MultiClusterService = Typed<z.infer<typeof serviceSpecSchema>, z.infer<typeof serviceStatusSchema>>;

const backendSchema = z.strictObject({
  service: z
    .strictObject({
      name: z.string(),
      port: z.strictObject({ name: z.string().optional(), number: z.int().optional() }).optional(),
    })
    .optional(),
  resource: z.strictObject({ apiGroup: z.string().optional(), kind: z.string(), name: z.string() }).optional(),
});

const pathSchema = z.strictObject({
  path: z.string().optional(),
  pathType: z.enum(['Exact', 'Prefix', 'ImplementationSpecific']),
  backend: backendSchema,
});

export const ingressSpecSchema = z.strictObject({
  ingressClassName: z.string().optional(),
  defaultBackend: backendSchema.optional(),
  rules: z
    .array(
      z.strictObject({ host: z.string().optional(), http: z.strictObject({ paths: z.array(pathSchema) }).optional() }),
    )
    .optional(),
  tls: z.array(z.strictObject({ hosts: strings.optional(), secretName: z.string().optional() })).optional(),
});
export const ingressStatusSchema = z.strictObject({
  loadBalancer: loadBalancerSchema.optional(),
  serviceLocations: z.array(z.strictObject({ name: z.string(), clusters: strings.optional() })).optional(),
  trafficBlockClusters: strings.optional(),
});
export type MultiClusterIngress = Typed<z.infer<typeof ingressSpecSchema>, z.infer<typeof ingressStatusSchema>>;
