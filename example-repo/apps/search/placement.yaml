# Search logs stay in the EU. Each cluster there takes a share in proportion to its free room.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: search
  namespace: shop
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: search}
  placement:
    clusterAffinity:
      fieldSelector:
        matchExpressions:
          - {key: region, operator: In, values: [eu-west, eu-central]}
    clusterTolerations:
      - {key: example.com/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        dynamicWeight: AvailableReplicas
