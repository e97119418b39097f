# Clusters in the US pull from the mirror there.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterOverridePolicy
metadata:
  name: us-mirror
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment}
    - {apiVersion: apps/v1, kind: DaemonSet}
  overrideRules:
    - targetCluster:
        labelSelector:
          matchLabels: {residency: us}
      overriders:
        imageOverrider:
          - {component: Registry, operator: replace, value: us.registry.example.com}
