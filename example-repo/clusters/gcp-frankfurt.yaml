apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: gcp-frankfurt
  labels:
    env: production
    residency: eu
spec:
  syncMode: Push
  provider: gcp
  region: eu-central
  zones: [eu-central-a, eu-central-b]
status:
  # Used until the cluster reports its own capacity.
  resourceSummary:
    allocatable: {cpu: "16", memory: 64Gi, pods: "220"}
