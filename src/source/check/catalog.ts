import { KINDS } from '../../api/kinds.ts';
import { groupOf } from '../../api/object.ts';

/** Kubernetes' own kinds by group. A star marks the cluster-scoped ones. */
const BUILT_IN: Record<string, string> = {
  '': `ConfigMap Endpoints Event LimitRange *Namespace *Node *PersistentVolume PersistentVolumeClaim Pod PodTemplate
    ReplicationController ResourceQuota Secret Service ServiceAccount`,
  apps: 'ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet',
  autoscaling: 'HorizontalPodAutoscaler',
  batch: 'CronJob Job',
  policy: 'PodDisruptionBudget *PodSecurityPolicy',
  'admissionregistration.k8s.io': `*MutatingAdmissionPolicy *MutatingAdmissionPolicyBinding
    *MutatingWebhookConfiguration *ValidatingAdmissionPolicy *ValidatingAdmissionPolicyBinding
    *ValidatingWebhookConfiguration`,
  'apiextensions.k8s.io': '*CustomResourceDefinition',
  'apiregistration.k8s.io': '*APIService',
  'certificates.k8s.io': '*CertificateSigningRequest *ClusterTrustBundle',
  'coordination.k8s.io': 'Lease',
  'discovery.k8s.io': 'EndpointSlice',
  'events.k8s.io': 'Event',
  'flowcontrol.apiserver.k8s.io': '*FlowSchema *PriorityLevelConfiguration',
  'networking.k8s.io': '*IPAddress Ingress *IngressClass NetworkPolicy *ServiceCIDR',
  'node.k8s.io': '*RuntimeClass',
  'rbac.authorization.k8s.io': '*ClusterRole *ClusterRoleBinding Role RoleBinding',
  'resource.k8s.io': '*DeviceClass *DeviceTaintRule ResourceClaim ResourceClaimTemplate *ResourceSlice',
  'scheduling.k8s.io': '*PriorityClass',
  'storage.k8s.io': '*CSIDriver *CSINode CSIStorageCapacity *StorageClass *VolumeAttachment *VolumeAttributesClass',
};

/** Cluster-scoped kinds of widely used add-ons, whose CRDs are seldom in the repository that uses them. */
const WELL_KNOWN: Record<string, string> = {
  'apiextensions.crossplane.io': '*CompositeResourceDefinition *Composition *EnvironmentConfig',
  'argoproj.io': '*ClusterAnalysisTemplate *ClusterWorkflowTemplate',
  'cert-manager.io': '*ClusterIssuer',
  'cilium.io': '*CiliumClusterwideNetworkPolicy *CiliumL2AnnouncementPolicy *CiliumLoadBalancerIPPool',
  'crd.projectcalico.org': '*GlobalNetworkPolicy *GlobalNetworkSet *IPPool',
  'external-secrets.io': '*ClusterExternalSecret *ClusterPushSecret *ClusterSecretStore',
  'gateway.networking.k8s.io': '*GatewayClass',
  'karpenter.k8s.aws': '*EC2NodeClass',
  'karpenter.sh': '*NodeClaim *NodePool',
  'keda.sh': '*ClusterTriggerAuthentication',
  'kueue.x-k8s.io': '*ClusterQueue *ResourceFlavor *WorkloadPriorityClass',
  'kyverno.io': '*ClusterCleanupPolicy *ClusterPolicy',
  'pkg.crossplane.io': '*Configuration *DeploymentRuntimeConfig *Function *Provider',
  'policy.networking.k8s.io': '*AdminNetworkPolicy *BaselineAdminNetworkPolicy',
  'projectcalico.org': '*GlobalNetworkPolicy *GlobalNetworkSet *IPPool',
  'security.openshift.io': '*SecurityContextConstraints',
  'snapshot.storage.k8s.io': '*VolumeSnapshotClass *VolumeSnapshotContent',
  'templates.gatekeeper.sh': '*ConstraintTemplate',
  'trust.cert-manager.io': '*Bundle',
};

/** Karmada's kinds that mean nothing to Berth, or that only a scheduler writes. */
const NOT_ACTED_ON: Record<string, string> = {
  'config.karmada.io': 'ResourceInterpreterCustomization ResourceInterpreterWebhookConfiguration',
  'operator.karmada.io': 'Karmada',
  'search.karmada.io': 'ResourceRegistry',
  'work.karmada.io': 'ClusterResourceBinding ResourceBinding Work',
};

export interface KnownKind {
  readonly group: string;
  readonly kind: string;
  readonly clusterScoped: boolean;
}

const listed = (table: Record<string, string>): KnownKind[] =>
  Object.entries(table).flatMap(([group, kinds]) =>
    kinds.split(/\s+/).map((kind) => ({ group, kind: kind.replace('*', ''), clusterScoped: kind.startsWith('*') })),
  );

const byType = (kinds: KnownKind[]) => new Map(kinds.map((known) => [`${known.kind}.${known.group}`, known]));

export const BUILT_IN_KINDS = byType(listed(BUILT_IN));
export const IDLE_KARMADA_KINDS = byType(listed(NOT_ACTED_ON));
export const KARMADA_KINDS = byType([
  ...IDLE_KARMADA_KINDS.values(),
  ...Object.entries(KINDS).map(([kind, { apiVersion, namespaced }]) => ({
    group: groupOf(apiVersion),
    kind,
    clusterScoped: !namespaced,
  })),
]);
export const KNOWN_KINDS = new Map([...BUILT_IN_KINDS, ...KARMADA_KINDS]);
const WELL_KNOWN_KINDS = byType(listed(WELL_KNOWN));

export const isWellKnownClusterScoped = (type: string) =>
  WELL_KNOWN_KINDS.has(type) || type.endsWith('.constraints.gatekeeper.sh');

const TOOL_GROUPS = new Set(
  `audit.k8s.io backstage.io builtin ctlptl.dev eksctl.io k3d.io kind.x-k8s.io kpt.dev kubeadm.k8s.io pipecd.dev
  skaffold`.split(/\s+/),
);

/** Whether a document is some tool's settings, which borrow Kubernetes' form but are never sent to a cluster. */
export function isToolSettings(apiVersion: string, kind: unknown): boolean {
  const group = groupOf(apiVersion);
  if (TOOL_GROUPS.has(group) || group.endsWith('.config.k8s.io')) return true;
  return (apiVersion === 'v1' && kind === 'Config') || (group === 'config.karmada.io' && kind === 'KarmadaInitConfig');
}
