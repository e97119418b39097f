# Payments run on exactly two clouds, and leave a failed cluster after a minute.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: checkout
  namespace: shop
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: checkout}
    # These go with its pods. Left unselected, they would go to every cluster of their source.
    - {apiVersion: v1, kind: ConfigMap, labelSelector: {matchLabels: {app: checkout}}}
    - {apiVersion: v1, kind: Secret, labelSelector: {matchLabels: {app: checkout}}}
  failover:
    cluster: {purgeMode: Gracefully}
  placement:
    clusterTolerations:
      - {key: example.com/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
    spreadConstraints:
      - {spreadByField: provider, minGroups: 2}
      - {spreadByField: cluster, minGroups: 2, maxGroups: 2}
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
