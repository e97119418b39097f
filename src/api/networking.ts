import { z } from 'zod';
import { conditionSchema, optionalList, optionalObject, strings } from './common.ts';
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
  ports: optionalList({ name: z.string().optional(), port: z.int() }),
  providerClusters: clusterList.optional(),
  consumerClusters: clusterList.optional(),
  serviceProvisionClusters: strings.optional(),
  serviceConsumptionClusters: strings.optional(),
  range: optionalObject({ clusterNames: strings.optional() }),
});
export const serviceStatusSchema = z.strictObject({
  loadBalancer: loadBalancerSchema.optional(),
  conditions: z.array(conditionSchema).optional(),
});
export type MultiClusterService = Typed<z.infer<typeof serviceSpecSchema>, z.infer<typeof serviceStatusSchema>>;

const backendSchema = z.strictObject({
  service: optionalObject({
    name: z.string(),
    port: optionalObject({ name: z.string().optional(), number: z.int().optional() }),
  }),
  resource: optionalObject({ apiGroup: z.string().optional(), kind: z.string(), name: z.string() }),
});

const pathSchema = z.strictObject({
  path: z.string().optional(),
  pathType: z.enum(['Exact', 'Prefix', 'ImplementationSpecific']),
  backend: backendSchema,
});

export const ingressSpecSchema = z.strictObject({
  ingressClassName: z.string().optional(),
  defaultBackend: backendSchema.optional(),
  rules: optionalList({ host: z.string().optional(), http: optionalObject({ paths: z.array(pathSchema) }) }),
  tls: optionalList({ hosts: strings.optional(), secretName: z.string().optional() }),
});
export const ingressStatusSchema = z.strictObject({
  loadBalancer: loadBalancerSchema.optional(),
  serviceLocations: optionalList({ name: z.string(), clusters: strings.optional() }),
  trafficBlockClusters: strings.optional(),
});
export type MultiClusterIngress = Typed<z.infer<typeof ingressSpecSchema>, z.infer<typeof ingressStatusSchema>>;
