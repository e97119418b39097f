# For `berth run --decisions-namespace argocd`: Berth chooses the clusters and the replicas, and Argo CD builds the
# app from its source. Use this or clusters.yaml for an app, not both.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: checkout
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - clusterDecisionResource:
        configMapRef: berth-decisions
        name: shop.checkout-deployment
        requeueAfterSeconds: 30
  template:
    metadata:
      name: "checkout-{{ .name }}"
    spec:
      project: default
      source:
        repoURL: https://git.example.com/platform/fleet.git
        targetRevision: main
        path: apps/checkout/overlays/production
        kustomize:
          replicas:
            - {name: checkout, count: "{{ .replicas }}"}
      destination:
        server: "{{ .server }}"
        namespace: shop
      syncPolicy:
        automated: {prune: true, selfHeal: true}
        syncOptions: [CreateNamespace=true]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth-decisions
  namespace: argocd
data:
  apiVersion: berth.dev/v1alpha1
  kind: placementdecisions
  # Not `clusters`, whose numbers crash an ApplicationSet controller from before April 2026.
  statusListKey: parameters
  matchKey: name
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: read-berth-decisions
  namespace: argocd
rules:
  - apiGroups: [berth.dev]
    resources: [placementdecisions]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: read-berth-decisions
  namespace: argocd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: read-berth-decisions}
subjects:
  - {kind: ServiceAccount, name: argocd-applicationset-controller, namespace: argocd}
