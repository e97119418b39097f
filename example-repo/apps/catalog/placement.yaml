# The "even" assigner levels replicas over regions, then zones, then clusters.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: catalog
  namespace: shop
  annotations:
    berth.dev/assigner: even
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: catalog}
  placement:
    clusterTolerations:
      - {key: example.com/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    replicaScheduling:
      replicaSchedulingType: Divided
