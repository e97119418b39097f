# Apply to each member of a fleet under `--deliver git`, so that Berth sees health and free room. Add the kinds that
# your repository has. Berth does not read Secrets in this mode.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-reader
rules:
  - apiGroups: [""]
    resources: [configmaps, namespaces, persistentvolumeclaims, serviceaccounts, services]
    verbs: &read [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: *read
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: *read
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: *read
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, networkpolicies]
    verbs: *read
  # To measure free room.
  - apiGroups: [""]
    resources: [limitranges, nodes, pods, resourcequotas]
    verbs: *read
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: *read
  # With pods, to say why a workload is not healthy.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-reader
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-reader}
subjects:
  - {kind: ServiceAccount, name: berth-reader, namespace: kube-system}
---
# Kubernetes fills in a token that lasts until this Secret is deleted.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: berth-reader
  namespace: kube-system
  annotations:
    kubernetes.io/service-account.name: berth-reader
