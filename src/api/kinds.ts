import type { z } from 'zod';
import { type Binding, bindingSpecSchema, bindingStatusSchema } from './binding.ts';
import {
  type Cluster,
  type ClusterTaintPolicy,
  clusterSpecSchema,
  clusterStatusSchema,
  type Remedy,
  remedySpecSchema,
  taintPolicySpecSchema,
} from './cluster.ts';
import {
  ingressSpecSchema,
  ingressStatusSchema,
  type MultiClusterIngress,
  type MultiClusterService,
  serviceSpecSchema,
  serviceStatusSchema,
} from './networking.ts';
import type { KubeObject } from './object.ts';
import { type OverridePolicy, overrideSpecSchema } from './override.ts';
import {
  type PropagationPolicy,
  propagationSpecSchema,
  rebalancerSpecSchema,
  type WorkloadRebalancer,
} from './policy.ts';

export interface KarmadaObjects {
  Cluster: Cluster;
  PropagationPolicy: PropagationPolicy;
  ClusterPropagationPolicy: PropagationPolicy;
  OverridePolicy: OverridePolicy;
  ClusterOverridePolicy: OverridePolicy;
  ClusterTaintPolicy: ClusterTaintPolicy;
  Remedy: Remedy;
  WorkloadRebalancer: WorkloadRebalancer;
  MultiClusterService: MultiClusterService;
  MultiClusterIngress: MultiClusterIngress;
  ResourceBinding: Binding;
  ClusterResourceBinding: Binding;
}
export type KarmadaKind = keyof KarmadaObjects;

export interface KindInfo {
  apiVersion: string;
  plural: string;
  namespaced: boolean;
  spec: z.ZodType;
  status?: z.ZodType;
}

const POLICY = 'policy.karmada.io/v1alpha1';
const NETWORKING = 'networking.karmada.io/v1alpha1';
const WORK = 'work.karmada.io/v1alpha2';

const scope =
  (namespaced: boolean) =>
  (apiVersion: string, plural: string, spec: z.ZodType, status?: z.ZodType): KindInfo => ({
    apiVersion,
    plural,
    namespaced,
    spec,
    status,
  });
const namespaced = scope(true);
const clusterWide = scope(false);

export const KINDS: Record<KarmadaKind, KindInfo> = {
  Cluster: clusterWide('cluster.karmada.io/v1alpha1', 'clusters', clusterSpecSchema, clusterStatusSchema),
  PropagationPolicy: namespaced(POLICY, 'propagationpolicies', propagationSpecSchema),
  ClusterPropagationPolicy: clusterWide(POLICY, 'clusterpropagationpolicies', propagationSpecSchema),
  OverridePolicy: namespaced(POLICY, 'overridepolicies', overrideSpecSchema),
  ClusterOverridePolicy: clusterWide(POLICY, 'clusteroverridepolicies', overrideSpecSchema),
  ClusterTaintPolicy: clusterWide(POLICY, 'clustertaintpolicies', taintPolicySpecSchema),
  Remedy: clusterWide('remedy.karmada.io/v1alpha1', 'remedies', remedySpecSchema),
  WorkloadRebalancer: clusterWide('apps.karmada.io/v1alpha1', 'workloadrebalancers', rebalancerSpecSchema),
  MultiClusterService: namespaced(NETWORKING, 'multiclusterservices', serviceSpecSchema, serviceStatusSchema),
  MultiClusterIngress: namespaced(NETWORKING, 'multiclusteringresses', ingressSpecSchema, ingressStatusSchema),
  ResourceBinding: namespaced(WORK, 'resourcebindings', bindingSpecSchema, bindingStatusSchema),
  ClusterResourceBinding: clusterWide(WORK, 'clusterresourcebindings', bindingSpecSchema, bindingStatusSchema),
};

/** Other projects have a kind named Cluster too, so the API version has to match as well. */
export function karmadaKindOf({ apiVersion, kind }: Pick<KubeObject, 'apiVersion' | 'kind'>): KarmadaKind | undefined {
  const known = Object.hasOwn(KINDS, kind) && KINDS[kind as KarmadaKind].apiVersion === apiVersion;
  return known ? (kind as KarmadaKind) : undefined;
}

export function isKind<K extends KarmadaKind>(object: KubeObject, kind: K): object is KarmadaObjects[K] {
  return object.kind === kind && object.apiVersion === KINDS[kind].apiVersion;
}

export function isPropagationPolicy(object: KubeObject): object is PropagationPolicy {
  return isKind(object, 'PropagationPolicy') || isKind(object, 'ClusterPropagationPolicy');
}
