# Apply to each member of a fleet under `--deliver direct`. Add the kinds that your repository has to the first
# rules, and drop those that it does not.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-member
rules:
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims, secrets, serviceaccounts, services]
    verbs: &write [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: *write
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: *write
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, networkpolicies]
    verbs: *write
  # For MultiClusterServices.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: *write
  # Add delete only if a Namespace opts in to being removed.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create, patch]
  # To measure free room.
  - apiGroups: [""]
    resources: [limitranges, nodes, pods, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  # With pods, to say why a workload is not healthy.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  # For FederatedHPAs. With none, list is enough, to leave the replica count to an autoscaler.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: *write
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-member
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-member
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-member}
subjects:
  - {kind: ServiceAccount, name: berth-member, namespace: kube-system}
---
# Kubernetes fills in a token that lasts until this Secret is deleted.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: berth-member
  namespace: kube-system
  annotations:
    kubernetes.io/service-account.name: berth-member
