apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: aws-dublin
  labels:
    env: production
    residency: eu
    staging: "true"
spec:
  syncMode: Push
  provider: aws
  region: eu-west
  zones: [eu-west-a, eu-west-b]
status:
  # Used until the cluster reports its own capacity.
  resourceSummary:
    allocatable: {cpu: "32", memory: 128Gi, pods: "220"}
