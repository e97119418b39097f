apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: azure-virginia
  labels:
    env: production
    residency: us
    staging: "true"
spec:
  syncMode: Push
  provider: azure
  region: us-east
  zones: [us-east-a, us-east-b]
status:
  # Used until the cluster reports its own capacity.
  resourceSummary:
    allocatable: {cpu: "16", memory: 64Gi, pods: "220"}
