# Not in the fleet yet. Move this file to clusters/, or apply it to the hub, and the cluster joins.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: gcp-oregon
  labels:
    env: production
    residency: us
spec:
  syncMode: Push
  provider: gcp
  region: us-west
  zones: [us-west-a, us-west-b]
status:
  # Used until the cluster reports its own capacity.
  resourceSummary:
    allocatable: {cpu: "16", memory: 64Gi, pods: "220"}
