import type { z } from 'zod';
import { AUTOSCALING, cronFederatedHpaSpecSchema, federatedHpaSpecSchema } from './autoscaling.ts';
import { bindingSpecSchema, bindingStatusSchema } from './binding.ts';
import { clusterSpecSchema, clusterStatusSchema, remedySpecSchema, taintPolicySpecSchema } from './cluster.ts';
import { ingressSpecSchema, ingressStatusSchema, serviceSpecSchema, serviceStatusSchema } from './networking.ts';
import type { KubeObject, Typed } from './object.ts';
import { overrideSpecSchema } from './override.ts';
import { type PropagationPolicy, propagationSpecSchema, rebalancerSpecSchema } from './policy.ts';
import { quotaSpecSchema } from './quota.ts';
import type { RolloutPolicy } from './rollout.ts';
import { rolloutSpecSchema } from './rollout.ts';

export interface KindInfo<Spec = unknown, Status = unknown> {
  apiVersion: string;
  plural: string;
  namespaced: boolean;
  spec: z.ZodType<Spec>;
  status?: z.ZodType<Status>;
}

const POLICY = 'policy.karmada.io/v1alpha1';
const NETWORKING = 'networking.karmada.io/v1alpha1';
const BERTH = 'berth.dev/v1alpha1';
const WORK = 'work.karmada.io/v1alpha2';

const scope =
  (namespaced: boolean) =>
  <Spec, Status = never>(apiVersion: string, plural: string, spec: z.ZodType<Spec>, status?: z.ZodType<Status>) =>
    ({ apiVersion, plural, namespaced, spec, status }) satisfies KindInfo;
const namespaced = scope(true);
const clusterWide = scope(false);

/** The kinds that Berth acts on, and does not deliver. All but the two for rollouts are Karmada's. */
export const KINDS = {
  Cluster: clusterWide('cluster.karmada.io/v1alpha1', 'clusters', clusterSpecSchema.optional(), clusterStatusSchema),
  PropagationPolicy: namespaced(POLICY, 'propagationpolicies', propagationSpecSchema),
  ClusterPropagationPolicy: clusterWide(POLICY, 'clusterpropagationpolicies', propagationSpecSchema),
  OverridePolicy: namespaced(POLICY, 'overridepolicies', overrideSpecSchema),
  ClusterOverridePolicy: clusterWide(POLICY, 'clusteroverridepolicies', overrideSpecSchema),
  ClusterTaintPolicy: clusterWide(POLICY, 'clustertaintpolicies', taintPolicySpecSchema),
  FederatedResourceQuota: namespaced(POLICY, 'federatedresourcequotas', quotaSpecSchema),
  Remedy: clusterWide('remedy.karmada.io/v1alpha1', 'remedies', remedySpecSchema),
  WorkloadRebalancer: clusterWide('apps.karmada.io/v1alpha1', 'workloadrebalancers', rebalancerSpecSchema),
  MultiClusterService: namespaced(NETWORKING, 'multiclusterservices', serviceSpecSchema, serviceStatusSchema),
  MultiClusterIngress: namespaced(NETWORKING, 'multiclusteringresses', ingressSpecSchema, ingressStatusSchema),
  FederatedHPA: namespaced(AUTOSCALING, 'federatedhpas', federatedHpaSpecSchema),
  CronFederatedHPA: namespaced(AUTOSCALING, 'cronfederatedhpas', cronFederatedHpaSpecSchema),
  ResourceBinding: namespaced(WORK, 'resourcebindings', bindingSpecSchema, bindingStatusSchema),
  ClusterResourceBinding: clusterWide(WORK, 'clusterresourcebindings', bindingSpecSchema, bindingStatusSchema),
  RolloutPolicy: namespaced(BERTH, 'rolloutpolicies', rolloutSpecSchema),
  ClusterRolloutPolicy: clusterWide(BERTH, 'clusterrolloutpolicies', rolloutSpecSchema),
};

export type KarmadaKind = keyof typeof KINDS;
export type KarmadaObjects = {
  [K in KarmadaKind]: (typeof KINDS)[K] extends KindInfo<infer Spec, infer Status> ? Typed<Spec, Status> : never;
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

export function isRolloutPolicy(object: KubeObject): object is RolloutPolicy {
  return isKind(object, 'RolloutPolicy') || isKind(object, 'ClusterRolloutPolicy');
}
